"""The part of a dialogue's graph that bears on its newest turn."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Features = dict[str, float]


@dataclass(frozen=True)
class Window:
    """The newest turn is the last node. An edge is (earlier node, later node, features).

    `state` is the proxy's hidden state over the newest turn's claims, and empty without a proxy.
    """

    vectors: NDArray[np.float32]
    nodes: list[Features]
    edges: list[tuple[int, int, Features]]
    state: NDArray[np.float32]
