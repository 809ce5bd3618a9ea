"""All passages of an exchange's evidence, and the few of them that bear on a claim."""

import json
import math
import re
import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from halu_guard.evidence.items import Item
from halu_guard.evidence.lookup import Values, Words
from halu_guard.evidence.meaning import Meanings
from halu_guard.evidence.naming import Catalogue
from halu_guard.evidence.passages import Passage, cut_passages, wording_of
from halu_guard.evidence.replacing import Record, changed_keys, repeats
from halu_guard.models.embedder import Embedder
from halu_guard.schema.messages import ToolCall
from halu_guard.schema.report import Evidence
from halu_guard.text.exact import Exact
from halu_guard.text.foreign.words import content_words, own_stem
from halu_guard.text.language import locale_of
from halu_guard.text.outline import leans_back
from halu_guard.text.trees import key_words
from halu_guard.text.values import Value, find_today
from halu_guard.text.words import Word, find_words, unspaced_count, without_unspaced

Role = Literal[
    "source",
    "fact",
    "result",
    "old_result",
    "outdated",
    "call",
    "system",
    "question",
    "user",
    "assistant",
]

# For each word or value of a claim: its weight, and the passages that hold it.
Terms = Sequence[tuple[float, Sequence[int]]]

# The characters of evidence that a claim is judged against.
ROOM = 660
# A passage that does not fit is passed over for a shorter one, this many times.
_TRIES = 4
# Where the evidence does not fit, a passage needs this share of the best one's score.
_WEAKEST = 0.1
_EMBEDS_FROM = 1500
_COVERED = 0.35
_MEANING = 0.4
_PREFERENCE: dict[Role, float] = {"old_result": 0.9, "outdated": 0.6, "assistant": 0.5}
_OPENINGS: dict[Role, str] = {
    "system": "Instructions: ",
    "question": "User: ",
    "user": "User, earlier: ",
    "assistant": "Assistant, earlier: ",
    "outdated": "Outdated: ",
}
_DECIMAL = re.compile(r"\d[.,]\d")
_LONGEST_CALL = 160
_LATER_RESULTS = 4
_REMEMBERED_CHARACTERS = 3_000_000


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """A passage in its place. `call` is the entry of the call that fetched it.

    `whole` is the passage as it was cut, where outdated cells were taken out of it.
    """

    passage: Passage
    item: Item
    role: Role
    call: int | None = None
    whole: Passage | None = None

    @property
    def opening(self) -> str:
        """Whose words these are, and what they stand under."""
        heading = self.passage.heading
        return _OPENINGS.get(self.role, "") + (f"{heading}: " if heading else "")

    @property
    def can_back(self) -> bool:
        """An invention is not made true by repeating it, nor an old value by having been true."""
        return self.role not in ("assistant", "outdated")

    def evidence(self) -> Evidence:
        """The passage as the report shows it."""
        return self.item.evidence(self.passage.start, self.passage.end)


class Index:
    """Without an `embedder`, passages are found by their words and values alone.

    `locale` is the reply's language. It is None where the reply and the evidence are English.
    """

    def __init__(
        self,
        items: Sequence[Item],
        embedder: Embedder | None = None,
        catalogue: Catalogue | None = None,
        locale: str | None = None,
    ) -> None:
        self.locale = locale
        # A question reads alike whether it came as `prompt` or in `history`.
        items = sorted(items, key=lambda item: not (item.standing == "source" and item.is_current))
        told = (item for item in reversed(items) if item.standing != "earlier_turn")
        self.today = next(filter(None, (_today(item.text) for item in told)), None)
        self.entries = _marking_outdated(_entries(items, self.today, locale))
        self._embedder, self._catalogue = embedder, catalogue
        self._places = {
            (id(one.item), one.whole or one.passage): place
            for place, one in enumerate(self.entries)
        }
        self._sizes = np.array([_size(entry) for entry in self.entries])
        self._preference = np.array([_PREFERENCE.get(one.role, 1) for one in self.entries])
        self._words = Words([entry.passage for entry in self.entries])

    def holding(self, stem: str) -> list[int]:
        """The passages that hold a word."""
        return self._words.holding(stem)

    def with_words(self, text: str) -> list[tuple[Word, list[int]]]:
        """Each content word of a text, and the passages that hold it in any form."""
        found = []
        for word in content_words(text, self.locale):
            places = self.holding(word.stem)
            if self.locale:
                stem = own_stem(text[word.start : word.end], self.locale)
                places = sorted({*places, *self._holding_own.get(stem, ())})
            found.append((word, places))
        return found

    def is_translated(self, place: int) -> bool:
        """Whether a passage is in another language than the reply, as a tool's JSON mostly is."""
        entry = self.entries[place]
        is_json = entry.role == "call" or entry.item.text.lstrip().startswith(("{", "["))
        own = "en" if is_json and entry.passage.cells else entry.passage.locale
        return self.locale is not None and own not in (None, self.locale)

    def with_exact(self, exact: Exact) -> list[int]:
        """The passages that hold an id, an address or a name in code."""
        text, starts = self._joined
        found = (bisect_right(starts, match.start()) - 1 for match in exact.pattern.finditer(text))

        def is_whole(entry: Entry) -> bool:
            # A wording has lost the underscores that may join it to more.
            given = without_unspaced(entry.item.text[entry.passage.start : entry.passage.end])
            return bool(exact.pattern.search(given)) or not exact.part.search(given)

        places = [place for place in dict.fromkeys(found) if is_whole(self.entries[place])]
        return places or self._named(exact)

    def _named(self, exact: Exact) -> list[int]:
        """A document's own link or id may stand beside its text, and is in none of its passages."""
        sources = self._catalogue.listed if self._catalogue else []
        named = [one for one in sources if any(map(exact.pattern.search, one.names))]
        entries = enumerate(self.entries) if named else ()
        return [place for place, one in entries if named[0].holds(one.evidence())][:1]

    def with_value(self, said: Value) -> list[int]:
        """The passages from whose values a claim's value follows."""
        return self._values.holding(said)

    def parents(self, place: int) -> list[int]:
        """The records that a passage is a part of, and the call that fetched it."""
        entry, found = self.entries[place], []
        parent = entry.passage.parent
        while parent:
            found.append(self._places[id(entry.item), parent])
            parent = parent.parent
        return found if entry.call is None else [*found, entry.call]

    def rest_of_record(self, read: Sequence[int], holding: Sequence[int]) -> int | None:
        """One of `holding` that goes on with a record that is read, but is not read itself."""
        if any(place in read and self.entries[place].can_back for place in holding):
            return None
        parts = (p for p in holding if self.entries[p].can_back and self.entries[p].passage.parent)
        return next((p for p in parts if self._continues(p) and self.parents(p)[0] in read), None)

    def _continues(self, place: int) -> bool:
        return self.entries[place].passage.table is None

    def table(self, place: int) -> list[Entry]:
        """The rows of the list that a passage is a row of."""
        entry = self.entries[place]
        return self._tables.get((id(entry.item), entry.passage.table), [])

    def select(self, terms: Terms, statement: str) -> list[int]:
        """The passages to read, best first. Each has rare terms that those before it lack."""
        count = len(self.entries)
        holds = np.zeros((count, len(terms)), np.float32)
        for column, (_, places) in enumerate(terms):
            holds[list(places), column] = 1
        rarity = np.log1p((count + 1) / (holds.sum(0) + 0.5))
        weights = np.array([weight for weight, _ in terms]) * rarity
        weights /= weights.sum() or 1
        fits = self._sizes.sum() <= ROOM
        # Of two passages that match alike, the shorter and the newer one is meant.
        prior = 0.01 * (np.linspace(0, 1, count) - self._sizes / ROOM) + 0.02
        prior += 0 if fits else _MEANING * self._similarity(statement, holds @ weights)
        is_open = self._is_worth_reading.copy()
        chosen: list[int] = []
        floor, misses = 0.0, 0

        def take(places: Iterable[int], share: float) -> None:
            for place in places:
                if is_open[place] and self._sizes[[*chosen, place]].sum() <= share * ROOM:
                    chosen.append(place)
                    is_open[place] = False

        while is_open.any() and misses < _TRIES:
            scores = (holds @ weights + prior) * self._preference
            best = int(np.argmax(np.where(is_open, scores, -np.inf)))
            if not fits and scores[best] < floor:
                break
            floor = floor or _WEAKEST * scores[best]
            take([best], 1 if chosen else math.inf)
            misses, is_open[best] = misses + is_open[best], False
            if best in chosen and self.entries[best].can_back:
                weights = weights * (1 - (1 - _COVERED) * holds[best])
            elif best in chosen and not fits:
                is_open &= ~self._is_retold
            if len(chosen) == 2 and not fits:
                take([*self._leaned_on(chosen[0]), *self._always, *self.parents(chosen[0])], 0.8)
        if chosen:
            take([*self._always, *self.parents(chosen[0]), *self._beside(chosen[0])], 1)
        return chosen

    def _beside(self, place: int) -> list[int]:
        """The next sentence may hold an exception, and the next row what a claim compares with."""
        near = (other for other in (place + 1, place - 1) if 0 <= other < len(self.entries))
        return [other for other in near if self.entries[other].item is self.entries[place].item]

    def _leaned_on(self, place: int) -> list[int]:
        """A sentence that opens with a pronoun means little without the one before it."""
        leans = leans_back(self.entries[place].passage.wording)
        return [place - 1] if leans and place - 1 in self._beside(place) else []

    @cached_property
    def _is_worth_reading(self) -> NDArray[np.bool_]:
        """What was said twice is read once, and a heading is read with what stands under it."""
        places = {(e.role, e.passage.text): place for place, e in enumerate(self.entries)}
        headings = {
            place
            for place, (one, under) in enumerate(pairwise(e.passage for e in self.entries))
            if under.heading and not one.cells and under.heading.endswith(one.wording[:-1])
        }
        return np.isin(np.arange(len(self.entries)), list({*places.values()} - headings))

    @cached_property
    def _is_retold(self) -> NDArray[np.bool_]:
        """Beside sources, the assistant's earlier words would crowd out what they came from."""
        has_sources = any(one.item.standing in ("source", "tool_result") for one in self.entries)
        return np.array([has_sources and one.role == "assistant" for one in self.entries], bool)

    @cached_property
    def _always(self) -> list[int]:
        """What was asked and how the last call ended bear on a claim, though no word may match."""
        asked = [place for place, one in enumerate(self.entries) if one.role == "question"][-2:]
        calls = [place for place, one in enumerate(self.entries) if one.role == "call"][-1:]
        results = [p for p, one in enumerate(self.entries) if one.role == "result"]
        newest = [p for p in results if self.entries[p].item is self.entries[results[-1]].item]
        return [*calls, *newest[:1], *asked] if newest else asked

    @cached_property
    def _holding_own(self) -> Mapping[str, list[int]]:
        """`holding` by the stems of the reply's language."""
        holding: dict[str, list[int]] = defaultdict(list)
        for place, entry in enumerate(self.entries):
            text = entry.passage.text
            for word in find_words(text):
                holding[own_stem(text[word.start : word.end], self.locale or "en")].append(place)
        return holding

    @cached_property
    def _tables(self) -> Mapping[tuple[int, int | None], list[Entry]]:
        tables: dict[tuple[int, int | None], list[Entry]] = defaultdict(list)
        for entry in self.entries:
            if entry.passage.table is not None:
                tables[id(entry.item), entry.passage.table].append(entry)
        return dict(tables)

    @cached_property
    def _joined(self) -> tuple[str, list[int]]:
        # A call's wording is cut short.
        texts = [
            f"{e.passage.text} {wording_of(e.passage.cells) if e.role == 'call' else ''}\n\n\n"
            for e in self.entries
        ]
        return without_unspaced("".join(texts)), [0, *accumulate(map(len, texts))]

    @cached_property
    def _values(self) -> Values:
        return Values([entry.passage for entry in self.entries])

    @cached_property
    def _meanings(self) -> tuple[list[int], Meanings | None]:
        """A record is found by its values, and embedding it would add nothing."""
        prose = [place for place, entry in enumerate(self.entries) if not entry.passage.cells]
        # Across languages no word matches, and only meaning finds a passage.
        least = 0 if any(map(self.is_translated, prose)) else _EMBEDS_FROM
        if self._embedder is None or self._sizes[prose].sum() <= least:
            return [], None
        return prose, Meanings(
            [self.entries[place].passage.text for place in prose], self._embedder
        )

    def _similarity(self, statement: str, overlap: NDArray[np.float64]) -> NDArray[np.float64]:
        similarity = np.zeros(len(self.entries))
        prose, meanings = self._meanings
        if meanings:
            similarity[prose] = np.maximum(meanings.nearness(statement, overlap[prose]) - 0.2, 0)
        return similarity


def _size(entry: Entry) -> int:
    """Sentences in a row share their opening, and a record's signs are tokens of their own."""
    notes = sum(len(cell.note) for cell in entry.passage.cells)
    size = len(entry.passage.wording) - notes + len(entry.opening) // 2
    size += unspaced_count(entry.passage.wording)
    return round(size * (1.1 if entry.passage.cells else 1))


def _entries(items: Iterable[Item], today: date | None, locale: str | None) -> list[Entry]:
    entries: list[Entry] = []
    for item in items:
        call = None
        if item.call or item.failed:
            call = len(entries)
            entries.append(Entry(_call(item.call, item, today), item, "call"))
        passages = _cut(item.text, today, locale)[1]
        entries += [Entry(one, item, _role(item), call) for one in passages]
    return entries


def _role(item: Item) -> Role:
    if item.standing == "tool_result":
        return "result" if item.is_current else "old_result"
    if item.standing == "user":
        return "question" if item.is_current else "user"
    return "assistant" if item.standing == "earlier_turn" else item.standing


def _call(call: ToolCall | None, item: Item, today: date | None) -> Passage:
    """The call's name and arguments. As evidence it shows the beginning of its result."""
    written = json.dumps(call.arguments if call else None, ensure_ascii=False, default=str)
    parts = _cut(written, today, None)[1] if call and call.arguments else []
    name = key_words(call.name) if call else "a tool"
    heading = f"{'Failed call' if item.failed else 'Called'} {name}"
    wording = " ".join(part.wording for part in parts)[:_LONGEST_CALL]
    cells = tuple(cell for part in parts for cell in part.cells)
    return Passage(0, min(len(item.text), _LONGEST_CALL), heading, wording, cells, today=today)


def _marking_outdated(entries: list[Entry]) -> list[Entry]:
    """A later result about a record replaces the older one, or just the cells that it changes."""
    newer: dict[tuple[str, str], list[Record]] = defaultdict(list)
    replaced: set[tuple[int, Passage]] = set()
    changed: dict[tuple[int, Passage], set[str]] = defaultdict(set)
    for record in reversed(_records(entries)):
        if (name := record.name) is None:
            continue
        laters = newer[name.key, name.value]
        for later in laters[-_LATER_RESULTS:]:
            keys, first = changed_keys(record, later), record.passages[0]
            if keys and first.parent is None and repeats(record, later):
                replaced.add((id(record.item), first))
            for passage in record.passages:
                changed[id(record.item), passage] |= keys
        laters.append(record)
    kept, taken_out = [], []
    for entry in entries:
        keys = changed.get((id(entry.item), entry.passage), set())
        old = tuple(cell for cell in entry.passage.cells if cell.key in keys)
        rest = tuple(cell for cell in entry.passage.cells if cell.key not in keys)
        if (id(entry.item), _root(entry.passage)) in replaced or (old and not rest):
            kept.append(replace(entry, role="outdated"))
        elif old:
            now = replace(entry.passage, cells=rest, wording=wording_of(rest))
            old = (*[cell for cell in rest if cell.is_name][:1], *old)
            then = replace(entry.passage, cells=old, wording=wording_of(old), table=None)
            kept.append(replace(entry, passage=now, whole=entry.passage))
            taken_out.append(replace(entry, passage=then, role="outdated"))
        else:
            kept.append(entry)
    return [*kept, *taken_out]


def _records(entries: Iterable[Entry]) -> list[Record]:
    records: dict[tuple[int, Passage], Record] = {}
    for entry in entries:
        passage = entry.passage
        if entry.role in ("result", "old_result") and passage.cells:
            first = passage.parent if passage.parent and passage.table is None else passage
            record = records.setdefault((id(entry.item), first), Record(entry.item, []))
            record.passages.append(passage)
    return list(records.values())


def _root(passage: Passage) -> Passage:
    while passage.parent:
        passage = passage.parent
    return passage


def _remembering() -> LRUCache[object, tuple[int, list[Passage]]]:
    return LRUCache(_REMEMBERED_CHARACTERS, lambda cut: cut[0] + 100)


@cached(_remembering(), lock=threading.Lock())
def _cut(text: str, today: date | None, locale: str | None) -> tuple[int, list[Passage]]:
    notation = locale_of(text) if locale is None and _DECIMAL.search(text) else None
    return len(text), cut_passages(text, today, locale, notation)


def _today(text: str) -> date | None:
    """A long document's "today" is the day that it was written."""
    return find_today(text[:10_000])
