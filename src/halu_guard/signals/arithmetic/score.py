"""From the arithmetic signal's findings to its part of the verdict."""

from halu_guard.signals.base import Reading
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring

# A sum that does not hold is a fault unless it was misread.
_WRONG_SUM = 0.95


def score(reading: Reading, scoring: Scoring) -> Part:
    """Only a wrong sum counts; a right one does not make its sentence true."""
    claims = [
        ClaimVerdict(_WRONG_SUM, "reasoning_error", spans=finding.spans, is_exact=True)
        if finding.value
        else ClaimVerdict(0.0, "reasoning_error", spans=finding.spans)
        for finding in reading.findings
    ]
    return Part(max(claim.score for claim in claims), claims)
