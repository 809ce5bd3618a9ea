"""Find the blocks of a reply that can hold claims: prose, list items, headings and table rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from markdown_it import MarkdownIt

from halu_guard.text.sentences import lines, trim

# Models indent prose freely, so only a fence marks code; HTML is read as the text it holds.
_PARSER = MarkdownIt("commonmark").enable("table").disable(["code", "html_block", "inline"])
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_THINKING = re.compile(r"<(think|thinking)>.*?</\1>|\A\s*<think(?:ing)?>.*", re.DOTALL | re.I)
_MARKERS = re.compile(r"(?:>[ \t]*|(?:[-*+]|\d{1,3}[.)]|#{1,6})(?:[ \t]+|$)|[•◦▪‣][ \t]*)*+")
_CELL_WALL = re.compile(r"(?<!\\)\|")
_VALUE = re.compile(r"(?!(?:19|20)\d\d\b)[$€£]?\d")
_BOLD_LINE = re.compile(r"(\*\*|__)[^*_]+\1:?")
_INLINE = re.compile(
    r"!?\[([^\[\]]*)\]\([^()\s]*\)|</?(?:b|i|u|em|strong|br|p|li|ul|ol|span|div) ?/?>"
    r"|\*\*+|__+|~~|`+|(?<![\w*])[*_](?=\w)|(?<=[\w.])[*_](?![\w*])"
)


@dataclass(frozen=True)
class Block:
    """A stretch of the reply. A table row carries a `reading` that names its columns."""

    start: int
    end: int
    form: Literal["prose", "item", "heading", "row"]
    reading: str = ""


def blocks(text: str) -> Iterator[Block]:
    """Every block in order, without code, reasoning, list markers and table headers."""
    text = _THINKING.sub(lambda match: re.sub(r"[^\r\n]", " ", match[0]), text)
    starts = [0, *(match.end() for match in _LINE_BREAK.finditer(text)), len(text)]
    done = 0
    for token in _PARSER.parse(text):
        if token.type not in ("fence", "table_open") or token.map is None:
            continue
        first, last = token.map
        yield from _prose(text, done, starts[first])
        if token.type == "table_open":
            yield from _rows(text, starts[first : last + 1])
        done = starts[last]
    yield from _prose(text, done, len(text))


def plain(text: str) -> str:
    """Text without emphasis marks, link targets and runs of white space."""
    return " ".join(_INLINE.sub(lambda match: match[1] or "", text).split())


def _prose(text: str, start: int, end: int) -> Iterator[Block]:
    for first, last in lines(text, start, end):
        match = _MARKERS.match(text, first, last)
        markers = match[0] if match else ""
        if first + len(markers) == last and any(char.isdigit() for char in markers):
            markers = ""  # "42." alone is an answer, not an empty item.
        first += len(markers)
        if "#" in markers or (not markers and _BOLD_LINE.fullmatch(text, first, last)):
            yield Block(first, last, "heading")
        elif first < last:
            yield Block(first, last, "item" if markers.strip("> \t") else "prose")


def _rows(text: str, starts: list[int]) -> Iterator[Block]:
    header = _cells(text[starts[0] : starts[1]])
    ranges = list(pairwise(starts[2:]))
    if len(header) == 2 and _VALUE.match(header[1]):
        # A list of keys and values with no header, whose first row Markdown takes for one.
        header, ranges = ["", ""], [(starts[0], starts[1]), *ranges]
    for start, end in ranges:
        cells = _cells(text[start:end])
        if len(cells) == 2 and header[-1].lower() in ("", "value", "details", "description"):
            reading = f"{cells[0]}: {cells[1]}"
        else:
            names = header + [""] * len(cells)
            named = (f"{n}: {c}" if n else c for n, c in zip(names, cells, strict=False) if c)
            reading = ", ".join(named)
        yield Block(*trim(text, start, end), "row", reading)


def _cells(row: str) -> list[str]:
    inner = row.strip().lstrip("> ").removeprefix("|").removesuffix("|")
    return [plain(cell).replace("\\|", "|") for cell in _CELL_WALL.split(inner)]
