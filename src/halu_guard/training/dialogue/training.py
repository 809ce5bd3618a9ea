"""What `halu-guard train-dialogue` does: fit the served model, and measure it out of fold."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from halu_guard.models.bundle import Models
from halu_guard.papers.dialogue.served import ServedModel
from halu_guard.schema.errors import InputError
from halu_guard.signals.registry import provenance
from halu_guard.training.dialogue.figures import auroc, new_words
from halu_guard.training.dialogue.labelled import Dialogue
from halu_guard.training.dialogue.prefixes import read_prefixes
from halu_guard.training.dialogue.serving import fit_served, score_rounds
from halu_guard.training.metrics import Floats

_FOLDS = 5
_MIN_GROUPS = 20
_ONE_IN_VALIDATION = 8


def train_network(
    dialogues: Sequence[Dialogue],
    models: Models,
    progress: Callable[[Sequence[Dialogue], str], Iterable[Dialogue]] = lambda items, _: items,
) -> tuple[ServedModel, dict[str, dict[str, float]]]:
    """The model of all dialogues, and per task the figures of models that did not see them."""
    _, groups = np.unique([one.group for one in dialogues], return_inverse=True)
    if groups.max() + 1 < _MIN_GROUPS:
        raise InputError(
            f"There are {groups.max() + 1} group(s) of dialogues. Give at least {_MIN_GROUPS}, and "
            "better hundreds."
        )
    prefixes = [read_prefixes(one, models) for one in progress(dialogues, "Reading")]

    def fit(places: NDArray[np.int64]) -> ServedModel:
        aside = np.random.default_rng(0).permutation(np.unique(groups[places]))
        is_aside = np.isin(groups[places], aside[::_ONE_IN_VALIDATION])
        train, validation = (
            [one for place in places[mask] for one in prefixes[place]]
            for mask in (~is_aside, is_aside)
        )
        return fit_served(train, validation, dict(provenance(models)["dialogue"]), seed=0)

    scores: dict[int, Floats] = {}
    for inside, outside in GroupKFold(_FOLDS).split(groups, groups=groups):
        model = fit(inside)
        scores |= {place: 1 - score_rounds(model, prefixes[place])[:, 0] for place in outside}
    return fit(np.arange(len(dialogues))), _figures(dialogues, scores)


def _figures(
    dialogues: Sequence[Dialogue], scores: dict[int, Floats]
) -> dict[str, dict[str, float]]:
    by_task: dict[str, list[tuple[float, ...]]] = {}
    for place, dialogue in enumerate(dialogues):
        for one, *said in zip(dialogue.rounds, scores[place], new_words(dialogue), strict=True):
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
