"""From the relevance signal's reading to its part of the verdict."""

from halu_guard.signals.base import Reading
from halu_guard.signals.heads import PlainHead
from halu_guard.signals.relevance.signal import RelevanceReading
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring

# The head sees only the last turns, but a summary is in the words of those long before.
_RETELLS_FROM = 0.5


def score(reading: Reading, scoring: Scoring) -> Part | None:
    """A reply is off the topic as a whole."""
    if scoring.on_sources and scoring.analysis.evidence.has_tool_results:
        return None
    assert isinstance(reading, RelevanceReading)
    head = scoring.head("relevance", PlainHead)
    value = 0.0 if reading.retold >= _RETELLS_FROM else scoring.faded(head.model(reading.inputs))
    claims = [ClaimVerdict(value, "irrelevance", evidence=f.evidence) for f in reading.findings]
    # Where the sources fault a claim too, that says more about it.
    return Part(value, claims, trained_with=head.trained_with, is_guess=bool(scoring.on_sources))
