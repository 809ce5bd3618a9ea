"""One self-contained page for a whole run.

Cards are rendered here and packed in compressed blocks, which page.js opens as it needs them.
"""

import base64
import hashlib
import heapq
import json
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from halu_guard.page.calls import shown_call
from halu_guard.page.context import Context
from halu_guard.page.passages import Unchecked, excerpt, passages
from halu_guard.page.rendering import asset, templates
from halu_guard.page.standing import Standing, badness, standing
from halu_guard.page.summary import Summary
from halu_guard.schema.report import Kind, Report
from halu_guard.text.printable import safe

# A browser searches this many, and it bounds our memory however long the log is.
_MOST_CARDS = 25_000
# So many are also written out plainly, for a viewer that runs no scripts.
_PLAIN_CARDS = 200
_BLOCK = 25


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
    """Takes reports one by one. The summary counts them all, and the worst `most` get a card."""

    def __init__(self, title: str, *, most: int = _MOST_CARDS) -> None:
        self._title = title
        self._most = most
        self._summary = Summary()
        self._rows: list[_Row] = []

    def __len__(self) -> int:
        return self._summary.total

    def add(self, report: Report, row: object = None, where: str = "") -> None:
        """`row` is the input that was checked, and `where` its file and line."""
        self._summary.add(report)
        rank = badness(report), -len(self)
        if len(self._rows) == self._most:
            if rank < self._rows[0][:2]:
                return
            heapq.heappop(self._rows)
        context = Context.of(row)
        name = f"Reply {len(self):,}" if report.id is None else str(report.id)
        template = templates().get_template("card.html")
        card = template.render(report=report, context=context, name=name, where=where)
        excerpts = map(excerpt, filter(None, [name, where, *_surroundings(report, context)]))
        words = [sentence.text for sentence in report.sentences]
        words += [end for head, _, tail in excerpts for end in (head, tail) if end]
        packed = _compressed({"card": card, "words": safe(" ".join(dict.fromkeys(words)))})
        heapq.heappush(self._rows, _Row(*rank, standing(report), report.kind, packed))

    def chunks(self, *, stopped: str | None = None) -> Iterator[str]:
        """The page, piece by piece. `stopped` says why the run did not reach the input's end."""
        style, script = asset("card.css") + asset("page.css"), asset("page.js")
        rows = sorted(self._rows, reverse=True)
        template = templates().get_template("page.html")
        return template.generate(
            title=self._title,
            summary=self._summary,
            stopped=stopped,
            listed=len(rows),
            plain=[Markup(row.unpacked()["card"]) for row in rows[:_PLAIN_CARDS]],
            blocks=(_block(rows[at : at + _BLOCK]) for at in range(0, len(rows), _BLOCK)),
            style=style,
            script=script,
            policy=(
                f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
                "img-src data:; base-uri 'none'; form-action 'none'"
            ),
        )


def _surroundings(report: Report, context: Context) -> Iterator[str | None]:
    """What a search finds a reply by, beside its claims."""
    yield context.question
    shown = passages(report, context.response)
    yield from (passage.text for passage in shown if isinstance(passage, Unchecked))
    yield from (evidence.text for sentence in report.sentences for evidence in sentence.evidence)
    yield from (shown_call(call).text for call in report.tool_calls)
    yield from (notice.code for notice in report.warnings)
    yield report.error.message if report.error else None


def _block(rows: Sequence[_Row]) -> tuple[list[object], str]:
    """What filters and orders the rows, which holds no user's text, and their packed cards."""
    keys: list[object] = [(row.standing, row.kind, -row.earliness) for row in rows]
    return keys, base64.b64encode(_compressed([row.unpacked() for row in rows])).decode()


def _compressed(value: object) -> bytes:
    return zlib.compress(json.dumps(value, ensure_ascii=False).encode())


def _hash(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
