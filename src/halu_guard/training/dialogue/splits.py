"""Split dialogues by group, before any prefix is made of them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halu_guard.training.dialogue.labelled import Dialogue

_DESIGN_PERCENT = 40
_TEST_SHARE = 0.2
_VALIDATION_SHARE = 0.125


@dataclass(frozen=True)
class Split:
    """Places in the list of dialogues. `train` and `validation` together are the 80%."""

    train: NDArray[np.int64]
    validation: NDArray[np.int64]
    test: NDArray[np.int64]


def is_for_design(dialogue: Dialogue) -> bool:
    """Features and settings are chosen by looking at these dialogues, so no run tests on them."""
    return zlib.crc32(dialogue.group.encode(errors="replace")) % 100 < _DESIGN_PERCENT


def split(dialogues: Sequence[Dialogue], run: int) -> Split:
    """One run's 80:20 split. Each run draws another."""
    chance = np.random.default_rng(run)
    groups = np.array([dialogue.group for dialogue in dialogues])

    def draw(among: NDArray[np.bool_], count: float) -> NDArray[np.bool_]:
        names, sizes = np.unique(groups[among], return_counts=True)
        order = chance.permutation(len(names))
        return np.isin(groups, names[order][sizes[order].cumsum() - sizes[order] < count])

    testable = ~np.array([is_for_design(dialogue) for dialogue in dialogues])
    test = draw(testable, _TEST_SHARE * len(groups))
    validation = draw(~test, _VALIDATION_SHARE * (~test).sum())
    return Split(*map(np.flatnonzero, (~test & ~validation, validation, test)))
