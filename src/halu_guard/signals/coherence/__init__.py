"""Does a claim contradict another claim of the same reply?"""

from typing import TYPE_CHECKING

from halu_guard.signals.base import Reading
from halu_guard.signals.entry import BuiltIn, Readable
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models
    from halu_guard.models.nli import NliModel


def _screen(models: "Models") -> "NliModel | None":
    """The small model that also compares samples. The published method has no screen."""
    first = models.settings.sample_judges[0]
    if first == models.settings.nli or not models.settings.judges:
        return None
    return models.own("coherence", lambda: models.nli_model(first))


def _create(models: "Models") -> Readable:
    from halu_guard.signals.coherence.rivals import Rivals
    from halu_guard.signals.coherence.signal import Coherence

    screen, judge, rivals = _screen(models), models.history_judge, None
    if screen and judge and models.language == "en":
        rivals = Rivals(screen, judge, models.describe(["embedder"]))
    return Coherence(models.nli, screen, rivals)


def _score(reading: Reading, scoring: Scoring) -> Part | None:
    from halu_guard.signals.coherence.score import score

    return score(reading, scoring)


SIGNAL = BuiltIn(
    name="coherence",
    create=_create,
    score=_score,
    is_english=True,
    presets=("default", "accurate", "paper"),
    models=lambda models: [
        *(models.nli, _screen(models), models.embedder),
        _screen(models) and models.history_judge,
    ],
    is_idle=lambda check: check.compares_sources,
)
