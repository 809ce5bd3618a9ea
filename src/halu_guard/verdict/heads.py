"""Score each claim by the head that reads grounding, or the proxy's uncertainty."""

from collections.abc import Mapping

from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.grounding.signal import GroundingFinding
from halu_guard.verdict.features import claim_inputs, reply_input
from halu_guard.verdict.outcome import ClaimVerdict, Part
from halu_guard.verdict.weights import Head, Scorer, Weights

_STATE_MODEL = {"grounding": "nli", "uncertainty": "proxy"}


def head_part(
    signal: str, reading: Reading, weights: Weights, provenance: Mapping[str, str]
) -> tuple[Part, Scorer]:
    """The scores, and the form of the head that fits the models in `provenance`."""
    head: Head = getattr(weights, signal)
    findings, model = reading.findings, _STATE_MODEL[signal]
    states: list[list[float]] = [[] if f.state is None else f.state.tolist() for f in findings]
    same_width = max(map(len, states)) == len(head.full.claim.state)
    fits = same_width and head.trained_with.get(model) == provenance[model]
    scorer = head.full if fits else head.portable
    claims = [
        _claim(finding, scorer.claim(inputs, state), inputs, head)
        for finding, inputs, state in zip(findings, claim_inputs(findings), states, strict=True)
    ]
    score = scorer.reply({"claims": reply_input([claim.score for claim in claims])})
    return Part(score, claims), scorer


def _claim(finding: Finding, score: float, inputs: Mapping[str, float], head: Head) -> ClaimVerdict:
    if not isinstance(finding, GroundingFinding):
        return ClaimVerdict(score, "non_factual")
    cited = finding.evidence
    disputed = finding.clashes or finding.features["new_quantities"]
    backed = bool(cited) and (finding.value or 0) < 0.5 and score < 0.5 and not disputed
    if cited and head.contradiction and head.contradiction(inputs) >= 0.5:
        spans = finding.clashes or finding.spans
        return ClaimVerdict(score, "contradicts_source", backed, spans, cited, cited)
    return ClaimVerdict(score, "unsupported", backed, finding.spans, cited, cited)
