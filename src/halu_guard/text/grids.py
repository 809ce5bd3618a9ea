"""Find the tables in a text: Markdown, aligned columns, CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

_LINE = re.compile(r"[^\r\n]+")
_RULE = re.compile(r"[-+|:= \t]*-[-+|:= \t]*")
_GAP = re.compile(r" {2,}")
_MIN_ROWS = 2
_LONGEST_HEADER = 60


@dataclass(frozen=True)
class GridRow:
    """A line of a table."""

    start: int
    end: int
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    """A table, with a header that has as many cells as each row."""

    header: GridRow
    rows: list[GridRow]


def find_grids(text: str) -> Iterator[Grid]:
    """Each run of lines that have the same number of cells."""
    lines = (line for line in _LINE.finditer(text) if not _RULE.fullmatch(line[0]))
    for (wall, width), run in groupby(_split(lines), lambda one: (one[0], len(one[1]))):
        header, *rows = (GridRow(*line.span(), cells) for _, cells, line in run)
        is_named = all(len(cell) <= _LONGEST_HEADER for cell in header.cells)
        if width > 1 and is_named and len(rows) >= (_MIN_ROWS if wall in (",", "  ") else 1):
            yield Grid(header, rows)


def _split(lines: Iterable[re.Match[str]]) -> Iterator[tuple[str, list[str], re.Match[str]]]:
    width = 0
    for line in lines:
        wall, cells = _cells(line[0], goes_on=False)
        # A row of CSV may read like prose where a cell holds a sentence.
        if width and wall != "," and len((row := _cells(line[0], goes_on=True))[1]) == width:
            wall, cells = row
        width = len(cells) if wall == "," else 0
        yield wall, cells, line


def _cells(line: str, *, goes_on: bool) -> tuple[str, list[str]]:
    if "|" in line:
        inner = line.strip().removeprefix("|").removesuffix("|")
        return "|", [cell.strip() for cell in inner.split("|")]
    if len(columns := _GAP.split(line.strip())) > 2:
        return "  ", columns
    # In prose a space follows most commas.
    is_csv = 2 * line.count(", ") < line.count(",") and not line.endswith(".")
    is_csv = is_csv or (goes_on and line.count(", ") < line.count(","))
    wall = "\t" if "\t" in line.strip() else "," if is_csv else ""
    if not wall or len(line) > csv.field_size_limit():
        return "", [line]
    return wall, [cell.strip() for cell in next(csv.reader([line], delimiter=wall))]
