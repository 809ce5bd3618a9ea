"""Appendix A.5's maps from an unbounded uncertainty into [0, 1].

The paper names the three and defines none, so these are the usual forms. Each rises with its input.
"""

import math


def inverse(uncertainty: float) -> float:
    """1 - 1 / (1 + u)."""
    return 1 - 1 / (1 + uncertainty)


def sigmoid(uncertainty: float) -> float:
    """1 / (1 + exp(-u))."""
    return (1 + math.tanh(uncertainty / 2)) / 2


def logistic(uncertainty: float, *, midpoint: float, scale: float) -> float:
    """The sigmoid, moved to `midpoint` and stretched by `scale`."""
    return sigmoid((uncertainty - midpoint) / scale)


def logit(probability: float) -> float:
    """Log-odds, kept finite at 0 and 1."""
    return math.log((probability + 1e-4) / (1 - probability + 1e-4))
