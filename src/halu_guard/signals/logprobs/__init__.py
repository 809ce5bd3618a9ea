"""How unsure was the model that wrote a claim, by its own log-probabilities?"""

from typing import TYPE_CHECKING

from halu_guard.signals.base import Reading
from halu_guard.signals.entry import EQUATION_SETTINGS, BuiltIn, Readable
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models


def _create(models: "Models") -> Readable:
    from halu_guard.signals.logprobs.signal import Logprobs

    return Logprobs(models.settings)


def _score(reading: Reading, scoring: Scoring) -> Part | None:
    from halu_guard.signals.logprobs.score import score

    return score(reading, scoring)


SIGNAL = BuiltIn(
    name="logprobs",
    create=_create,
    score=_score,
    presets=("default", "accurate", "fast"),
    role="main",
    rank=2,
    replies="with log-probabilities and no sources",
    models=lambda models: [models.embedder],
    depends_on=EQUATION_SETTINGS,
    is_idle=lambda check: check.compares_sources,
)
