"""What `halu-guard train-dialogue` does: fit the served model, and measure it out of fold."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from halu_guard.models.bundle import Models
from halu_guard.papers.dialogue.served import ServedModel
from halu_guard.papers.formulas.projections import logit
from halu_guard.schema.errors import InputError
from halu_guard.signals.dialogue import SIGNAL
from halu_guard.signals.entry import TURN_SETTINGS
from halu_guard.signals.scoring import UNTRAINED_THRESHOLD
from halu_guard.training.dialogue.figures import auroc, new_words
from halu_guard.training.dialogue.labelled import Dialogue
from halu_guard.training.dialogue.prefixes import Prefixes, read_prefixes
from halu_guard.training.dialogue.rare import Figures
from halu_guard.training.dialogue.serving import fit_served, score_rounds
from halu_guard.training.metrics import Floats, false_alarm_threshold

_FOLDS = 5
_MIN_GROUPS = 20
_ONE_IN_VALIDATION = 8
# The other signals without evidence take as much again.
_FALSE_ALARMS = 0.005


def train_network(
    dialogues: Sequence[Dialogue],
    models: Models,
    progress: Callable[[Sequence[Dialogue], str], Iterable[Dialogue]] = lambda items, _: items,
    real: str | None = None,
) -> tuple[ServedModel, Figures]:
    """The model of all dialogues, and per task the figures of models that did not see them.

    `real` is the task whose dialogues are real traffic, on which flags must be rare.
    """
    if (count := len({one.group for one in dialogues})) < _MIN_GROUPS:
        raise InputError(
            f"There are {count} group(s) of dialogues. Give at least {_MIN_GROUPS}, and "
            "better hundreds."
        )
    prefixes = [read_prefixes(one, models) for one in progress(dialogues, "Reading")]
    trained_with = models.describe(SIGNAL.depends_on if models.proxy else TURN_SETTINGS)
    model, said = fit_in_folds(dialogues, prefixes, trained_with)
    if traffic := [rounds for one, rounds in zip(dialogues, said, strict=True) if one.task == real]:
        model = for_traffic(model, 1 - np.concatenate(traffic)[:, 0])
    return model, _figures(dialogues, said)


def fit_in_folds(
    dialogues: Sequence[Dialogue], prefixes: Sequence[list[Prefixes]], trained_with: dict[str, str]
) -> tuple[ServedModel, list[Floats]]:
    """The model of all dialogues, and for each the classes of its rounds, out of fold."""
    _, groups = np.unique([one.group for one in dialogues], return_inverse=True)

    def fit(places: NDArray[np.int64]) -> ServedModel:
        aside = np.random.default_rng(0).permutation(np.unique(groups[places]))
        is_aside = np.isin(groups[places], aside[::_ONE_IN_VALIDATION])
        train, validation = (
            [one for place in places[mask] for one in prefixes[place]]
            for mask in (~is_aside, is_aside)
        )
        return fit_served(train, validation, trained_with, seed=0)

    said: dict[int, Floats] = {}
    for inside, outside in GroupKFold(_FOLDS).split(groups, groups=groups):
        model = fit(inside)
        said |= {place: score_rounds(model, prefixes[place]) for place in outside}
    return fit(np.arange(len(dialogues))), [said[place] for place in range(len(dialogues))]


def for_traffic(model: ServedModel, scores: Floats) -> ServedModel:
    """Lower the odds of a fault until few of these real replies' `scores` would be flagged."""
    cut = false_alarm_threshold(scores, _FALSE_ALARMS)
    rarity = min(math.exp(logit(UNTRAINED_THRESHOLD) - logit(cut)), 1.0)
    return replace(model, layout=model.layout.model_copy(update={"rarity": rarity}))


def _figures(dialogues: Sequence[Dialogue], classes: Sequence[Floats]) -> Figures:
    by_task: dict[str, list[tuple[float, ...]]] = {}
    for dialogue, rounds in zip(dialogues, classes, strict=True):
        for one, *said in zip(dialogue.rounds, 1 - rounds[:, 0], new_words(dialogue), strict=True):
            if one.label is not None:
                by_task.setdefault(dialogue.task, []).append((one.label > 0, *said))
    figures = {}
    for task, rows in sorted(by_task.items()):
        labels, ours, overlap = np.transpose(rows)
        figures[task] = {
            "rounds": len(rows),
            "faulty": labels.sum(),
            "network": round(auroc(labels > 0, ours), 3),
            "word overlap": round(auroc(labels > 0, overlap), 3),
        }
    return figures
