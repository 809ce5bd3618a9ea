"""Does a claim contradict an earlier turn? Find what bears on it, compare, and ask the judge."""

from typing import TYPE_CHECKING

from halu_guard.signals.base import Reading
from halu_guard.signals.entry import TURN_SETTINGS, BuiltIn, Readable
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models


def _create(models: "Models") -> Readable:
    from halu_guard.signals.history.signal import History

    return History(models.nli, models.history_judge)


def _score(reading: Reading, scoring: Scoring) -> Part | None:
    from halu_guard.signals.history.score import score

    return score(reading, scoring)


SIGNAL = BuiltIn(
    name="history",
    create=_create,
    score=_score,
    presets=("default", "accurate", "fast"),
    compares="history",
    models=lambda models: [models.nli, models.history_judge, models.embedder],
    depends_on=TURN_SETTINGS,
    is_idle=lambda check: check.has_trained_judge,
)
