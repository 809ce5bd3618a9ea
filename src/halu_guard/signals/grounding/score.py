"""From the grounding signal's findings to its part of the verdict."""

from halu_guard.evidence.derivations import Derivation
from halu_guard.papers.formulas.projections import logit
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.grounding.signal import GroundingFinding
from halu_guard.signals.heads import Head, Scorer
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring

# An id or an address that no evidence holds is a fault, unless it was misread.
_INVENTED = 0.97


def score(reading: Reading, scoring: Scoring) -> Part:
    """Each claim is scored alone, and the reply by its worst: length and neighbours have no say."""
    head = scoring.head("grounding", Head)
    fits = head.trained_with.get("judges") == scoring.in_use["judges"]
    form = head.full if fits else head.portable
    claims = [claim_verdict(finding, form) for finding in reading.findings]
    worst = max(claim.score for claim in claims)
    return Part(worst, claims, form.threshold, head.trained_with, is_portable=not fits)


def exact_score(finding: GroundingFinding) -> float | None:
    """The score of a claim that no head needs to read."""
    return _INVENTED if finding.is_invented else 0.0 if finding.is_exact_only else None


def claim_verdict(finding: Finding, form: Scorer) -> ClaimVerdict:
    """What the head and the exact comparisons make of one claim."""
    assert isinstance(finding, GroundingFinding) and finding.kind
    value = form.reply({"claims": logit(form.claim(finding.features))})
    if (exact := exact_score(finding)) is not None:
        value = max(value, exact) if exact else exact
    cut = form.threshold if finding.is_quoted else form.supported_below
    backed = finding.is_entailed and value < cut
    sums = [one.sum for one in finding.sums if _is_shown(one, value >= form.threshold)]
    cited = finding.evidence
    is_exact = exact is not None
    return ClaimVerdict(value, finding.kind, backed, finding.spans, cited, cited, sums, is_exact)


def _is_shown(found: Derivation, is_flagged: bool) -> bool:
    """Not a likely coincidence. The judge has read it, so its agreement would prove nothing."""
    if found.outcome == "other":
        return is_flagged
    return found.outcome == "sure" and not found.is_small_count
