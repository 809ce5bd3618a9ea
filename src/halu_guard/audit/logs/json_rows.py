"""The rows of JSON Lines, of indented objects, or of one array of any size."""

import json
import re
from collections.abc import Iterator
from itertools import chain

from halu_guard.audit.logs.line import PIECE, Line, ends_line, numbered_lines
from halu_guard.schema.errors import first_line
from halu_guard.schema.limits import Limits

_OPENS_ARRAY = re.compile(r"\s*\[\s*(?:[\[{\]]|$)")
_STRUCTURE = re.compile(r'\\.?|["\[\]{},]')


def json_rows(pieces: Iterator[str], limits: Limits) -> Iterator[Line]:
    """A broken row has a `problem`, and the next one is read all the same."""
    head: list[str] = []
    is_array = _is_array(pieces, head, limits.row)
    pieces = chain(head, pieces)
    return _Array(limits).rows(pieces) if is_array else _lines(pieces, limits)


def _is_array(pieces: Iterator[str], head: list[str], limit: int) -> bool:
    """Tell one array from JSON Lines whose first row is a list. What is read goes to `head`."""
    first: list[str] = []
    for piece in pieces:
        head.append(piece)
        if first and ends_line(first[-1]):
            if piece.strip():
                return "".join(first).rstrip().endswith(("[", "{", "}", ","))
        elif first or piece.strip():
            first.append(piece)
            if not _OPENS_ARRAY.match(first[0]):
                return False
        if len(first) * PIECE > limit + PIECE or len(head) > PIECE:
            break
    return bool(first)


def _lines(pieces: Iterator[str], limits: Limits) -> Iterator[Line]:
    """An indented object runs from a lone "{" to the next brace that stands at the margin."""
    held: list[str] = []
    start = size = 0
    for number, line in numbered_lines(pieces, limits.row):
        if held and line.startswith("{") and not _is_inner(line, held):
            yield _parse(f"line {start}", start, "".join(held), limits)
            held = []
        if not held and line.strip() != "{":
            if line.strip() or len(line) > limits.row:
                yield _parse(f"line {number}", number, line, limits)
            continue
        if not held:
            start, size = number, 0
        if size <= limits.row:
            held.append(line)
            size += len(line)
        if line.startswith("}") and (size > limits.row or _is_whole(held, limits)):
            yield _parse(f"line {start}", start, "".join(held), limits)
            held = []
    if held:
        yield _parse(f"line {start}", start, "".join(held), limits)


def _is_inner(line: str, held: list[str]) -> bool:
    """With an indent of zero, inner objects stand at the margin too."""
    return _is_flat(held) and line.strip() == "{" and held[-1].rstrip().endswith(("[", ","))


def _is_flat(held: list[str]) -> bool:
    return len(held) > 1 and held[1].startswith('"')


def _is_whole(held: list[str], limits: Limits) -> bool:
    return not _is_flat(held) or _parse("", 0, "".join(held), limits).problem is None


class _Array:
    """Cuts an array into its items by brackets and commas, and holds one item at a time."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._held: list[str] = []
        self._size = self._depth = self._count = self._start = 0
        self._line = 1
        self._in_string = self._is_escaped = False
        # How the first item's line starts. Such a line ends a broken item before it.
        self._margin: str | None = None

    def rows(self, pieces: Iterator[str]) -> Iterator[Line]:
        starts_line = True
        for piece in pieces:
            if starts_line and self._depth:
                yield from self._align(piece)
            yield from self._scan(piece)
            starts_line = ends_line(piece)
            self._line += starts_line
        broke_off = self._depth > 0
        rest = list(self._finish())
        yield from rest
        if broke_off and not any(line.problem for line in rest):
            problem = 'the array has no closing "]". Check that the file is whole.'
            yield Line(f"line {self._line}", problem=problem, number=self._count + 1)

    def _align(self, piece: str) -> Iterator[Line]:
        if not self._count and not self._held and (opening := re.match(r'\s+\{|\{"', piece)):
            self._margin = opening[0]
        elif self._margin and piece.startswith(self._margin):
            yield from self._finish()
            self._depth, self._in_string = 1, False

    def _scan(self, piece: str) -> Iterator[Line]:
        done, start, self._is_escaped = 0, int(self._is_escaped), False
        for match in _STRUCTURE.finditer(piece, start):
            mark = match[0]
            if mark[0] == "\\":
                self._is_escaped = match.end() == len(piece) and mark == "\\"
            elif mark == '"':
                self._in_string = not self._in_string
            elif not self._in_string:
                before = self._depth
                self._depth = max(before + (mark in "[{") - (mark in "]}"), 0)
                if (mark, before) in (("[", 0), (",", 1), ("]", 1)):
                    self._keep(piece[done : match.start()])
                    yield from self._finish()
                    done = match.end()
                elif (mark, before) == ("}", 1):
                    self._depth = 1  # One brace too many must not end the array.
        self._keep(piece[done:])

    def _keep(self, text: str) -> None:
        if not self._held:
            text, self._start = text.lstrip(), self._line
        if text and self._size <= self._limits.row:
            self._held.append(text)
            self._size += len(text)

    def _finish(self) -> Iterator[Line]:
        text, self._held, self._size = "".join(self._held), [], 0
        if text:
            self._count += 1
            where = f"item {self._count} (line {self._start})"
            yield _parse(where, self._count, text, self._limits)


def _parse(where: str, number: int, text: str, limits: Limits) -> Line:
    if len(text) > limits.row:
        problem = limits.refusal("row", "the row has too many characters")
    elif limits.is_too_deep(text):
        problem = limits.refusal("nesting", "the row is nested too deeply")
    else:
        try:
            return Line(where, loads(text), number=number)
        except (ValueError, RecursionError) as error:
            cause = first_line(error)
            if isinstance(error, json.JSONDecodeError):
                cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
            problem = f"not valid JSON ({cause}). Write one JSON object per line."
    return Line(where, problem=problem, number=number)


def loads(text: str) -> object:
    """JSON, in which NaN is a missing value, as it is in the data frames that write it."""
    return json.loads(text, strict=False, parse_constant=lambda c: None if c == "NaN" else float(c))
