"""From the consistency signal's findings to its part of the verdict."""

from dataclasses import replace

from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.consistency.signal import ConsistencyFinding
from halu_guard.signals.fitted import claim_scores, fitting_form, head_part
from halu_guard.signals.heads import Head
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring


def score(reading: Reading, scoring: Scoring) -> Part:
    """A model can repeat its own mistake, so samples that agree do not make a claim supported."""
    head = scoring.head("consistency", Head)
    findings = with_proxy(reading, scoring.readings.get("uncertainty"))
    form = fitting_form(head, findings, scoring.in_use, ["proxy", "sample_judges"])
    claims = [
        ClaimVerdict(value, "non_factual", False, finding.spans, finding.evidence, finding.agreeing)
        for finding, value in zip(findings, claim_scores(form, findings), strict=True)
        if isinstance(finding, ConsistencyFinding)
    ]
    return head_part(head, form, claims)


def with_proxy(reading: Reading, uncertainty: Reading | None) -> list[Finding]:
    """The head's full form also reads what the proxy found."""
    if uncertainty is None:
        return reading.findings
    return [
        replace(own, features=other.features | own.features, state=other.state)
        for own, other in zip(reading.findings, uncertainty.findings, strict=True)
    ]
