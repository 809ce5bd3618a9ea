"""How unsure is a language model of each claim?"""

from typing import TYPE_CHECKING

from halu_guard.signals.base import Reading
from halu_guard.signals.entry import PROXY_SETTINGS, BuiltIn, Readable
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models


def _create(models: "Models") -> Readable:
    from halu_guard.signals.uncertainty.signal import Uncertainty

    return Uncertainty(models.proxy, models.settings)


def _score(reading: Reading, scoring: Scoring) -> Part | None:
    from halu_guard.signals.uncertainty.score import score

    return score(reading, scoring)


SIGNAL = BuiltIn(
    name="uncertainty",
    create=_create,
    score=_score,
    is_english=True,
    presets=("default", "accurate", "fast", "paper"),
    role="main",
    rank=3,
    replies="with no evidence",
    models=lambda models: [models.proxy],
    depends_on=PROXY_SETTINGS,
    is_idle=lambda check: check.compares_sources or check.rests_on_logprobs,
)
