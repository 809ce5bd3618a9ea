"""Records that share their keys, read as a table: which of its cells does a text name?"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from halu_guard.text.records import Statement
from halu_guard.text.words import find_words

_MAX_WORDS = 6
_DIGITS_OR_LETTERS = re.compile(r"\d+|\D+")


@dataclass(frozen=True)
class Mention:
    """A value named at `start` to `end`, and the rows that hold it in any of `columns`."""

    start: int
    end: int
    value: str
    columns: frozenset[str]
    rows: frozenset[int]


class Table:
    """Built from the statements of each document. A key that only one record has is no column."""

    def __init__(self, documents: Iterable[Sequence[Statement]]) -> None:
        numbers: dict[tuple[int, int], int] = {}
        columns: dict[str, dict[int, str]] = defaultdict(dict)
        for place, fields in enumerate(documents):
            for field in fields:
                if field.key and field.value:
                    row = numbers.setdefault((place, field.record), len(numbers))
                    columns[field.key][row] = field.value
        self._cells: dict[str, set[tuple[str, int]]] = defaultdict(set)
        for column, cells in columns.items():
            for row, value in cells.items() if len(cells) > 1 else ():
                words = find_words(value)
                if any(word.content or word.stem[:1].isdigit() for word in words):
                    self._cells[_key(word.stem for word in words)].add((column, row))

    def __bool__(self) -> bool:
        return bool(self._cells)

    def mentions(self, text: str) -> list[Mention]:
        """Left to right, the longest value first."""
        words = find_words(text) if self._cells else []
        found, first = [], 0
        while first < len(words):
            for last in range(min(first + _MAX_WORDS, len(words)), first, -1):
                value = _key(word.stem for word in words[first:last])
                if cells := self._cells.get(value):
                    columns = frozenset(column for column, _ in cells)
                    rows = frozenset(row for _, row in cells)
                    where = words[first].start, words[last - 1].end
                    found.append(Mention(*where, value, columns, rows))
                    first = last - 1
                    break
            first += 1
        return found


def _key(stems: Iterable[str]) -> str:
    """One spelling for "2pm" and "2 pm"."""
    return " ".join(part for stem in stems for part in _DIGITS_OR_LETTERS.findall(stem))
