"""From the facts signal's findings to its part of the verdict."""

from dataclasses import replace

from halu_guard.papers.formulas.projections import logit, sigmoid
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.grounding.score import claim_verdict, fitting_head
from halu_guard.signals.grounding.signal import GroundingFinding
from halu_guard.signals.heads import Head, Scorer
from halu_guard.signals.scoring import UNTRAINED_THRESHOLD, ClaimVerdict, Part, Scoring


def score(reading: Reading, scoring: Scoring) -> Part:
    """The head for sources says how likely a fault is, and only a denial counts of that."""
    head = fitting_head(scoring) if scoring.analysis.models.judges else None
    form = head.full if head else scoring.head("grounding", Head).portable
    threshold = next((main.threshold for main in scoring.parts.values()), UNTRAINED_THRESHOLD)
    claims = [_claim(finding, form, threshold) for finding in reading.findings]
    entailed = [
        place
        for place, finding in enumerate(reading.findings)
        if isinstance(finding, GroundingFinding) and finding.is_entailed
    ]
    worst = max(claim.score for claim in claims)
    return Part(worst, claims, is_portable=not head and worst > 0, vouches_for=entailed)


def _claim(finding: Finding, form: Scorer, threshold: float) -> ClaimVerdict:
    if not isinstance(finding, GroundingFinding):
        return ClaimVerdict(0.0, "contradicts_source")
    # That no fact holds an id or an address is silence too.
    claim = claim_verdict(replace(finding, is_invented=False), form)
    denial = claim.score * (finding.value or 0) * (claim.kind == "contradicts_source")
    # Another head sets this reply's threshold, and a denial must take as much as beside sources.
    value = denial and sigmoid(logit(denial) - logit(form.threshold) + logit(threshold))
    support = claim.support if finding.is_entailed or denial else []
    return replace(claim, score=value, kind="contradicts_source", support=support)
