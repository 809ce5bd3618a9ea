"""Do the application's facts back or deny a claim? Beside sources, `grounding` reads them too."""

from typing import TYPE_CHECKING

from halu_guard.signals.base import Reading
from halu_guard.signals.entry import BuiltIn, Readable
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models


def _create(models: "Models") -> Readable:
    from halu_guard.signals.facts.signal import Facts

    return Facts()


def _score(reading: Reading, scoring: Scoring) -> Part | None:
    from halu_guard.signals.facts.score import score

    return score(reading, scoring)


SIGNAL = BuiltIn(
    name="facts",
    create=_create,
    score=_score,
    presets=("default", "accurate", "fast"),
    compares="facts",
    models=lambda models: [*(models.judges or models.with_judge().judges), models.embedder],
    depends_on=("judges", "embedder", "language"),
    is_left_out=lambda situation: situation.compares_sources,
)
