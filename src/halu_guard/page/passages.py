"""Cut a reply into what the page shows. Offsets are applied here, where they count code points."""

from collections.abc import Iterator
from typing import NamedTuple

from halu_guard.schema.report import Report, Sentence, Span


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


def passages(report: Report, response: str | None) -> Iterator[Sentence | str]:
    """The claims in order and, where the reply is known, the unchecked text between them."""
    if response is None or any(response[s.start : s.end] != s.text for s in report.sentences):
        yield from report.sentences
        return
    done = 0
    for sentence in report.sentences:
        yield from _worth_showing(response[done : sentence.start])
        yield sentence
        done = max(done, sentence.end)
    rest = response[done:].strip()
    yield from _worth_showing(rest) if report.sentences else filter(None, [rest])


def _worth_showing(gap: str) -> list[str]:
    """A list's numbers and a table's rules are not."""
    return [gap.strip()] if any(char.isalpha() for char in gap) else []
