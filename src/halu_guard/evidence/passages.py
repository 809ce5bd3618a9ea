"""Cut a text of the evidence into passages that can be read alone: sentences and whole records."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, cached_property, lru_cache, partial

from halu_guard.schema.deadline import stop_if_late
from halu_guard.text.grids import Grid, find_grids
from halu_guard.text.language import locale_of
from halu_guard.text.sentences import Range, lines, sentences
from halu_guard.text.spoken import spoken, spoken_field
from halu_guard.text.trees import Node, key_words, read_trees
from halu_guard.text.values import Value, find_values, in_english_notation
from halu_guard.text.words import vocabulary

_LONGEST = 300
# A sentence this short is read with the next one.
_SHORTEST = 14
_LONG_TEXT = 200
# Fields and headings up to this length recur from row to row.
_REPEATS = 60
_HEADING = re.compile(r"(?:\[\d+\] )?#{1,6} +(.{1,80})|(?:Title: ?)(.{1,80})")
_ITEM = re.compile(r"[-*•] |\d{1,2}[.)] ")
_NAMING_KEY = re.compile(
    r"(?:^| )(?:id|name|title|number|no|ref|reference|code|sku|key|zip|address\d?|phone)$"
)
_PLAIN_NUMBER = re.compile(r"-?\d{1,9}(?:\.\d+)?")
_WRAPPERS = frozenset("attributes data properties result results fields output response".split())

_repeated = lru_cache(4096)(find_values)


@dataclass(frozen=True, slots=True)
class Cell:
    """A field of a record, at `start` to `end` of the text, with its key and value in words."""

    start: int
    end: int
    key: str
    value: str
    note: str = ""

    @property
    def is_name(self) -> bool:
        """Whether it tells its record from others, and so is no amount."""
        return bool(_NAMING_KEY.search(self.key))


@dataclass(frozen=True, eq=False)
class Passage:
    """`wording` is how the text from `start` to `end` is read, under its `heading`.

    A record has `cells`, and may be a part of a `parent`. The rows of one list share a `table`.
    """

    start: int
    end: int
    heading: str
    wording: str
    cells: tuple[Cell, ...] = ()
    parent: "Passage | None" = field(default=None, repr=False)
    table: int | None = None
    today: date | None = None
    locale: str | None = None

    @property
    def text(self) -> str:
        """All that is read."""
        return f"{self.heading}: {self.wording}" if self.heading else self.wording

    @property
    def stems(self) -> set[str]:
        """The stems of its words."""
        return vocabulary(self.text)

    @cached_property
    def hashes(self) -> bytes:
        """Its stems in 8 bytes each, which is a tenth of their size. They hold in this process."""
        return array("q", map(hash, self.stems)).tobytes()

    @cached_property
    def values(self) -> list[Value]:
        """Its values. Those of a record are labelled with their keys."""
        texts = [(cell.value, cell.key) for cell in self.cells] or [(self.wording, "")]
        # A column may be named by its year.
        texts += [(cell.key, "") for cell in self.cells if any(map(str.isdigit, cell.key))]
        return [
            value
            for text, key in (*texts, (self.heading, ""))
            for value in (_repeated if len(text) <= _REPEATS else find_values)(
                text, key, self.today, self.locale
            )
        ]


def cut_passages(
    text: str, today: date | None = None, locale: str | None = None, notation: str | None = None
) -> list[Passage]:
    """In the text's order, a record before its parts.

    `locale` is the reply's language, unless all is English. It holds where the text shows none.
    Without one, `notation` is the language in whose way prose writes numbers.
    """
    cutter = _Cutter(text, today, locale)
    if trees := read_trees(text):
        root = trees[0] if len(trees) == 1 else Node("", 0, 0, len(text), "list", None, trees)
        return list(cutter.record(root, "", None))
    own = locale and (locale_of(text) or locale)
    cutter = _Cutter(in_english_notation(text, own or notation), today, own)
    found: list[Passage] = []
    done = 0
    for grid in find_grids(text):
        found += cutter.prose(done, grid.header.start)
        found += cutter.grid(grid)
        done = grid.rows[-1].end
    return [*found, *cutter.prose(done, len(text))]


def wording_of(cells: Sequence[Cell]) -> str:
    """How cells are read together."""
    return "; ".join(f"{c.key}: {c.value}{c.note}" if c.key else c.value for c in cells) + "."


class _Cutter:
    def __init__(self, text: str, today: date | None, locale: str | None) -> None:
        self._text, self._today, self._locale = text, today, locale
        self._heading = ""
        # Rows repeat their keys and many of their values, and so share them.
        self._field, self._key = cache(partial(spoken_field, today=today)), cache(key_words)

    def prose(self, start: int, end: int) -> Iterator[Passage]:
        """Each sentence, under its heading, and an item of a list also under its lead-in."""
        run: list[Range] = []
        lead_in = ""
        for first, last in lines(self._text, start, end):
            title = _HEADING.match(self._text, first, last)
            lead_in = lead_in if _ITEM.match(self._text, first) else ""
            heading = ": ".join(filter(None, (self._heading, lead_in)))
            for sentence in sentences(self._text, first, last):
                run.append(sentence)
                if sentence[1] - run[0][0] >= _SHORTEST or (title and sentence[1] == last):
                    yield self._paragraph(run, "" if title else heading)
                    run = []
            self._heading = (title[1] or title[2]) if title else self._heading
            if self._text[last - 1] in ":：" and last - first < _LONGEST // 3:
                lead_in = spoken(self._text[first : last - 1].replace("**", "").lstrip("-*• "))
            elif run and last - first < _SHORTEST:
                continue
            if run:
                yield self._paragraph(run, heading)
                run = []
        if run:
            yield self._paragraph(run, self._heading)

    def _paragraph(self, run: list[Range], heading: str) -> Passage:
        start, end = run[0][0], run[-1][1]
        said = (spoken(self._text[a:b].replace("**", "").lstrip("#"), self._today) for a, b in run)
        wording = " ".join(f"{one}." if one[-1:].isalnum() else one for one in said)
        return Passage(start, end, heading, wording, today=self._today, locale=self._locale)

    def grid(self, grid: Grid) -> Iterator[Passage]:
        def said(key: str, value: str) -> tuple[str, str]:
            return self._field(key, in_english_notation(value, self._locale))

        keys = [key_words(key) for key in grid.header.cells]
        rows = [
            [
                Cell(row.start, row.end, *said(key, value))
                for key, value in zip(keys, row.cells, strict=True)
                if value
            ]
            for row in grid.rows
        ]
        start, end = grid.header.start, grid.header.end
        size = Cell(start, end, "table rows", str(len(rows)))
        (head,) = self._passages([size], self._heading, None, None)
        yield head
        for cells in _with_extremes(rows):
            yield from self._passages(cells, "", head, start)

    def record(self, node: Node, heading: str, parent: Passage | None) -> Iterator[Passage]:
        """An object with its small parts, and then each list of objects in it."""
        yield from self._with_parts(*self._split(node, ""), heading, parent, None)

    def _with_parts(
        self,
        cells: list[Cell],
        parts: list[tuple[str, Node]],
        heading: str,
        parent: Passage | None,
        table: int | None,
    ) -> Iterator[Passage]:
        own = list(self._passages(cells, heading, parent, table))
        yield from own
        parent = own[0] if own else parent
        names = [cell.value for cell in cells if cell.is_name and len(cell.value) < 40][:1]
        for key, part in parts:
            above = ", ".join(filter(None, [*(names or [heading]), key]))[-80:]
            if part.form == "scalar":
                yield from self._long_text(part, above, parent)
                continue
            split = [self._split(row, "") for row in part.children]
            rows = _with_extremes([cells for cells, _ in split])
            for number, (row, (_, inner)) in enumerate(zip(rows, split, strict=True), 1):
                key = self._key(part.children[number - 1].key)
                name = f"{above} {key}".strip()
                yield from self._with_parts(row, inner, name, parent, part.value_start)

    def _split(self, node: Node, key: str) -> tuple[list[Cell], list[tuple[str, Node]]]:
        """The cells that are read together, and the lists and long texts that are read apart."""
        is_long = isinstance(node.value, str) and len(node.value) > _LONG_TEXT
        if is_long and self._text[node.value_start] in "\"'":
            return [], [(key, node)]
        if node.form == "scalar":
            return [Cell(node.start, node.end, *self._field(key, node.value))], []
        if _is_table(node):
            size = Cell(node.start, node.end, key or "results", f"{len(node.children)} in all")
            return [size], [(key, node)]
        if node.form == "list" or not node.children:
            said = (self._field(key, one.value)[1] for one in node.children)
            return [Cell(node.start, node.end, key or "results", ", ".join(said) or "none")], []
        cells: list[Cell] = []
        parts: list[tuple[str, Node]] = []
        prefix = "" if key in _WRAPPERS else " ".join(key.split()[-2:])
        for child in node.children:
            name = self._key(child.key)
            more = self._split(child, name if name.startswith(prefix) else f"{prefix} {name}")
            cells += more[0]
            parts += more[1]
        return cells, parts

    def _passages(
        self, cells: Sequence[Cell], heading: str, parent: Passage | None, table: int | None
    ) -> Iterator[Passage]:
        """A record that is too long for one passage goes on under its first value."""
        stop_if_late()
        runs: list[list[Cell]] = []
        size = _LONGEST
        for cell in cells:
            size += len(cell.key) + len(cell.value) + 4
            if size > _LONGEST:
                runs.append([])
                size = len(cell.key) + len(cell.value)
            runs[-1].append(cell)
        for run in runs:
            start, end = min(cell.start for cell in run), max(cell.end for cell in run)
            wording = wording_of(run)
            passage = Passage(
                start, end, heading, wording, tuple(run), parent, table, self._today, self._locale
            )
            yield passage
            if run is runs[0]:
                parent, table, heading = passage, None, f"{heading} {run[0].value[:40]}".strip()

    def _long_text(self, node: Node, heading: str, parent: Passage | None) -> Iterator[Passage]:
        at, inner = (
            node.offsets(self._text),
            cut_passages(str(node.value), self._today, self._locale),
        )
        for one in inner:
            cells = tuple(replace(c, start=at[c.start], end=at[c.end]) for c in one.cells)
            table = None if one.table is None else at[one.table]
            above = " ".join(filter(None, (heading, one.heading)))
            start, end = at[one.start], at[one.end]
            yield Passage(
                start, end, above, one.wording, cells, parent, table, self._today, one.locale
            )


def _is_table(node: Node) -> bool:
    """A list that is more than a few plain values, or like objects under their ids."""
    if node.form == "list":
        is_long = node.end - node.value_start > _LONGEST
        return is_long or any(child.form != "scalar" for child in node.children)
    is_nested = len(node.children) > 1 and all(child.form == "object" for child in node.children)
    keys = [{one.key for one in child.children} for child in node.children] if is_nested else []
    return is_nested and bool(set.intersection(*keys))


def _with_extremes(rows: list[list[Cell]]) -> list[list[Cell]]:
    """Note the highest and the lowest number of each column, which no single row shows."""
    columns: dict[str, list[float]] = {}
    for cell in (cell for row in rows for cell in row):
        if _PLAIN_NUMBER.fullmatch(cell.value) and not cell.is_name:
            columns.setdefault(cell.key, []).append(float(cell.value))
    notes = {}
    for key, column in columns.items():
        for extreme, note in ((min(column), " (lowest)"), (max(column), " (highest)")):
            if len(column) > 1 and column.count(extreme) == 1:
                notes[key, extreme] = note

    def noted(cell: Cell) -> Cell:
        is_number = cell.key in columns and _PLAIN_NUMBER.fullmatch(cell.value)
        note = notes.get((cell.key, float(cell.value))) if is_number else None
        return replace(cell, note=note) if note else cell

    return [list(map(noted, row)) for row in rows]
