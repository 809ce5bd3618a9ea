"""From the coherence signal's findings to its part of the verdict."""

from halu_guard.signals.base import Reading
from halu_guard.signals.heads import PlainHead
from halu_guard.signals.history.score import pair_verdicts
from halu_guard.signals.scoring import Part, Scoring


def score(reading: Reading, scoring: Scoring) -> Part | None:
    """The history signal's head reads two claims as it would two turns."""
    # Beside sources, one of two claims that clash is ungrounded, or the sources clash too.
    if scoring.on_sources:
        return None
    head = scoring.head("history", PlainHead)
    claims = pair_verdicts(reading, head.model, [False] * len(reading.findings))
    return Part(max(claim.score for claim in claims), claims)
