"""From the coherence signal's findings to its part of the verdict."""

from halu_guard.signals.base import Reading
from halu_guard.signals.heads import PlainHead
from halu_guard.signals.history.score import worst_pair
from halu_guard.signals.history.signal import HistoryFinding
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring


def score(reading: Reading, scoring: Scoring) -> Part | None:
    """The history signal's pair head reads two claims as it would two turns."""
    # Beside sources, one of two claims that clash is ungrounded, or the sources clash too.
    if scoring.on_sources:
        return None
    head, claims = scoring.head("history", PlainHead), []
    for finding in reading.findings:
        assert isinstance(finding, HistoryFinding)
        worst, conflict = worst_pair(finding.pairs, head.model)
        spans, evidence = (worst.spans, [worst.witness.evidence]) if worst else ([], [])
        claims.append(ClaimVerdict(conflict, "incoherence", spans=spans, evidence=evidence))
    return Part(max(claim.score for claim in claims), claims)
