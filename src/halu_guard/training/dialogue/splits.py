"""Split dialogues by group, before any prefix is made of them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halu_guard.training.dialogue.labelled import Dialogue

Mask = NDArray[np.bool_]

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
    test = _draw(groups, _testable(dialogues), _TEST_SHARE * len(groups), chance)
    return _around(groups, test, chance)


def folds(dialogues: Sequence[Dialogue], count: int) -> list[Split]:
    """Splits that test each dialogue once, unless it is for design."""
    chance, left, found = np.random.default_rng(0), _testable(dialogues), []
    groups = np.array([dialogue.group for dialogue in dialogues])
    for remaining in range(count, 0, -1):
        test = _draw(groups, left, left.sum() / remaining, chance)
        found.append(_around(groups, test, chance))
        left = left & ~test
    return found


def _testable(dialogues: Sequence[Dialogue]) -> Mask:
    return ~np.array([is_for_design(dialogue) for dialogue in dialogues])


def _around(groups: NDArray[np.str_], test: Mask, chance: np.random.Generator) -> Split:
    validation = _draw(groups, ~test, _VALIDATION_SHARE * (~test).sum(), chance)
    return Split(*map(np.flatnonzero, (~test & ~validation, validation, test)))


def _draw(groups: NDArray[np.str_], among: Mask, count: float, chance: np.random.Generator) -> Mask:
    names, sizes = np.unique(groups[among], return_counts=True)
    order = chance.permutation(len(names))
    return np.isin(groups, names[order][sizes[order].cumsum() - sizes[order] < count])
