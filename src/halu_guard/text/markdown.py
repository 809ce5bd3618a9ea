"""Find the blocks of a reply that can hold claims: prose, list items, headings, rows and JSON."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token

from halu_guard.text.sentences import Range, lines, trim
from halu_guard.text.trees import read_trees

# Models indent prose freely, so only a fence marks code; HTML is read as the text it holds.
_PARSER = MarkdownIt("commonmark").enable("table").disable(["code", "html_block", "inline"])
_INLINE_PARSER = MarkdownIt("commonmark").enable("strikethrough")
_BOLD_LEVEL = 7
_DEEPEST = 16
_ENDS_THINKING = re.compile(r"(?<!`)</think(?:ing)?>", re.I)
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_THINKING = re.compile(r"<(think|thinking)>.*?</\1>|\A\s*<think(?:ing)?>.*", re.DOTALL | re.I)
_MARKERS = re.compile(r"(?:>[ \t]*|(?:[-*+]|\d{1,3}[.)]|#{1,6})(?:[ \t]+|$)|[•◦▪‣][ \t]*)*+")
_CELL_WALL = re.compile(r"(?<!\\)\|")
_VALUE = re.compile(r"(?!(?:19|20)\d\d\b)[$€£]?\d")
_BOLD_LINE = re.compile(r"(\*\*|__)[^*_]+\1:?")
_FORMATTING_TAG = re.compile(r"</?(?:b|i|u|em|strong|br|p|li|ul|ol|span|div) ?/?>")
_STRAY_EMPHASIS = re.compile(r"\*\*+|^[*_](?=\w)|(?<=[\w.])\*$")
_DUNDER = re.compile(r"\b__[a-z]\w*__\b")
_PROSE_FENCES = ("text", "txt", "plain", "plaintext", "markdown", "md", "email")
# A call, an assignment, a tag, an option, a prompt, or the end of a statement.
_CODE_SYNTAX = re.compile(r"\w[(\[]|[={}]|</?\w+>|\s--?[a-z]|^\s*[$>#] |;\s*$", re.M)
_OPENS_AS_SENTENCE = re.compile(r"\W*+(?:[^\Wa-z_])(?![A-Z]{3,} )")


@dataclass(frozen=True)
class Block:
    """A stretch of the reply. A table row carries a `reading` that names its columns.

    `depth` is a heading's level, or how far a line is indented.
    """

    start: int
    end: int
    form: Literal["prose", "item", "heading", "row", "record", "code"]
    reading: str = ""
    depth: int = 0


def reasoning(text: str) -> list[Range]:
    """The model's thoughts. Many servers drop the opening tag, and a reply may break off in one."""
    found = [match.span() for match in _THINKING.finditer(text)]
    closing = _ENDS_THINKING.search(text)
    if closing and not (found and found[0][0] < closing.start()):
        return [(0, closing.end()), *found]
    return found


def blocks(text: str) -> Iterator[Block]:
    """Every block in order, without reasoning, list markers, fences and table headers."""
    for start, end in reasoning(text):
        text = text[:start] + re.sub(r"[^\r\n]", " ", text[start:end]) + text[end:]
    starts = [0, *(match.end() for match in _LINE_BREAK.finditer(text)), len(text)]
    done = 0
    for token in _PARSER.parse(text):
        if token.type not in ("fence", "table_open") or token.map is None:
            continue
        first, last = token.map
        yield from _unfenced(text, done, starts[first])
        if token.type == "table_open":
            yield from _rows(text, starts[first : last + 1])
        else:
            is_closed = last - first > 1 and token.markup in text[starts[last - 1] : starts[last]]
            inside = trim(text, starts[first + 1], starts[last - is_closed])
            yield from _fenced(text, *inside, token.info.strip().lower())
        done = starts[last]
    yield from _unfenced(text, done, len(text))


def plain(text: str) -> str:
    """Text without emphasis marks, link targets and runs of white space."""
    # In a reply, "__init__" is a name far more often than it is bold.
    escaped = _DUNDER.sub(lambda name: name[0].replace("_", "\\_"), text)
    (line,) = _INLINE_PARSER.parseInline(text if "`" in text else escaped)
    return " ".join("".join(map(_shown, line.children or ())).split())


def _shown(token: Token) -> str:
    if token.type in ("softbreak", "hardbreak") or _FORMATTING_TAG.fullmatch(token.content):
        return " " if "br" in token.type + token.content else ""
    # Emphasis that spans several sentences leaves half of its marks in each.
    return _STRAY_EMPHASIS.sub("", token.content) if token.type == "text" else token.content


def _fenced(text: str, start: int, end: int, language: str) -> Iterator[Block]:
    if start == end:
        return
    looks_like_prose = _OPENS_AS_SENTENCE.match(text, start) and not _CODE_SYNTAX.search(
        text[start:end]
    )
    if _is_record(text, start, end) and language in ("", "json", "jsonl", *_PROSE_FENCES):
        yield Block(start, end, "record")
    elif language in _PROSE_FENCES or (not language and looks_like_prose):
        yield from _prose(text, start, end)
    elif language in ("json", "jsonl", "csv", "tsv"):
        # Data that does not parse, such as JSON that was cut off, is still an answer.
        yield from (Block(*line, "item") for line in lines(text, start, end))
    else:
        yield Block(start, end, "code")


def _unfenced(text: str, start: int, end: int) -> Iterator[Block]:
    if _is_record(text, start, end):
        yield Block(*trim(text, start, end), "record")
    else:
        yield from _prose(text, start, end)


def _is_record(text: str, start: int, end: int) -> bool:
    """A lone "[1]" is JSON too, but a citation."""
    trees = read_trees(text, start, end) or ()
    return any(node.form == "object" for tree in trees for node in tree.walk())


def _prose(text: str, start: int, end: int) -> Iterator[Block]:
    for first, last in lines(text, start, end):
        match = _MARKERS.match(text, first, last)
        markers = match[0] if match else ""
        if first + len(markers) == last and any(char.isdigit() for char in markers):
            markers = ""  # "42." alone is an answer, not an empty item.
        margin = text[max(first - _DEEPEST, 0) : first]
        indent = len(margin) - len(margin.rstrip(" \t"))
        first += len(markers)
        if "#" in markers or (not markers and _BOLD_LINE.fullmatch(text, first, last)):
            yield Block(first, last, "heading", depth=markers.count("#") or _BOLD_LEVEL)
        elif first < last:
            yield Block(first, last, "item" if markers.strip("> \t") else "prose", depth=indent)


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
