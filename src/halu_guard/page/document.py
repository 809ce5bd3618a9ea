"""One self-contained page for a whole run.

Cards are rendered here and packed in compressed blocks, which page.js opens as it needs them.
"""

import base64
import hashlib
import heapq
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from markupsafe import Markup

from halu_guard.page.calls import shown_call
from halu_guard.page.context import Context
from halu_guard.page.labelling.sample import Entry, Sample
from halu_guard.page.passages import Unchecked, excerpt, passages
from halu_guard.page.rendering import asset, templates
from halu_guard.page.standing import Standing, badness, standing
from halu_guard.page.summary import Summary
from halu_guard.schema.report import Kind, Report
from halu_guard.text.printable import safe
from halu_guard.verdict.reply_kinds import MIN_PER_LABEL

# A browser searches this many, and it bounds our memory however long the log is.
_MOST_CARDS = 25_000
# So many are also written out plainly, for a viewer that runs no scripts.
_PLAIN_CARDS = 200
_BLOCK = 25
# Where not all replies get a card, so many that are drawn at random do, to be labelled.
_SAMPLED_CARDS = 2_000
_CHARACTERS_PER_BLOCK = 200_000
_LABELLING_SCRIPTS = ("marks.js", "inputs.js", "progress.js", "labelling.js")


class _Row(NamedTuple):
    """Compares by badness, and then the earlier row of the input counts as the worse."""

    badness: tuple[int, float]
    earliness: int
    standing: Standing
    kind: Kind | None
    packed: bytes

    def unpacked(self) -> dict[str, str]:
        """Its `card`, and the `words` that a search finds it by."""
        return dict(json.loads(zlib.decompress(self.packed)))


class Page:
    """Takes reports one by one. The summary counts them all, and the worst `most` get a card.

    With `labels`, it also holds the whole input of all replies, or of a random sample of them.
    """

    def __init__(self, title: str, *, most: int = _MOST_CARDS, labels: bool = True) -> None:
        self._title = title
        self._most = most
        self._labels = labels
        self._summary = Summary()
        self._rows: list[_Row] = []
        self._sample: Sample[_Row] = Sample(most)

    def __len__(self) -> int:
        return self._summary.total

    def add(self, report: Report, row: object = None, where: str = "") -> None:
        """`row` is the input that was checked, and `where` its file and line."""
        self._summary.add(report)
        rank = badness(report), -len(self)
        context = cache(partial(Context.of, row))

        @cache
        def rendered() -> _Row:
            name = f"Reply {len(self):,}" if report.id is None else str(report.id)
            packed = _packed_card(report, context(), name, where)
            return _Row(*rank, standing(report), report.kind, packed)

        if len(self) == self._most + 1:
            self._sample.limit(min(self._most, _SAMPLED_CARDS))
        if self._labels and (exchange := context().exchange):
            self._sample.offer(report, exchange, row, rendered)
        if len(self._rows) < self._most:
            heapq.heappush(self._rows, rendered())
        elif rank > self._rows[0][:2]:
            heapq.heapreplace(self._rows, rendered())

    def chunks(self, *, stopped: str | None = None) -> Iterator[str]:
        """The page, piece by piece. `stopped` says why the run did not reach the input's end."""
        entries, worst = self._sample.entries(), sorted(self._rows, reverse=True)
        rows = sorted({*worst, *entries}, reverse=True)
        style, script = asset("card.css") + asset("page.css"), asset("page.js")
        if entries:
            style += asset("labelling.css")
            script += Markup().join(map(asset, _LABELLING_SCRIPTS))
        template = templates().get_template("page.html")
        return template.generate(
            title=self._title,
            summary=self._summary,
            stopped=stopped,
            listed=len(worst),
            plain=[Markup(row.unpacked()["card"]) for row in worst[:_PLAIN_CARDS]],
            blocks=(_block(rows[at : at + _BLOCK], entries) for at in range(0, len(rows), _BLOCK)),
            markable=len(entries),
            is_sample=self._sample.has_dropped,
            needed=MIN_PER_LABEL,
            inputs=_input_blocks(self._sample.store.pieces()),
            style=style,
            script=script,
            policy=(
                f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
                "img-src data:; base-uri 'none'; form-action 'none'"
            ),
        )


def _packed_card(report: Report, context: Context, name: str, where: str) -> bytes:
    template = templates().get_template("card.html")
    card = template.render(report=report, context=context, name=name, where=where)
    excerpts = map(excerpt, filter(None, [name, where, *_surroundings(report, context)]))
    words = [sentence.text for sentence in report.sentences]
    words += [end for head, _, tail in excerpts for end in (head, tail) if end]
    return _compressed({"card": card, "words": safe(" ".join(dict.fromkeys(words)))})


def _surroundings(report: Report, context: Context) -> Iterator[str | None]:
    """What a search finds a reply by, beside its claims."""
    yield context.question
    shown = passages(report, context.response)
    yield from (passage.text for passage in shown if isinstance(passage, Unchecked))
    yield from (evidence.text for sentence in report.sentences for evidence in sentence.evidence)
    yield from (shown_call(call).text for call in report.tool_calls)
    yield from (notice.code for notice in report.warnings)
    yield report.error.message if report.error else None


def _block(rows: Sequence[_Row], entries: Mapping[_Row, Entry]) -> tuple[list[object], str]:
    """What filters and orders the rows, which holds no user's text, and their packed cards."""
    keys: list[object] = []
    cards: list[object] = []
    for row in rows:
        counted, details = entries.get(row, (None, {}))
        keys.append((row.standing, row.kind, -row.earliness, counted))
        cards.append({**row.unpacked(), **details})
    return keys, base64.b64encode(_compressed(cards)).decode()


def _input_blocks(pieces: Iterator[str | list[int]]) -> Iterator[tuple[int, str]]:
    """The number of each block's first piece, and its packed pieces."""
    first = 0
    while block := list(_up_to(_CHARACTERS_PER_BLOCK, pieces)):
        yield first, base64.b64encode(_compressed(block)).decode()
        first += len(block)


def _up_to(size: int, pieces: Iterator[str | list[int]]) -> Iterator[str | list[int]]:
    for piece in pieces:
        yield piece
        if (size := size - len(piece)) <= 0:
            return


def _compressed(value: object) -> bytes:
    return zlib.compress(json.dumps(value, ensure_ascii=False).encode())


def _hash(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
