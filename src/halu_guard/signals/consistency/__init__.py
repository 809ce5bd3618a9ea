"""Do other samples of the same model say what a claim says?"""

from typing import TYPE_CHECKING

from halu_guard.signals.base import Reading
from halu_guard.signals.entry import PROXY_SETTINGS, BuiltIn, Readable
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models


def _create(models: "Models") -> Readable:
    from halu_guard.signals.consistency.signal import Consistency

    return Consistency(models.sample_judges, models.embedder, models.nli)


def _score(reading: Reading, scoring: Scoring) -> Part | None:
    from halu_guard.signals.consistency.score import score

    return score(reading, scoring)


SIGNAL = BuiltIn(
    name="consistency",
    create=_create,
    score=_score,
    presets=("default", "accurate", "fast"),
    role="main",
    rank=1,
    replies="with samples",
    compares="samples",
    models=lambda models: [*models.sample_judges, models.embedder, models.nli],
    depends_on=("sample_judges", "embedder", *PROXY_SETTINGS),
)
