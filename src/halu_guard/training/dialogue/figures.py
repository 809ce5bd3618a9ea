"""The metrics of paper 2's tables, and the baselines that are shown beside them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_recall_fscore_support, roc_auc_score

from halu_guard.papers.dialogue.classes import CLASSES
from halu_guard.training.baseline import WordOverlap
from halu_guard.training.dialogue.labelled import Dialogue
from halu_guard.training.metrics import Floats

Labels = NDArray[np.int64]


def table_one(labels: Labels, said: Floats, threshold: float | None = None) -> dict[str, float]:
    """Six-way figures take the likeliest class. So do binary ones, unless there is a threshold."""
    chosen, faulty, scores = said.argmax(1), labels > 0, 1 - said[:, 0]
    flagged = chosen > 0 if threshold is None else scores >= threshold
    return {
        "accuracy": float((chosen == labels).mean()),
        "weighted F1": f1_score(labels, chosen, average="weighted"),
        "binary accuracy": float((flagged == faulty).mean()),
        "binary F1": f1_score(faulty, flagged, zero_division=0),
        "AUROC": auroc(faulty, scores),
    }


def table_two(labels: Labels, said: Floats) -> Floats:
    """Precision, recall and F1 of each class, and in a last row their mean by support."""
    *columns, support = precision_recall_fscore_support(
        labels, said.argmax(1), labels=range(len(CLASSES)), zero_division=0
    )
    rows = np.transpose(columns)
    return np.vstack([rows, support @ rows / support.sum()])


def auroc(labels: NDArray[np.bool_], scores: Floats) -> float:
    """NaN where there is only one label."""
    return float(roc_auc_score(labels, scores)) if len(set(labels)) > 1 else np.nan


def constant(label: int, count: int) -> Floats:
    """Always the same class."""
    return np.eye(len(CLASSES))[[label] * count]


def position_and_domain(train: Sequence[Dialogue], test: Sequence[Dialogue]) -> Floats:
    """A logistic regression on a round's number and its domain, for each round of `test`."""
    domains = sorted({one.task for one in train})

    def inputs(dialogues: Sequence[Dialogue]) -> list[list[float]]:
        return [
            [(one.task == name) * x for name in domains for x in (1, place == 0, np.log1p(place))]
            for one in dialogues
            for place in range(len(one.rounds))
        ]

    labels = [part.label for one in train for part in one.rounds]
    known = np.array([label is not None for label in labels])
    faulty = np.array([bool(label) for label in labels])
    model = LogisticRegression(max_iter=1000).fit(np.array(inputs(train))[known], faulty[known])
    return np.asarray(model.predict_proba(inputs(test))[:, 1])


def new_words(dialogue: Dialogue) -> list[float]:
    """Word overlap: for each round, the most words of a turn that the turns before it lack."""
    overlap = WordOverlap()
    return [
        max(
            float(overlap.sentence_scores(e, [(0, len(e.response))])[0]) if e.response else 0.0
            for e in map(dialogue.prefix, one.places)
        )
        for one in dialogue.rounds
    ]
