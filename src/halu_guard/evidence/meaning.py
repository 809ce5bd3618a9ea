"""How near in meaning each passage is to a statement. Of long prose, only a few are embedded."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from halu_guard.models.embedder import Embedder
from halu_guard.models.token_vectors import TokenVectors

# In characters: about twenty pages, which is more than a long conversation with an agent has.
_EMBEDS_ALL_UP_TO = 60_000
_BEST_BY_WORDS = 16
_BEST_BY_SKETCH = 24


class Meanings:
    """Those of some texts. An answer does not depend on what was asked before."""

    def __init__(self, texts: Sequence[str], embedder: Embedder) -> None:
        self._texts, self._embedder = texts, embedder
        tokens = embedder.load().tokens if sum(map(len, texts)) > _EMBEDS_ALL_UP_TO else None
        self._all = _Sketches(texts, tokens) if tokens else embedder.embed(texts)

    def nearness(self, statement: str, overlap: NDArray[np.float64]) -> NDArray[np.float32]:
        """Each cosine. Of long prose, 0 unless `overlap` in words or the sketch favours a text."""
        vector: NDArray[np.float32] = self._embedder.embed([statement])[0]
        if not isinstance(self._all, _Sketches):
            return self._all @ vector
        by_words = [place for place in _best(overlap, _BEST_BY_WORDS) if overlap[place]]
        by_sketch = _best(self._all.scores(statement, vector), _BEST_BY_SKETCH)
        places = sorted({*by_words, *by_sketch})
        found = np.zeros(len(self._texts), np.float32)
        found[places] = self._embedder.embed([self._texts[place] for place in places]) @ vector
        return found


class _Sketches:
    """A text's sketch is the sum of its tokens' vectors, in which rare tokens count most.

    It takes no pass of the model, and still finds "dogs in the office" for "pets at work".
    """

    def __init__(self, texts: Sequence[str], tokens: TokenVectors) -> None:
        self._tokens = tokens
        counts = self._counts(texts)
        holders = np.bincount(counts.indices, minlength=tokens.count)
        self._rarity = np.log1p(len(texts) / (holders + 1), dtype=np.float32)
        self._rows = self._sums(counts)
        # What all texts have in common tells none from another.
        self._mean = self._rows.mean(0)
        self._rows -= self._mean
        _normalise(self._rows)

    def scores(self, statement: str, vector: NDArray[np.float32]) -> NDArray[np.float32]:
        """Against the statement's sketch, and its embedding `vector` if that has the same width."""
        own = self._sums(self._counts([statement]))[0] - self._mean
        scores = self._rows @ np.transpose([own, vector] if len(vector) == len(own) else [own])
        scores -= scores.mean(0)
        both: NDArray[np.float32] = _normalise(scores.T).sum(0)
        return both

    def _counts(self, texts: Sequence[str]) -> csr_array:
        ids = self._tokens.ids(texts)
        flat, ends = np.concatenate(ids), np.cumsum([0, *map(len, ids)])
        shape = (len(texts), self._tokens.count)
        counts = csr_array((np.ones(len(flat), np.float32), flat, ends), shape)
        counts.sum_duplicates()
        return counts

    def _sums(self, counts: csr_array) -> NDArray[np.float32]:
        used = np.unique(counts.indices)
        return _normalise(counts[:, used] @ (self._tokens.vectors(used) * self._rarity[used, None]))


def _normalise(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-12
    return rows


def _best(scores: NDArray[np.float32] | NDArray[np.float64], count: int) -> list[int]:
    best: list[int] = np.argsort(-scores, kind="stable")[:count].tolist()
    return best
