"""From the consistency signal's findings to its part of the verdict."""

from dataclasses import replace

from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.consistency.signal import ConsistencyFinding
from halu_guard.signals.fitted import claim_scores, fitting_form, head_part
from halu_guard.signals.heads import Head
from halu_guard.signals.requests import has_readable_request, share_of_doubt
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring

# Not fitted. It is short of 1 because the samples may be the ones that are wrong.
_OUTVOTED = 0.9


def score(reading: Reading, scoring: Scoring) -> Part:
    """A model can repeat its own mistake, so samples that agree do not make a claim supported."""
    head = scoring.head("consistency", Head)
    findings = with_proxy(reading, scoring.readings.get("uncertainty"))
    form = fitting_form(head, findings, scoring.in_use, ["proxy", "sample_judges"])
    own = [finding for finding in findings if isinstance(finding, ConsistencyFinding)]
    claims = [
        ClaimVerdict(value, "non_factual", False, one.spans, one.evidence, one.agreeing)
        for one, fitted in zip(own, claim_scores(form, findings), strict=True)
        for value in [min(fitted, 1 - one.vote.agreed)]
    ]
    part, share = head_part(head, form, claims), share_of_doubt(scoring)
    # Where the request is not known, samples that differ among themselves may all be right.
    is_known = has_readable_request(scoring.analysis)
    denials = [_OUTVOTED * one.vote.denied * (is_known or one.vote.is_unanimous) for one in own]
    claims = [
        replace(claim, score=share * max(claim.score, denial))
        for claim, denial in zip(claims, denials, strict=True)
    ]
    return replace(part, score=share * max(part.score, *denials), claims=claims)


def with_proxy(reading: Reading, uncertainty: Reading | None) -> list[Finding]:
    """The head's full form also reads what the proxy found."""
    if uncertainty is None:
        return reading.findings
    return [
        replace(own, features=other.features | own.features, state=other.state)
        for own, other in zip(reading.findings, uncertainty.findings, strict=True)
    ]
