"""Do the sums that a reply writes out hold?"""

from typing import TYPE_CHECKING

from halu_guard.signals.base import Reading
from halu_guard.signals.entry import BuiltIn, Readable
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models


def _create(models: "Models") -> Readable:
    from halu_guard.signals.arithmetic.signal import Arithmetic

    return Arithmetic()


def _score(reading: Reading, scoring: Scoring) -> Part | None:
    from halu_guard.signals.arithmetic.score import score

    return score(reading, scoring)


SIGNAL = BuiltIn(
    name="arithmetic",
    create=_create,
    score=_score,
    presets=("default", "accurate", "fast"),
)
