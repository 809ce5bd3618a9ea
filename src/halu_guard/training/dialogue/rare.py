"""Fit a head whose flags must be rare on true replies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from halu_guard.papers.formulas.projections import logit, sigmoid
from halu_guard.signals.heads import Logistic
from halu_guard.signals.scoring import UNTRAINED_THRESHOLD
from halu_guard.training.examples import fold_of
from halu_guard.training.fitting import Design
from halu_guard.training.metrics import false_alarm_threshold

Figures = dict[str, dict[str, float]]
Scores = NDArray[np.float64]

_FOLDS = 5
_STRENGTH = 0.5


@dataclass(frozen=True)
class Reply:
    """A reply of the set `source`. It scores as the worst of its `inputs`, each with its label."""

    source: str
    group: str
    label: bool
    inputs: list[dict[str, float]]


def fit_rare(
    replies: Sequence[Reply], weights: Mapping[str, float], rates: Mapping[str, float]
) -> tuple[Logistic, Scores]:
    """The model, and each reply's out-of-fold score. `weights` and `rates` are for true replies.

    The bias is lowered until no set has more of them flagged than its rate allows.
    """
    owners = np.repeat(np.arange(len(replies)), [len(one.inputs) for one in replies])
    design = Design([inputs for one in replies for inputs in one.inputs])
    faulty = np.array([one.label for one in replies])
    sources = np.array([one.source for one in replies])
    counts = np.array([1 if one.label else weights.get(one.source, 1) for one in replies])[owners]
    folds = np.array([fold_of(one.group, _FOLDS) for one in replies])[owners]
    scores = np.zeros(len(replies))
    for fold in range(_FOLDS):
        model = design.fit(folds != fold, faulty[owners], counts, _STRENGTH)
        np.maximum.at(scores, owners[folds == fold], design.predict(folds == fold, model))
    cuts = (false_alarm_threshold(scores[(sources == s) & ~faulty], r) for s, r in rates.items())
    cut = max([UNTRAINED_THRESHOLD, *cuts])
    model = design.fit(np.ones(len(owners), bool), faulty[owners], counts, _STRENGTH)
    shift = logit(cut) - logit(UNTRAINED_THRESHOLD)
    lowered = np.array([sigmoid(logit(score) - shift) for score in scores])
    return model.model_copy(update={"bias": round(model.bias - shift, 6)}), lowered


def figures_of(name: str, replies: Sequence[Reply], scores: Scores) -> Figures:
    """The figures of the head `name` on each set."""
    figures = {}
    for source in dict.fromkeys(one.source for one in replies):
        own = np.array([one.source == source for one in replies])
        faulty = np.array([one.label for one in replies])[own]
        flagged = scores[own] >= UNTRAINED_THRESHOLD
        found = {"rows": own.sum(), "false_alarms": flagged[~faulty].mean()}
        if faulty.any():
            found |= {"recall": flagged[faulty].mean(), "auroc": roc_auc_score(faulty, scores[own])}
        figures[f"{source}/{name}"] = {key: round(float(one), 3) for key, one in found.items()}
    return figures
