"""Fit a regularised logistic regression, and store it in the units that a check hands it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from halu_guard.signals.heads import ClaimModel, Logistic

# A hidden state has hundreds of dimensions, so each is held back harder than a named feature.
_STATE_SCALE = 0.2
_MIN_SPREAD = 0.1
# A column this large needs so small a weight that the penalty does not hold it back.
_UNPENALISED = 10


class Design:
    """Inputs as a matrix: the named features, then the hidden state if there is one.

    The rows that `offsets` marks get a bias of their own, which the fitted model then drops.
    """

    def __init__(
        self,
        inputs: Sequence[Mapping[str, float]],
        states: NDArray[np.float32] | None = None,
        offsets: NDArray[np.bool_] | None = None,
    ) -> None:
        self._names = sorted({name for row in inputs for name in row})
        self._matrix = np.array([[row.get(name, 0.0) for name in self._names] for row in inputs])
        self._offsets = np.zeros(len(inputs), bool) if offsets is None else offsets
        if states is not None:
            self._matrix = np.hstack([self._matrix, states])

    def fit(
        self,
        chosen: NDArray[np.bool_],
        labels: NDArray[Any],
        weights: NDArray[Any],
        strength: float,
    ) -> Logistic:
        """Fit on the chosen rows. `strength` is scikit-learn's C."""
        x, named = self._matrix[chosen], len(self._names)
        mean, spread = x.mean(0), np.maximum(x.std(0), _MIN_SPREAD)
        spread[named:] /= _STATE_SCALE
        model = LogisticRegression(C=strength, max_iter=1000)
        scaled = np.column_stack([(x - mean) / spread, _UNPENALISED * self._offsets[chosen]])
        model.fit(scaled, labels[chosen], sample_weight=weights[chosen])
        slopes = (model.coef_[0, :-1] / spread).round(6)
        ranges = zip(slopes, x.min(0).round(6), x.max(0).round(6), strict=True)
        return Logistic(
            bias=round(float(model.intercept_[0] - slopes @ mean), 6),
            features=dict(zip(self._names, ranges, strict=False)),
            state=slopes[named:].tolist(),
        )

    def predict(self, chosen: NDArray[np.bool_], model: ClaimModel) -> NDArray[np.float64]:
        """What the stored model says of the chosen rows, by the code that a check runs."""
        named = len(self._names)
        rows = self._matrix[chosen].tolist()
        return np.array([model(dict(zip(self._names, r, strict=False)), r[named:]) for r in rows])
