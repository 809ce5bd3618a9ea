"""The rows of a CSV or TSV file, as a spreadsheet or a data frame saves it."""

import csv
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from halu_guard.audit.logs.columns import Columns, fold
from halu_guard.audit.logs.line import Line, numbered_lines
from halu_guard.schema.errors import InputError
from halu_guard.schema.limits import Limits

TITLE_LINES = 20

_DELIMITERS = ",;\t|"
_QUOTING = (
    "Put a cell that holds a delimiter, a quote or a line break in quotes, and double its own."
)


@dataclass(frozen=True)
class Header:
    """`known` counts the columns that we read. `is_spaced` is a table typed as `a, "b"`."""

    names: list[str]
    delimiter: str
    known: int
    is_spaced: bool


def find_header(line: str, columns: Columns) -> Header | None:
    """The line as a header, if it names a column of replies."""
    headers = []
    for delimiter in _DELIMITERS:
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error:
            continue
        names = [cell.strip() for cell in cells]
        while names and not names[-1]:
            names.pop()
        if columns.hold_replies(names):
            known = sum(map(columns.knows, names))
            headers.append(Header(names, delimiter, known, f"{delimiter} " in line))
    return max(headers, key=lambda header: (header.known, len(header.names)), default=None)


def table_rows(pieces: Iterator[str], columns: Columns, limits: Limits) -> Iterator[Line]:
    """A row is a dict of texts. Titles, blank rows and repeats of the header are passed over."""
    # The module's own limit of 131,072 characters is less than a long source; ours is `row`.
    csv.field_size_limit(2**31 - 1)
    header, lines = _header(numbered_lines(pieces, limits.row), columns)
    width = len(header.names)
    for number, cells in _records(lines, header, limits):
        where = f"line {number}"
        if isinstance(cells, str):
            yield Line(where, problem=cells, number=number)
        elif not "".join(cells).strip() or [cell.strip() for cell in cells[:width]] == header.names:
            continue
        elif len(cells) < width or "".join(cells[width:]).strip():
            problem = f"the row has {len(cells)} cell(s) and the header {width}. {_QUOTING}"
            yield Line(where, problem=problem, number=number)
        else:
            row = dict(zip(header.names, cells, strict=False))
            yield Line(where, row, number=number, is_table=True)


def _header(
    lines: Iterator[tuple[int, str]], columns: Columns
) -> tuple[Header, Iterator[tuple[int, str]]]:
    """The header, and the lines below it. A title that reads "Answer" yields to a fuller line."""
    best: Header | None = None
    below: list[tuple[int, str]] = []
    titles = 0
    for number, line in lines:
        found = find_header(line, columns)
        if found and (best is None or found.known > best.known):
            best, below = found, []
        elif best:
            below.append((number, line))
        titles += bool(line.strip())
        if titles > TITLE_LINES or len(below) > TITLE_LINES or (best and best.known > 1):
            break
    if best is None and (wanted := columns.mapped.get("response")):
        raise InputError(f'no header has a column "{wanted}". Check the name that --map gives.')
    if best is None:
        raise InputError(
            'no header names a column of replies. Call it "response", '
            "or name it with --map response=COLUMN."
        )
    for name, count in Counter(map(fold, filter(columns.knows, best.names))).items():
        if count > 1:
            raise InputError(f'{count} columns are called "{name}". Rename all but one.')
    return best, chain(below, lines)


def _records(
    lines: Iterator[tuple[int, str]], header: Header, limits: Limits
) -> Iterator[tuple[int, list[str] | str]]:
    """Each record's cells or its problem. The lines that a stray quote swallowed are read again."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        size = 0
        while line := again.popleft() if again else next(lines, None):
            taken.append(line)
            size += len(line[1])
            if size > limits.row:
                raise InputError(limits.refusal("row", "the row has too many characters"))
            yield line[1]

    while True:
        taken.clear()
        cells: list[str] | str | None
        try:
            reader = csv.reader(
                feed(), delimiter=header.delimiter, skipinitialspace=header.is_spaced, strict=True
            )
            cells = next(reader, None)
        except InputError as error:
            cells = str(error)
            _skip_cell(taken, again, lines)
        except csv.Error:
            again.extendleft(reversed(taken[1:]))
            # Tabs need no quoting, so many writers of TSV leave a cell's quotes as they are.
            cells = taken[0][1].rstrip("\r\n").split("\t")
            if header.delimiter != "\t" or len(cells) != len(header.names):
                cells = f"a quote is not closed, or text follows it. {_QUOTING}"
        if cells is None:
            return
        yield taken[0][0], cells


def _skip_cell(
    taken: list[tuple[int, str]], again: deque[tuple[int, str]], lines: Iterator[tuple[int, str]]
) -> None:
    """Pass over the rest of a record that has too many lines, up to its closing quote."""
    quotes = sum(text.count('"') for _, text in taken) if len(taken) > 1 else 0
    while quotes % 2 and (line := again.popleft() if again else next(lines, None)):
        quotes += line[1].count('"')
