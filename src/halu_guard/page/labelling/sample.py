"""The replies that can be labelled: all of them, or as many as fit, drawn at random."""

import heapq
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from halu_guard.page.labelling.fields import input_fields, naming_fields
from halu_guard.page.labelling.groups import Ties, groups, ties_of
from halu_guard.page.labelling.marking import can_be_marked, part_names, reply_kind
from halu_guard.page.labelling.store import Key, Store, as_json, digest
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import Report

Card = TypeVar("Card", bound=Hashable)

# Of whole inputs, before they are compressed.
_MOST_BYTES = 50_000_000


class Entry(NamedTuple):
    """What the scripts know of a reply. `counted` holds no user's text, and is read at once."""

    counted: dict[str, object]
    details: dict[str, object]


@dataclass(frozen=True)
class _Member(Generic[Card]):
    card: Card
    fields: dict[str, Key]
    names: dict[str, object]
    parts: list[str | None]
    ties: Ties
    reply_kind: str | None


class Sample(Generic[Card]):
    """A reply's key is a hash of its input, and the replies with the highest keys are kept.

    So a mark finds its reply again in a later page, and the order of keys is blind to scores.
    """

    def __init__(self, most: int, most_bytes: int = _MOST_BYTES) -> None:
        self.store = Store()
        self._most = most
        self._most_bytes = most_bytes
        self._members: list[tuple[Key, _Member[Card]]] = []
        self._repeats: Counter[Key] = Counter()
        self._highest_dropped = b""

    @property
    def has_dropped(self) -> bool:
        """Whether some replies found no room."""
        return bool(self._highest_dropped)

    def offer(
        self, report: Report, exchange: Exchange, row: object, card: Callable[[], Card]
    ) -> None:
        """`card` is called only if the reply is drawn."""
        if not can_be_marked(report, exchange):
            return
        fields = {name: self.store.keep(value) for name, value in input_fields(exchange).items()}
        content = digest(b"".join(name.encode() + key for name, key in fields.items()))
        # A reply that is logged twice is drawn and marked twice.
        self._repeats[content] += 1
        key = digest(content + str(self._repeats[content]).encode())
        if key < self._highest_dropped:
            self.store.release(fields.values())
            return
        member = _Member(
            card(),
            fields,
            naming_fields(exchange, row),
            part_names(report, exchange.response),
            ties_of(exchange, row, content.hex()),
            reply_kind(report, exchange),
        )
        heapq.heappush(self._members, (key, member))
        self.limit(self._most)

    def limit(self, most: int) -> None:
        """Keep no more than so many, from now on."""
        self._most = most
        while len(self._members) > most or self.store.size > self._most_bytes:
            self._highest_dropped, member = heapq.heappop(self._members)
            self.store.release(member.fields.values())

    def entries(self) -> dict[Card, Entry]:
        """Each reply's entry. `draw` is its place in the random order, from 1."""
        members, numbers = sorted(self._members, reverse=True), self.store.numbers()
        group_numbers: dict[str, int] = {}
        entries: dict[Card, Entry] = {}
        for (key, one), group in zip(members, groups([m.ties for _, m in members]), strict=True):
            counted: dict[str, object] = {"key": key.hex(), "draw": len(entries) + 1}
            counted["group"] = group_numbers.setdefault(group, len(group_numbers))
            counted["replyKind"] = one.reply_kind
            names = one.names | {"group": group}
            details: dict[str, object] = {
                "names": {name: as_json(value).decode() for name, value in names.items()},
                "fields": {name: numbers[piece] for name, piece in one.fields.items()},
                "parts": one.parts,
            }
            entries[one.card] = Entry(counted, details)
        return entries
