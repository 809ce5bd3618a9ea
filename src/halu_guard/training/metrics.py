"""Detection metrics under row weights, so that all bootstrap draws are one array operation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]

NAMES = ("auroc", "auc_pr", "precision", "recall", "f1", "ece")
_BINS = 10


def group_draws(groups: Sequence[str], count: int, seed: int = 0) -> Floats:
    """Row weights: first all ones, then `count` resamples of whole groups."""
    names, member = np.unique(groups, return_inverse=True)
    chance = np.full(len(names), 1 / len(names))
    drawn = np.random.default_rng(seed).multinomial(len(names), chance, size=count)
    return np.vstack([np.ones(len(names)), drawn])[:, member]


def measure(
    labels: ArrayLike, scores: ArrayLike, flags: ArrayLike, weights: Floats
) -> dict[str, Floats]:
    """Each metric once per row of `weights`; NaN where it is undefined.

    AUC-PR is average precision. ECE is the expected calibration error over ten equal bins.
    """
    truth, flagged = np.asarray(labels, dtype=bool), np.asarray(flags, dtype=bool)
    score = np.asarray(scores, dtype=float)
    order = np.argsort(-score, kind="stable")
    ties = np.flatnonzero(np.diff(score[order], prepend=np.inf))
    good = np.add.reduceat((weights * ~truth)[:, order], ties, axis=1)
    bad = np.add.reduceat((weights * truth)[:, order], ties, axis=1)
    bad_above, good_above = bad.cumsum(1), good.cumsum(1)
    positives, negatives = bad_above[:, -1], good_above[:, -1]
    hits, raised = weights @ (truth & flagged), weights @ flagged
    bins = np.minimum((score * _BINS).astype(int), _BINS - 1)
    gaps = weights @ ((score - truth)[:, None] * (bins[:, None] == np.arange(_BINS)))
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "auroc": (good * (bad_above - bad / 2)).sum(1) / (positives * negatives),
            "auc_pr": np.nansum(bad * bad_above / (bad_above + good_above), 1) / positives,
            "precision": hits / raised,
            "recall": hits / positives,
            "f1": 2 * hits / (raised + positives),
            "ece": np.abs(gaps).sum(1) / weights.sum(1),
        }


def best_f1_threshold(labels: ArrayLike, scores: ArrayLike) -> float:
    """The threshold, in hundredths, with the highest F1 when averaged with its neighbours'."""
    truth, score = np.asarray(labels, dtype=bool), np.asarray(scores)
    candidates = np.arange(1, 100) / 100
    flagged = score >= candidates[:, None]
    f1 = 2 * (flagged & truth).sum(1) / np.maximum(flagged.sum(1) + truth.sum(), 1)
    smooth = np.convolve(f1, np.ones(7), mode="same") / 7
    return float(candidates[smooth.argmax()])


def false_alarm_threshold(clean_scores: ArrayLike, rate: float) -> float:
    """The lowest threshold, in thousandths, that at most `rate` of the clean scores reach."""
    scores = np.sort(np.asarray(clean_scores))[::-1]
    highest_passed = scores[min(int(rate * len(scores)), len(scores) - 1)]
    return min((int(highest_passed * 1000) + 1) / 1000, 1.0)
