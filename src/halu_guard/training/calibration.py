"""Fit the scores and the threshold to a user's labelled replies, and show what that does."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold

from halu_guard.detector import Detector
from halu_guard.papers.formulas.projections import logit
from halu_guard.schema.errors import InputError
from halu_guard.training.fitting import Design
from halu_guard.training.metrics import false_alarm_threshold, measure
from halu_guard.training.rows import Row
from halu_guard.verdict.reply_kinds import MIN_PER_LABEL, title_of
from halu_guard.verdict.weights import Scaling

_FOLDS = 5


@dataclass(frozen=True)
class Fitted:
    """The replies of one kind. Without a `scaling`, `problem` says why.

    `after` is measured on each row with a calibration that was fitted without its group.
    """

    title: str
    rows: int
    scaling: Scaling | None = None
    problem: str = ""
    before: dict[str, float] | None = None
    after: dict[str, float] | None = None


@dataclass(frozen=True)
class _Scored:
    row: Row
    score: float
    threshold: float


def calibrate(rows: Iterable[Row], detector: Detector, false_alarms: float) -> list[Fitted]:
    """Each head and each language is calibrated apart, since their scores mean different things."""
    if not 0 < false_alarms < 1:
        raise InputError(f"--false-alarms is a share such as 0.05, got {false_alarms:g}.")
    kinds, unscored, unplaced = defaultdict(list), 0, 0
    for row in rows:
        if not row.labels_words:
            unplaced += 1
            continue
        assessed = detector.assess(row.exchange)
        if verdict := assessed.verdict:
            models = tuple(assessed.models.items())
            kinds[verdict.head, models].append(_Scored(row, verdict.score, verdict.threshold))
        else:
            unscored += 1
    fitted = [
        _fitted(head, dict(models), own, false_alarms) for (head, models), own in kinds.items()
    ]
    if unscored:
        fitted.append(Fitted("Replies with no claims", unscored, problem="they have no score"))
    if unplaced:
        problem = 'their fault may be in a call, which has no score; give wrong words as "spans"'
        fitted.append(Fitted("Wrong replies with tool calls", unplaced, problem=problem))
    return fitted


def _fitted(head: str, models: dict[str, str], scored: list[_Scored], rate: float) -> Fitted:
    title = title_of(head, models["language"])
    labels, raw = (
        np.array([one.row.label for one in scored]),
        np.array([one.score for one in scored]),
    )
    groups = np.array([one.row.group for one in scored])
    faulty, clean = len(set(groups[labels])), len(set(groups[~labels]))
    if min(faulty, clean) < MIN_PER_LABEL:
        problem = (
            f'it takes at least {MIN_PER_LABEL} of each label, each in another "group"; there are '
            f"{faulty} with label 1 and {clean} with label 0"
        )
        return Fitted(title, len(scored), problem=problem)
    design = Design([{"score": logit(score)} for score in raw])

    def fit(chosen: NDArray[np.bool_]) -> Scaling | None:
        model = design.fit(chosen, labels, np.ones(len(labels)), strength=1)
        if (slope := model.features["score"][0]) <= 0:
            return None
        curve = Scaling(head=head, trained_with=models, slope=slope, bias=model.bias, threshold=1)
        threshold = false_alarm_threshold([curve(score) for score in raw[chosen & ~labels]], rate)
        return curve.model_copy(update={"threshold": threshold})

    scores, flags = np.zeros(len(raw)), np.zeros(len(raw), bool)
    for _, held_out in StratifiedGroupKFold(_FOLDS).split(raw, labels, groups):
        scaling = fit(~np.isin(np.arange(len(raw)), held_out))
        if scaling is None:
            problem = 'the scores are no higher where "label" is 1; check that 1 means hallucinated'
            return Fitted(title, len(scored), problem=problem)
        scores[held_out] = [scaling(score) for score in raw[held_out]]
        flags[held_out] = scores[held_out] >= scaling.threshold
    before = _figures(labels, raw, np.array([one.score >= one.threshold for one in scored]))
    whole = fit(np.ones(len(raw), bool))
    return Fitted(title, len(scored), whole, "", before, _figures(labels, scores, flags))


def _figures(
    labels: NDArray[np.bool_], scores: NDArray[np.float64], flags: NDArray[np.bool_]
) -> dict[str, float]:
    measured = measure(labels, scores, flags, np.ones((1, len(labels))))
    figures = {name: float(values[0]) for name, values in measured.items()}
    return figures | {"false_alarms": float(flags[~labels].mean())}
