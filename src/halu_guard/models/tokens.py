"""What a language model says about each token of a reply, whoever ran the model."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

TOP_K = 10


@dataclass(frozen=True)
class TokenReading:
    """Row t of each array is the reply's token t.

    `top` holds the largest probabilities at that place, falling. `attention[t, d]` is the most
    that any head of any layer attends from token t to token t - d; it has no columns when the
    model gave none. `state` is a middle layer's hidden state, with no columns likewise.
    """

    offsets: NDArray[np.int64]
    top: NDArray[np.float32]
    surprisal: NDArray[np.float32]
    entropy: NDArray[np.float32]
    attention: NDArray[np.float16]
    state: NDArray[np.float16]

    def within(self, start: int, end: int) -> NDArray[np.int64]:
        """The tokens that share a character with the span."""
        first = np.searchsorted(self.offsets[:, 1], start, side="right")
        return np.arange(first, np.searchsorted(self.offsets[:, 0], end, side="left"))

    def only(self, spans: Iterable[tuple[int, int]]) -> "TokenReading":
        """The tokens within the spans. Attention's distances hold only within each."""
        kept = np.concatenate([self.within(start, end) for start, end in spans])
        return TokenReading(**{name: rows[kept] for name, rows in vars(self).items()})

    def attention_between(self, one: NDArray[np.int64], other: NDArray[np.int64]) -> float:
        """The strongest attention between two words' tokens, from the later to the earlier."""
        if not self.attention.shape[1]:
            # With nothing to weigh by, every subject counts alike in Eq. 2-3.
            return 1.0
        later = np.maximum.outer(one, other)
        distance = np.abs(np.subtract.outer(one, other))
        kept = distance < self.attention.shape[1]
        return float(self.attention[later[kept], distance[kept]].max(initial=0))
