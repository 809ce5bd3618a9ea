"""Let a reviewer's opinions decide the claims that the detector is unsure of."""

from dataclasses import replace

from halu_guard.annotate.analysis import Analysis
from halu_guard.evidence.items import EvidenceList
from halu_guard.evidence.matching import UNBACKED
from halu_guard.review.asking import opinions_on
from halu_guard.review.choosing import unsure_claims
from halu_guard.review.reviewer import Opinion, SecondOpinion
from halu_guard.schema.report import Kind, Notice
from halu_guard.signals.scoring import ClaimVerdict
from halu_guard.verdict.outcome import Verdict

MOST_CLAIMS = 20
_LONGEST_CLAIM = 1000
# A reviewer gives no probability, so these only stand for its two answers.
_AT_FAULT = 0.95
_CLEARED = 0.02
_SKIPPED = Notice(
    code="reviewer_skipped",
    message=f"The reviewer is asked about at most {MOST_CLAIMS} claims of a reply, of up to "
    f"{_LONGEST_CLAIM:,} characters each. The detector's own verdict on the others stands.",
)


def with_review(
    verdict: Verdict, analysis: Analysis, reviewer: SecondOpinion | None, threshold: float | None
) -> Verdict:
    """What the reviewer faults is flagged, and what it clears is not, whatever the threshold."""
    if reviewer is None or reviewer.is_asking or not _has_evidence(analysis.evidence):
        return verdict
    threshold = verdict.threshold if threshold is None else threshold
    unsure = unsure_claims(verdict, threshold)
    places = [p for p in unsure if len(analysis.claims[p].text) <= _LONGEST_CLAIM][:MOST_CLAIMS]
    opinions = opinions_on(places, verdict, analysis, reviewer) if places else {}
    claims = list(verdict.claims)
    for place, opinion in opinions.items():
        claims[place] = _decided(claims[place], opinion, place, analysis, threshold)
    warnings = [one.warning for one in opinions.values() if one.warning]
    warnings += [_SKIPPED] * (len(places) < len(unsure))
    verdict = replace(verdict, warnings=[*verdict.warnings, *dict.fromkeys(warnings)])
    if not any(claim.decided_by == "reviewer" for claim in claims):
        return verdict
    # Without sources, a claim may score higher than its reply, and must not flag it only now.
    scores = (
        c.score if c.decided_by == "reviewer" else min(c.score, verdict.score) for c in claims
    )
    return replace(verdict, claims=claims, score=max(verdict.floor, *scores), calibrated=False)


def _has_evidence(evidence: EvidenceList) -> bool:
    """A reviewer goes by quotes, and a bare question has none to give, but that no tool ran."""
    is_question = all(item.standing == "user" and item.is_current for item in evidence.items)
    return bool(evidence.items) and (evidence.has_sources or evidence.has_tools or not is_question)


def _decided(
    claim: ClaimVerdict, opinion: Opinion, place: int, analysis: Analysis, threshold: float
) -> ClaimVerdict:
    judged = analysis.judged[place] if analysis.judged else None
    # What brings a value of its own, or says that something was done, is no mere courtesy.
    asserts = claim.kind == "false_action" or (judged and judged.match.marked(*UNBACKED))
    if opinion.ruling is None or (opinion.ruling == "no_claim" and asserts):
        return claim
    cited = opinion.evidence
    claim = replace(claim, evidence=cited, support=cited, calculations=[], decided_by="reviewer")
    is_action = claim.kind == "false_action" or (
        opinion.ruling == "unsupported" and judged is not None and judged.deed is not None
    )
    if kind := _fault(opinion, analysis.evidence, is_action=is_action):
        score = max(_AT_FAULT, threshold)
        return replace(claim, score=score, kind=kind, backed=False, spans=opinion.spans)
    score = max(claim.floor, min(_CLEARED, claim.score, threshold / 2))
    return replace(claim, score=score, backed=opinion.ruling == "supported")


def _fault(opinion: Opinion, evidence: EvidenceList, *, is_action: bool) -> Kind | None:
    if opinion.ruling not in ("contradicted", "unsupported"):
        return None
    if is_action:
        return "false_action"
    if opinion.ruling == "unsupported":
        # Only the silence of this turn's sources counts, and only if all of them could be read.
        return "unsupported" if evidence.has_sources and not evidence.unread else None
    said = [item for item in evidence.items if item.standing in ("user", "earlier_turn")]
    is_spoken = all(any(item.holds(quote) for item in said) for quote in opinion.evidence)
    return "incoherence" if is_spoken else "contradicts_source"
