"""From the citations signal's findings to its part of the verdict."""

from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.citations.signal import CitationFinding
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring

# A source that does not exist is a fault unless the mark was misread; a judge errs more often.
_SCORES = {"missing": 0.95, "misplaced": 0.9}


def score(reading: Reading, scoring: Scoring) -> Part:
    """A claim that no source backs keeps its own kind and evidence, since no citation mends it."""
    faults: list[ClaimVerdict | None] = [None] * len(reading.findings)
    if part := scoring.on_sources:
        faults = [claim if claim.score >= part.threshold else None for claim in part.claims]
    claims = list(map(_claim, reading.findings, faults))
    return Part(max(claim.score for claim in claims), claims)


def _claim(finding: Finding, fault: ClaimVerdict | None) -> ClaimVerdict:
    assert isinstance(finding, CitationFinding)
    shown = finding.evidence
    if finding.outcome not in _SCORES:
        return ClaimVerdict(0.0, "wrong_citation", bool(shown), support=shown)
    is_made_up = finding.outcome == "missing" and fault and fault.kind == "unsupported"
    if fault and not (finding.is_backed_elsewhere or is_made_up):
        return ClaimVerdict(0.0, "wrong_citation", is_exact=True)
    value = _SCORES[finding.outcome]
    return ClaimVerdict(value, "wrong_citation", False, finding.spans, shown, is_exact=True)
