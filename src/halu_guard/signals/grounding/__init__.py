"""Do the sources back a claim? Score what the judge and the exact comparisons found."""

from typing import TYPE_CHECKING

from halu_guard.signals.base import Reading
from halu_guard.signals.entry import BuiltIn, Readable
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models


def _create(models: "Models") -> Readable:
    from halu_guard.signals.grounding.signal import Grounding

    return Grounding()


def _score(reading: Reading, scoring: Scoring) -> Part | None:
    from halu_guard.signals.grounding.score import score

    return score(reading, scoring)


SIGNAL = BuiltIn(
    name="grounding",
    create=_create,
    score=_score,
    presets=("default", "accurate", "fast"),
    role="main",
    rank=0,
    replies="with sources",
    compares="sources",
    models=lambda models: (
        [*models.judges, models.deed_judge, models.embedder] if models.judges else []
    ),
    depends_on=("judges", "embedder", "language"),
)
