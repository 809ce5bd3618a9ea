"""Paper 2, served: does the newest turn look faulty, and of which kind?"""

from typing import TYPE_CHECKING

from halu_guard.signals.base import Reading
from halu_guard.signals.entry import PROXY_SETTINGS, TURN_SETTINGS, BuiltIn, Readable
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Models
    from halu_guard.signals.dialogue.signal import Network


def _network(models: "Models") -> "Network":
    from halu_guard.signals.dialogue.signal import Network

    return models.own("dialogue", lambda: Network(models.settings.dialogue))


def _create(models: "Models") -> Readable:
    from halu_guard.signals.dialogue.signal import Dialogue

    return Dialogue(_network(models), models.describe(SIGNAL.depends_on))


def _score(reading: Reading, scoring: Scoring) -> Part | None:
    from halu_guard.signals.dialogue.score import score

    return score(reading, scoring)


SIGNAL = BuiltIn(
    name="dialogue",
    create=_create,
    score=_score,
    presets=("default", "accurate"),
    # It was trained without sources, and takes any detail that they give for a risk.
    role="fallback",
    replies="later in a conversation, with no sources",
    models=lambda models: [models.embedder, _network(models) if models.language == "en" else None],
    requires=("uncertainty", "coherence", "history", "relevance", "arithmetic"),
    depends_on=(*TURN_SETTINGS, *PROXY_SETTINGS, "proxy_turns", "max_links"),
    is_left_out=lambda check: check.language != "en",
    is_idle=lambda check: check.compares_sources or check.rests_on_logprobs,
)
