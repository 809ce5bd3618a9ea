"""Does each source that a reply cites exist, and back what it is cited for?"""

from typing import TYPE_CHECKING

from halu_guard.signals.base import Reading
from halu_guard.signals.entry import BuiltIn, Readable
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models


def _create(models: "Models") -> Readable:
    from halu_guard.signals.citations.signal import Citations

    return Citations()


def _score(reading: Reading, scoring: Scoring) -> Part | None:
    from halu_guard.signals.citations.score import score

    return score(reading, scoring)


SIGNAL = BuiltIn(
    name="citations",
    create=_create,
    score=_score,
    presets=("default", "accurate", "fast"),
    is_left_out=lambda situation: not situation.compares_sources,
)
