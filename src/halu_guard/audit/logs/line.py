"""A row of a file, and the lines of text that rows are read from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

# Text is read in pieces of at most one line and this many characters, so no line fills the memory.
PIECE = 65_536


@dataclass(frozen=True)
class Line:
    """A row's value, or else the `problem` with it, which never quotes a text of the row.

    `where` names the row in a message, and `number` is its line, or its place in a JSON array.
    In a table's row, each value is a text.
    """

    where: str
    value: Any = None
    problem: str | None = None
    number: int = 0
    is_table: bool = False


def ends_line(piece: str) -> bool:
    """Whether a line break closes the piece."""
    return piece.endswith(("\n", "\r"))


def numbered_lines(pieces: Iterable[str], limit: int) -> Iterator[tuple[int, str]]:
    """Whole lines. Of one past `limit`, only enough is kept to show that it is."""
    held: list[str] = []
    number, size = 1, 0
    for piece in pieces:
        if size <= limit:
            held.append(piece)
            size += len(piece)
        if ends_line(piece):
            # Files that were joined end to end have a byte-order mark each.
            yield number, "".join(held).lstrip("\ufeff")
            held, number, size = [], number + 1, 0
    if held:
        yield number, "".join(held)
