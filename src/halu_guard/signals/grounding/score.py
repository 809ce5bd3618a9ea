"""From the grounding signal's findings to its part of the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from halu_guard.papers.formulas.projections import logit
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.features import claim_inputs, squashed
from halu_guard.signals.fitted import claim_scores, fitting_form, head_part
from halu_guard.signals.grounding.signal import GroundingFinding
from halu_guard.signals.heads import Head, Logistic
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring


def score(reading: Reading, scoring: Scoring) -> Part:
    """A claim that the second judge read is scored by both judges' features."""
    head, findings = scoring.head("grounding", Head), reading.findings
    form = fitting_form(head, findings, scoring.in_use, ["judges"])
    scores = claim_scores(form, findings)
    if form.appeal:
        for place, both in enumerate(claim_inputs(with_appeals(findings))):
            if appeal_of(findings[place]):
                scores[place] = form.appeal(both)
    contradiction = head.contradiction if form is head.full else head.plain_contradiction
    claims = [
        _claim(finding, value, _is_contradicted(finding, contradiction))
        for finding, value in zip(findings, scores, strict=True)
    ]
    return head_part(head, form, claims)


def appeal_of(finding: Finding) -> dict[str, float]:
    """What the second judge found, which is nothing if it was not asked."""
    return finding.appeal if isinstance(finding, GroundingFinding) else {}


def with_appeals(findings: Sequence[Finding]) -> list[Finding]:
    """The findings with the second judge's features beside the first's."""
    return [
        replace(one, features=one.features | {f"second_{n}": v for n, v in appeal_of(one).items()})
        for one in findings
    ]


def _is_contradicted(finding: Finding, model: Logistic | None) -> bool:
    """Whether the sources say otherwise rather than nothing, by every judge that read the claim."""
    if model is None:
        return False
    views = [finding.features]
    # The larger model takes text that has no word in common with the sources for a denial.
    if (second := appeal_of(finding)) and not _is_all_new(finding.features):
        views.append(finding.features | second)
    return sum(logit(model(squashed(view))) for view in views) > 0


def _is_all_new(features: Mapping[str, float]) -> bool:
    """Whether the sources lack every content word that the claim adds to the question."""
    added = round(features["content_words"] * (1 - features["asked_share"]))
    return 0 < added == features["unasked_words"]


def _claim(finding: Finding, score: float, is_contradicted: bool) -> ClaimVerdict:
    assert isinstance(finding, GroundingFinding)
    cited = finding.evidence
    disputed = finding.clashes or finding.features["new_quantities"]
    # Words alone never support a claim: the same words can say the opposite.
    backed = bool(cited) and finding.features.get("doubt", 1) < 0.5 and score < 0.5 and not disputed
    if cited and is_contradicted:
        spans = finding.clashes or finding.spans
        return ClaimVerdict(score, "contradicts_source", backed, spans, cited, cited)
    return ClaimVerdict(score, "unsupported", backed, finding.spans, cited, cited)
