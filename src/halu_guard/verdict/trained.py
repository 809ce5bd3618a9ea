"""The trained verdict: on the sources where there are any, else on the proxy's reading alone."""

from collections.abc import Mapping

from halu_guard.errors import InputError
from halu_guard.report import Notice
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.grounding.signal import GroundingFinding
from halu_guard.verdict.features import claim_inputs, reply_input
from halu_guard.verdict.outcome import ClaimVerdict, Verdict
from halu_guard.verdict.weights import Head, Weights

_STATE_MODEL = {"grounding": "nli", "uncertainty": "proxy"}


def trained_verdict(
    readings: Mapping[str, Reading], weights: Weights, provenance: Mapping[str, Mapping[str, str]]
) -> Verdict:
    """`provenance` says, per signal, which models made the readings."""
    usable = (name for name in _STATE_MODEL if name in readings)
    signal = next(
        (name for name in usable if any(f.features for f in readings[name].findings)), None
    )
    if signal is None:
        raise InputError(
            'No trained head can judge this reply. Give "sources" and keep the "grounding" signal, '
            'or keep the proxy and the "uncertainty" signal.'
        )
    head: Head = getattr(weights, signal)
    findings = readings[signal].findings
    changed = [name for name, was in head.trained_with.items() if provenance[signal][name] != was]
    states: list[list[float]] = [[] if f.state is None else f.state.tolist() for f in findings]
    same_width = max(map(len, states)) == len(head.full.claim.state)
    fits = same_width and _STATE_MODEL[signal] not in changed
    scorer = head.full if fits else head.portable
    claims = [
        _claim(finding, scorer.claim(inputs, state), inputs, head)
        for finding, inputs, state in zip(findings, claim_inputs(findings), states, strict=True)
    ]
    score = scorer.reply({"claims": reply_input([claim.score for claim in claims])})
    warnings = []
    if changed or not fits:
        trained = (
            ", ".join(f"{name}={head.trained_with[name]}" for name in changed) or "other models"
        )
        message = (
            f"The verdict was trained with {trained}, so these scores are uncalibrated. "
            "Go back to that, or fit your own with `halu-guard train`."
        )
        warnings.append(Notice(code="uncalibrated", message=message))
    return Verdict(score, scorer.threshold, not warnings, claims, warnings)


def _claim(finding: Finding, score: float, inputs: Mapping[str, float], head: Head) -> ClaimVerdict:
    if not isinstance(finding, GroundingFinding):
        return ClaimVerdict(score, "non_factual")
    disputed = finding.clashes or finding.features["new_quantities"]
    backed = bool(finding.evidence) and (finding.value or 0) < 0.5 and score < 0.5 and not disputed
    if finding.evidence and head.contradiction and head.contradiction(inputs) >= 0.5:
        spans = finding.clashes or finding.spans
        return ClaimVerdict(score, "contradicts_source", backed, spans, finding.evidence)
    return ClaimVerdict(score, "unsupported", backed, finding.spans, finding.evidence)
