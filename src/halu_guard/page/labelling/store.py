"""Holds the inputs of many replies, and what they have in common only once.

A list is a chain of links, so a turn adds its newest messages to the history of the turn before.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator

Key = bytes
# A value as JSON, or a link: the list without its last item, and that item. `()` is an empty list.
_Piece = bytes | tuple[Key, ...]
# About what a piece costs in memory beside its text.
_BYTES_PER_PIECE = 200


def as_json(value: object) -> bytes:
    """A lone surrogate has no UTF-8, and becomes the escape that JSON has for it."""
    return json.dumps(value, ensure_ascii=False, default=str).encode(errors="backslashreplace")


def digest(content: bytes) -> Key:
    """The same for the same content, on any machine."""
    return hashlib.sha256(content).digest()[:12]


class Store:
    """Each `keep` is undone by one `release`. `size` is in bytes."""

    def __init__(self) -> None:
        self.size = 0
        self._pieces: dict[Key, _Piece] = {}
        self._users: Counter[Key] = Counter()

    def keep(self, value: object) -> Key:
        """The key depends on the value alone."""
        if not isinstance(value, list):
            return self._keep(as_json(value))
        key = self._keep(())
        for item in value:
            key = self._keep((key, self._keep(as_json(item))))
        return key

    def release(self, keys: Iterable[Key]) -> None:
        """Forget what no other value uses."""
        waiting = list(keys)
        while waiting:
            key = waiting.pop()
            self._users[key] -= 1
            if not self._users[key]:
                del self._users[key]
                piece = self._pieces.pop(key)
                self.size -= _size(piece)
                waiting += piece if isinstance(piece, tuple) else ()

    def numbers(self) -> dict[Key, int]:
        """Each piece's place in `pieces`."""
        return {key: number for number, key in enumerate(self._pieces)}

    def pieces(self) -> Iterator[str | list[int]]:
        """Values stay texts of JSON, since a browser would round a long number that it parsed."""
        numbers = self.numbers()
        for piece in self._pieces.values():
            yield piece.decode() if isinstance(piece, bytes) else [numbers[key] for key in piece]

    def _keep(self, piece: _Piece) -> Key:
        key = digest(piece if isinstance(piece, bytes) else b"\0" + b"".join(piece))
        self._users[key] += 1
        if key not in self._pieces:
            self._pieces[key] = piece
            self.size += _size(piece)
        elif isinstance(piece, tuple):
            self.release(piece)  # The stored link holds them already.
        return key


def _size(piece: _Piece) -> int:
    return _BYTES_PER_PIECE + len(piece)
