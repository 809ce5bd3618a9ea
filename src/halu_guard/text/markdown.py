"""Find the blocks of a reply that can hold claims: prose, list items, headings, rows and JSON."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token

from halu_guard.text.citations import without_marks
from halu_guard.text.code import is_list_of_fields, reads_as_prose
from halu_guard.text.sentences import Range, lines, trim
from halu_guard.text.trees import Node, find_trees, read_trees

# Models indent prose freely, so only a fence marks code; HTML is read as the text it holds.
_PARSER = MarkdownIt("commonmark").enable("table")
_PARSER.disable(["code", "html_block", "inline", "reference"])
_INLINE_PARSER = MarkdownIt("commonmark").enable("strikethrough")
_BOLD_LEVEL = 7
_DEEPEST = 16
_TAG = re.compile(r"<(?P<closes>/)?think(?:ing)?>", re.I)
_CLOSING_TAG = re.compile(r"(?<!`)</think(?:ing)?>", re.I)
# A tag in a fence, in backticks, in quotes or in a JSON string is only spoken of.
_TAG_OR_QUOTE = re.compile(
    rf"(?P<tag>{_TAG.pattern})"
    r"|^[ \t>]*+(?:(?:[-*+]|\d++[.)]) ++)?(?P<fence>`{3,}+|~{3,}+)(?![^\n`]*+`)"
    r"(?s:.*?)(?:^[ \t>]*+(?P=fence)|\Z)"
    r"""|`[^`\n]*+`|(?P<quote>["'])</?\w++>(?P=quote)|": ?"(?:[^"\\\n]++|\\.)*+["]""",
    re.I | re.M,
)
_LINE = re.compile(r"[^\r\n]+")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_MARKERS = re.compile(r"(?:>[ \t]*|(?:[-*+]|\d{1,3}[.)]|#{1,6})(?:[ \t]+|$)|[•◦▪‣][ \t]*)*+")
_CELL_WALL = re.compile(r"(?<!\\)\|")
_VALUE = re.compile(r"(?!(?:19|20)\d\d\b)[$€£]?\d")
_BOLD_LINE = re.compile(r"(\*\*|__(?![a-z]++__))[^*_]+\1:?")
_FORMATTING_TAG = re.compile(r"</?(?:b|i|u|em|strong|br|p|li|ul|ol|span|div) ?/?>")
_STRAY_EMPHASIS = re.compile(r"(?<!\d)\*\*+|\*\*+(?!\d)|^[*_](?=[^\W_])|(?<=[\w.])\*$")
# In a reply, "__init__" is a name far more often than it is bold, and "2*3*4" is a product.
_NO_EMPHASIS = re.compile(
    r"`[^`]*+`|<http[^<>]*+>"
    r"|(?P<marks>\b__[a-z]\w*__\b|(?<=[A-Za-z\d)])\*(?=[A-Za-z\d(])|(?<=\d)\*\*(?=\d))"
)
# Models also begin the answer itself on the fence's own line.
_LANGUAGE = re.compile(
    r"""[ \t]*+(?P<name>[a-z][\w+#.-]*+|[\w+#.-]++(?=[ \t]*+[\r\n]))?(?: \w++="[^"\n]*+")*+"""
)
_PROSE_FENCES = ("text", "txt", "plain", "plaintext", "markdown", "md", "email")
_DATA_FENCES = ("json", "jsonl", "jsonc", "json5", "ndjson", "csv", "tsv")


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

    @property
    def is_bold_line(self) -> bool:
        """A heading by its look alone, which may as well be a statement with emphasis."""
        return self.form == "heading" and self.depth == _BOLD_LEVEL


def reasoning(text: str) -> list[Range]:
    """The model's thoughts. Many servers drop the opening tag, and a reply may break off in one."""
    first = _TAG.search(text)
    if first is None:
        return []
    # Thoughts may leave a fence open, which must not hide their end.
    is_unopened = first["closes"] and text.endswith("\n", 0, first.start())
    found = [(0, first.end())] if is_unopened else []
    place = found[0][1] if found else 0
    while match := _TAG_OR_QUOTE.search(text, place):
        start, place = match.span()
        if match["closes"]:
            found.append((start if found else 0, place))
        elif match["tag"] and (closing := _CLOSING_TAG.search(text, place)):
            found.append((start, place := closing.end()))
        elif match["tag"]:
            return found if _outside(text[:start], found) else [*found, (start, len(text))]
    return found


def outside_reasoning(text: str) -> list[Range]:
    """What the text says to its reader: all of it, or the stretches between its thoughts."""
    thoughts = reasoning(text)
    return _outside(text, thoughts) if thoughts else [(0, len(text))]


def without_reasoning(text: str) -> str:
    """The stretches of `outside_reasoning`, one per line."""
    return "\n".join(text[start:end] for start, end in outside_reasoning(text))


def blocks(text: str) -> Iterator[Block]:
    """Every block in order, without reasoning, list markers, fences and table headers."""
    for start, end in outside_reasoning(text):
        said = text[start:end]
        # Only as the whole answer is a list such as "[1, 2]" surely no citation.
        found = _data(said) if read_trees(said) else _document(said, is_fenced=False)
        yield from _moved(found, start)


def plain(text: str) -> str:
    """Text without emphasis marks, link targets and runs of white space."""
    (line,) = _INLINE_PARSER.parseInline(_NO_EMPHASIS.sub(_escaped, text))
    return " ".join("".join(map(_shown, line.children or ())).split())


def _escaped(match: re.Match[str]) -> str:
    return re.sub(r"[*_]", r"\\\g<0>", match[0]) if match["marks"] else match[0]


def _shown(token: Token) -> str:
    is_formatting = token.type == "html_inline" and _FORMATTING_TAG.fullmatch(token.content)
    if token.type in ("softbreak", "hardbreak") or is_formatting:
        return " " if "br" in token.type + token.content else ""
    # Emphasis that spans several sentences leaves half of its marks in each.
    return _STRAY_EMPHASIS.sub("", token.content) if token.type == "text" else token.content


def _outside(text: str, ranges: Iterable[Range]) -> list[Range]:
    edges = [0, *(edge for one in ranges for edge in one), len(text)]
    between = (trim(text, *gap) for gap in zip(edges[::2], edges[1::2], strict=True))
    return [(start, end) for start, end in between if start < end]


def _moved(found: Iterable[Block], by: int) -> Iterator[Block]:
    return (replace(block, start=block.start + by, end=block.end + by) for block in found)


def _document(text: str, *, is_fenced: bool) -> Iterator[Block]:
    starts = [0, *(match.end() for match in _LINE_BREAK.finditer(text)), len(text)]
    done = 0
    for token in _PARSER.parse(text):
        if token.type not in ("fence", "table_open") or token.map is None:
            continue
        first, last = token.map
        yield from _moved(_unfenced(text[done : starts[first]]), done)
        done = starts[last]
        if token.type == "table_open":
            yield from _rows(text, starts[first : last + 1])
            continue
        language, start, end = _inside(text, starts[first], done, token.markup[0])
        if start < end:
            yield from _moved(_fenced(text[start:end], language, is_nested=is_fenced), start)
    yield from _moved(_unfenced(text[done:]), done)


def _inside(text: str, start: int, end: int, mark: str) -> tuple[str, int, int]:
    """A fence's language and content. Its closing marks may be missing, or follow the content."""
    start = end - len(text[text.index(mark * 3, start) : end].lstrip(mark))
    language = _LANGUAGE.match(text, start, end)
    name, start = (language["name"] or "", language.end()) if language else ("", start)
    content = text[start:end].rstrip()
    if content.endswith(mark * 3):
        content = content.rstrip(mark)
        before, _, last_line = content.rpartition("\n")
        content = content if last_line.strip("> \t") else before
    return name.lower(), *trim(text, start, start + len(content))


def _fenced(text: str, language: str, *, is_nested: bool) -> Iterable[Block]:
    trees = read_trees(text) or (not language and read_trees(text, 0, len(text))) or ()
    if language in _DATA_FENCES or any(map(_has_words, trees)) or (trees and not language):
        return _data(text)
    if language in ("", "yaml", "yml") and is_list_of_fields(text):
        return _data(text)
    if language in _PROSE_FENCES or reads_as_prose(text, is_named_code=bool(language)):
        # Going no deeper keeps the time linear.
        return _unfenced(text) if is_nested else _document(text, is_fenced=True)
    return [Block(0, len(text), "code")]


def _data(text: str) -> Iterator[Block]:
    """Its records, and line by line what does not parse, which is still an answer."""
    done = 0
    for tree in read_trees(text) or find_trees(text):
        yield from _items(text, done, tree.start)
        yield Block(tree.start, done := tree.end, "record")
    yield from _items(text, done, len(text))


def _items(text: str, start: int, end: int) -> Iterator[Block]:
    found = (trim(text, *line.span()) for line in _LINE.finditer(text, start, end))
    return (Block(first, last, "item") for first, last in found if first < last)


def _unfenced(text: str) -> Iterator[Block]:
    done = 0
    for tree in filter(_has_words, find_trees(text)):
        yield from _prose(text, done, tree.start)
        yield Block(tree.start, done := tree.end, "record")
    yield from _prose(text, done, len(text))


def _has_words(tree: Node) -> bool:
    """A lone "[1]" is JSON too, but a citation."""
    return any(node.key or any(map(str.isalpha, str(node.value or ""))) for node in tree.walk())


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
    if not ranges or (len(header) == 2 and _VALUE.match(header[1])):
        # A lone row, or keys and values with no header, whose first row Markdown takes for one.
        header, ranges = [""], [(starts[0], starts[1]), *ranges]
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
    return [plain(without_marks(cell)).replace("\\|", "|") for cell in _CELL_WALL.split(inner)]
