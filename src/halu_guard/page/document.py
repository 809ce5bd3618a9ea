"""One self-contained page for a whole run."""

import base64
import hashlib
import heapq
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from halu_guard.page.context import Context
from halu_guard.page.passages import excerpt, passages
from halu_guard.page.rendering import asset, templates
from halu_guard.page.standing import badness
from halu_guard.page.summary import Summary
from halu_guard.report import Report

# At some 5 kB a reply, a browser still opens this many.
MOST_ROWS = 25_000


class _Row(NamedTuple):
    """Compares by badness, and then the earlier row of the input counts as the worse."""

    badness: tuple[int, float]
    earliness: int
    packed: bytes


class Page:
    """Takes reports one by one. The summary counts them all, and the worst `most` get a card."""

    def __init__(self, title: str, *, most: int = MOST_ROWS) -> None:
        self._title = title
        self._most = most
        self._summary = Summary()
        self._rows: list[_Row] = []

    def __len__(self) -> int:
        return self._summary.total

    def add(self, report: Report, row: object = None, where: str = "") -> None:
        """`row` is the input that was checked, and `where` its file and line."""
        self._summary.add(report)
        number = self._summary.total
        rank = badness(report), -number
        if len(self._rows) == self._most:
            if rank < self._rows[0][:2]:
                return
            heapq.heappop(self._rows)
        context = Context.of(row)
        name = f"Reply {number:,}" if report.id is None else str(report.id)
        excerpts = map(excerpt, filter(None, [name, where, *_surroundings(report, context)]))
        words = [sentence.text for sentence in report.sentences]
        words += [end for head, _, tail in excerpts for end in (head, tail) if end]
        html = (
            templates()
            .get_template("row.html")
            .render(
                report=report,
                context=context,
                name=name,
                where=where,
                number=number,
                words=" ".join(dict.fromkeys(words)),
            )
        )
        heapq.heappush(self._rows, _Row(*rank, zlib.compress(html.encode(), 1)))

    def chunks(self, *, stopped: str | None = None) -> Iterator[str]:
        """The page, piece by piece. `stopped` says why the run did not reach the input's end."""
        style, script = asset("card.css") + asset("page.css"), asset("page.js")
        worst_first = sorted(self._rows, reverse=True)
        return (
            templates()
            .get_template("page.html")
            .generate(
                title=self._title,
                summary=self._summary,
                stopped=stopped,
                listed=len(worst_first),
                rows=(Markup(zlib.decompress(row.packed).decode()) for row in worst_first),
                style=style,
                script=script,
                policy=(
                    f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
                    "img-src data:; base-uri 'none'; form-action 'none'"
                ),
            )
        )


def _surroundings(report: Report, context: Context) -> Iterator[str | None]:
    """What a search finds a reply by, beside its claims."""
    yield context.question
    yield from (text for text in passages(report, context.response) if isinstance(text, str))
    yield from (evidence.text for sentence in report.sentences for evidence in sentence.evidence)
    yield from (notice.code for notice in report.warnings)
    yield report.error.message if report.error else None


def _hash(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
