"""From the relevance signal's reading to its part of the verdict."""

from halu_guard.signals.base import Reading
from halu_guard.signals.heads import PlainHead
from halu_guard.signals.relevance.signal import RelevanceReading
from halu_guard.signals.scoring import UNTRAINED_THRESHOLD, ClaimVerdict, Part, Scoring

# The head learnt from far more swapped replies than real traffic has, and small talk strays. So
# a score that would not flag falls steeply, lest it outrank a faint conflict with an earlier turn.
_FADING = 2


def score(reading: Reading, scoring: Scoring) -> Part | None:
    """A reply is off the topic as a whole."""
    if scoring.on_sources and scoring.analysis.evidence.has_tool_results:
        return None
    assert isinstance(reading, RelevanceReading)
    head = scoring.head("relevance", PlainHead)
    value = head.model(reading.inputs)
    is_later = any(turn.role == "assistant" for turn in scoring.analysis.evidence.turns)
    if is_later and not scoring.on_sources and value < UNTRAINED_THRESHOLD:
        value *= (value / UNTRAINED_THRESHOLD) ** _FADING
    claims = [ClaimVerdict(value, "irrelevance", evidence=f.evidence) for f in reading.findings]
    # Where the sources fault a claim too, that says more about it.
    return Part(value, claims, trained_with=head.trained_with, is_guess=bool(scoring.on_sources))
