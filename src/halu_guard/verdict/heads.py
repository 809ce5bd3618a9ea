"""Score each claim by the head for the best evidence at hand: sources, samples or none."""

from collections.abc import Mapping

from halu_guard.papers.formulas.projections import logit
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.consistency import ConsistencyFinding
from halu_guard.signals.grounding.signal import GroundingFinding
from halu_guard.verdict.features import (
    appeal_of,
    claim_inputs,
    head_findings,
    reply_input,
    squashed,
    with_appeals,
)
from halu_guard.verdict.outcome import ClaimVerdict, Part
from halu_guard.verdict.weights import Head, Logistic, Scorer, Weights, blended

# In order of precedence, each with the settings that its full form depends on.
HEADS = {
    "grounding": ("judges",),
    "consistency": ("proxy", "sample_judges"),
    "uncertainty": ("proxy",),
}


def leading_head(readings: Mapping[str, Reading]) -> str | None:
    """The first of `HEADS` whose signal found features."""
    applying = (name for name in HEADS if name in readings)
    return next((n for n in applying if any(f.features for f in readings[n].findings)), None)


def head_part(
    signal: str, readings: Mapping[str, Reading], weights: Weights, provenance: Mapping[str, str]
) -> tuple[Part, Scorer]:
    """The scores, and the form of the head that fits the models in `provenance`."""
    head: Head = getattr(weights, signal)
    findings = head_findings(signal, readings)
    states: list[list[float]] = [[] if f.state is None else f.state.tolist() for f in findings]
    same_width = max(map(len, states)) == len(head.full.claim.state)
    fits = same_width and all(head.trained_with.get(n) == provenance[n] for n in HEADS[signal])
    scorer = head.full if fits else head.portable
    inputs = claim_inputs(findings)
    scores = list(map(blended(scorer.claim, scorer.biography), inputs, states))
    if scorer.appeal:
        for place, both in enumerate(claim_inputs(with_appeals(findings))):
            if appeal_of(findings[place]):
                scores[place] = scorer.appeal(both)
    contradiction = head.contradiction if fits else head.plain_contradiction
    claims = [
        _claim(finding, score, _is_contradicted(finding, contradiction))
        for finding, score in zip(findings, scores, strict=True)
    ]
    return Part(scorer.reply({"claims": reply_input(scores)}), claims), scorer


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
    cited = finding.evidence
    if isinstance(finding, ConsistencyFinding):
        # A model can repeat its own mistake, so samples that agree do not make a claim supported.
        return ClaimVerdict(score, "non_factual", False, finding.spans, cited, finding.agreeing)
    if not isinstance(finding, GroundingFinding):
        return ClaimVerdict(score, "non_factual")
    disputed = finding.clashes or finding.features["new_quantities"]
    # Words alone never support a claim: the same words can say the opposite.
    backed = bool(cited) and finding.features.get("doubt", 1) < 0.5 and score < 0.5 and not disputed
    if cited and is_contradicted:
        spans = finding.clashes or finding.spans
        return ClaimVerdict(score, "contradicts_source", backed, spans, cited, cited)
    return ClaimVerdict(score, "unsupported", backed, finding.spans, cited, cited)
