"""Cut a reply into what the page shows. Offsets are applied here, where they count code points."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from halu_guard.schema.report import LeftOut, Report, Sentence, Span

_REASONS = {"code": "Code", "reasoning": "The model's reasoning"}
_FENCE = re.compile(r"^[ \t]*+(?:`{3,}+|~{3,}+)[\w+#.-]*+[ \t\r]*+$", re.M)


class Unchecked(NamedTuple):
    """Text of the reply that is no claim, and what it is instead."""

    text: str
    reason: str = "No claim"


class Piece(NamedTuple):
    """Words of a claim; `is_marked` if they are those at fault."""

    text: str
    is_marked: bool


class Excerpt(NamedTuple):
    """A text's two ends, and how many characters between them are left out."""

    head: str
    omitted: int = 0
    tail: str = ""


def excerpt(text: str, most: int = 400) -> Excerpt:
    """The end stays too, since a prompt's question often comes after its documents."""
    half = most // 2
    if len(text) <= most + half // 2:
        return Excerpt(text)
    return Excerpt(text[:half], len(text) - 2 * half, text[-half:])


def pieces(sentence: Sentence) -> Iterator[Piece]:
    """The whole claim, once, though its spans may overlap or reach outside it."""
    done, size = 0, len(sentence.text)
    for start, end in sorted((span.start, span.end) for span in sentence.spans):
        start, end = max(start - sentence.start, done), min(end - sentence.start, size)
        if start < end:
            yield Piece(sentence.text[done:start], False)
            yield Piece(sentence.text[start:end], True)
            done = end
    yield Piece(sentence.text[done:], False)


def piece_at(sentence: Sentence, span: Span) -> Piece:
    """The claim's words at a span of the reply."""
    start, end = (max(offset - sentence.start, 0) for offset in (span.start, span.end))
    is_marked = any(span.start < other.end and other.start < span.end for other in sentence.spans)
    return Piece(sentence.text[start:end], is_marked)


def passages(report: Report, response: str | None) -> Iterator[Sentence | Unchecked]:
    """The claims in order and, where the reply is known, the unchecked text between them."""
    if response is None or any(response[s.start : s.end] != s.text for s in report.sentences):
        yield from report.sentences
        return
    apart = [one for one in report.left_out if one.reason != "no_assertion"]
    parts: list[Sentence | LeftOut] = [*report.sentences, *apart]
    if not parts:
        yield from map(Unchecked, filter(None, [response.strip()]))
        return
    done = 0
    for part in sorted(parts, key=lambda one: one.start):
        yield from _worth_showing(response[done : part.start])
        if isinstance(part, Sentence):
            yield part
        else:
            yield Unchecked(response[part.start : part.end], _REASONS[part.reason])
        done = max(done, part.end)
    yield from _worth_showing(response[done:])


def _worth_showing(gap: str) -> list[Unchecked]:
    """A list's numbers, a table's rules and a fence are not."""
    gap = _FENCE.sub("", gap).strip()
    return [Unchecked(gap)] if any(char.isalpha() for char in gap) else []
