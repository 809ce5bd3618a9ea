"""Find the passages that hold a word or a value, without going through them one by one."""

import math
from collections.abc import Sequence

import numpy as np

from halu_guard.evidence.passages import Passage
from halu_guard.text.values import Value


class Words:
    """Each passage keeps its own hashes, so a text that was seen before is not read again."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        hashes = [passage.hashes for passage in passages]
        self._hashes = np.frombuffer(b"".join(hashes), np.int64)
        self._ends = np.cumsum([len(own) // self._hashes.itemsize for own in hashes])
        self._found: dict[str, list[int]] = {}

    def holding(self, stem: str) -> list[int]:
        """The places of the passages with this stem, in order."""
        if stem not in self._found:
            hits = np.flatnonzero(self._hashes == hash(stem))
            self._found[stem] = np.searchsorted(self._ends, hits, side="right").tolist()
        return self._found[stem]


class Values:
    """Values are sifted by their size, and only those that are left are compared in full."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._places = [place for place, one in enumerate(passages) for _ in one.values]
        self._known = [value for one in passages for value in one.values]
        self._sizes = np.abs(np.fromiter(map(_sizes, self._known), (float, 3), len(self._known)))

    def holding(self, said: Value) -> list[int]:
        """The places of the passages from whose values `said` follows, in order."""
        written = self._sizes[:, 0]
        is_near = np.isnan(written) | (written == dict(said.parts).get("year", math.nan))
        for reading in said.readings:
            own = np.abs([reading.value, reading.written])[:, None, None]
            is_near |= (np.abs(self._sizes - own) <= 0.35 * own + 1).any((0, 2))
            is_near |= reading.dimension.startswith(("temperature", "clock"))
        near = np.flatnonzero(is_near).tolist()
        return list(
            dict.fromkeys(self._places[i] for i in near if said.follows_from(self._known[i]))
        )


def _sizes(value: Value) -> tuple[float, float, float]:
    """A date has none."""
    if not value.readings:
        return math.nan, math.nan, math.nan
    return value.readings[0].written, value.readings[0].value, value.readings[-1].value
