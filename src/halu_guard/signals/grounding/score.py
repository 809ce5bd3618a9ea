"""From the grounding signal's findings to its part of the verdict."""

from halu_guard.evidence.derivations import Derivation
from halu_guard.papers.formulas.projections import logit, sigmoid
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.grounding.signal import GroundingFinding
from halu_guard.signals.heads import Head, MultilingualHead, Scorer
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring

# An id or an address that no evidence holds is a fault, unless it was misread.
_INVENTED = 0.97
# Lowered by so many log-odds, a doubt of three in four about an action meets the shipped threshold.
_UNDONE_OFFSET = 0.8


def score(reading: Reading, scoring: Scoring) -> Part:
    """Each claim is scored alone, and the reply by its worst: length and neighbours have no say."""
    fitting, english = fitting_head(scoring), scoring.head("grounding", Head)
    form = fitting.full if fitting else english.portable
    claims = [claim_verdict(finding, form) for finding in reading.findings]
    worst = max(claim.score for claim in claims)
    trained_with = (fitting or english).trained_with
    return Part(worst, claims, form.threshold, trained_with, is_portable=not fitting)


def fitting_head(scoring: Scoring) -> Head | MultilingualHead | None:
    """The head that was fitted to the judges in use."""
    heads: list[Head | MultilingualHead] = [
        scoring.head("grounding", Head),
        scoring.head("multilingual", MultilingualHead),
    ]
    judges = scoring.in_use["judges"]
    return next((head for head in heads if head.trained_with.get("judges") == judges), None)


def least_score(finding: GroundingFinding) -> float:
    """What a claim scores whatever the head says.

    The head trusts a claim whose words are all in the evidence, and those of a false "done" are.
    """
    if finding.is_invented:
        return _INVENTED
    undone = finding.features.get("undone")
    return sigmoid(undone - _UNDONE_OFFSET) if undone else 0.0


def claim_verdict(finding: Finding, form: Scorer) -> ClaimVerdict:
    """What the head and the exact comparisons make of one claim."""
    assert isinstance(finding, GroundingFinding) and finding.kind
    value = form.reply({"claims": logit(form.claim(finding.features))})
    is_exact = finding.is_invented or finding.is_exact_only
    value = max(value, least_score(finding)) if finding.is_invented or not is_exact else 0.0
    cut = form.threshold if finding.is_quoted else form.supported_below
    backed = finding.is_entailed and value < cut
    sums = [one.sum for one in finding.sums if _is_shown(one, value >= form.threshold)]
    cited = finding.evidence
    return ClaimVerdict(value, finding.kind, backed, finding.spans, cited, cited, sums, is_exact)


def _is_shown(found: Derivation, is_flagged: bool) -> bool:
    """Not a likely coincidence. The judge has read it, so its agreement would prove nothing."""
    if found.outcome == "other":
        return is_flagged
    return found.outcome == "sure" and not found.is_small_count
