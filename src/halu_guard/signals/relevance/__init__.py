"""Does a reply address what was asked?"""

from typing import TYPE_CHECKING

from halu_guard.signals.base import Reading
from halu_guard.signals.entry import TURN_SETTINGS, BuiltIn, Readable
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models


def _create(_: "Models") -> Readable:
    from halu_guard.signals.relevance.signal import Relevance

    return Relevance()


def _score(reading: Reading, scoring: Scoring) -> Part | None:
    from halu_guard.signals.relevance.score import score

    return score(reading, scoring)


SIGNAL = BuiltIn(
    name="relevance",
    create=_create,
    score=_score,
    is_english=True,
    presets=("default", "accurate"),
    models=lambda models: [models.embedder],
    depends_on=TURN_SETTINGS,
    # An agent's reply to "Yes, go ahead" is about what its tools did, and is held to those.
    is_idle=lambda check: check.compares_sources and check.has_tool_results,
)
