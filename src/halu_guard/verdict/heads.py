"""Score each claim by the head for the best evidence at hand: sources, samples or none."""

from collections.abc import Mapping

from halu_guard.formulas.projections import logit, sigmoid
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.consistency import ConsistencyFinding
from halu_guard.signals.grounding.signal import GroundingFinding
from halu_guard.verdict.features import claim_inputs, head_findings, own_inputs, reply_input
from halu_guard.verdict.outcome import ClaimVerdict, Part
from halu_guard.verdict.weights import Head, Logistic, Scorer, Weights

# In order of precedence, each with the setting that its full form depends on.
HEADS = {"grounding": "judges", "consistency": "proxy", "uncertainty": "proxy"}


def leading_head(readings: Mapping[str, Reading]) -> str | None:
    """The first of `HEADS` whose signal found features."""
    applying = (name for name in HEADS if name in readings)
    return next((n for n in applying if any(f.features for f in readings[n].findings)), None)


def head_part(
    signal: str, readings: Mapping[str, Reading], weights: Weights, provenance: Mapping[str, str]
) -> tuple[Part, Scorer]:
    """The scores, and the form of the head that fits the models in `provenance`."""
    head: Head = getattr(weights, signal)
    findings, model = head_findings(signal, readings), HEADS[signal]
    states: list[list[float]] = [[] if f.state is None else f.state.tolist() for f in findings]
    same_width = max(map(len, states)) == len(head.full.claim.state)
    fits = same_width and head.trained_with.get(model) == provenance[model]
    scorer = head.full if fits else head.portable
    inputs = claim_inputs(findings)
    scores = [scorer.claim(*one) for one in zip(inputs, states, strict=True)]
    if fits and head.appeal:
        scores = _with_appeal(scores, findings, head.appeal)
    claims = [
        _claim(finding, score, _is_contradicted(finding, head, fits))
        for finding, score in zip(findings, scores, strict=True)
    ]
    return Part(scorer.reply({"claims": reply_input(scores)}), claims), scorer


def _with_appeal(scores: list[float], findings: list[Finding], model: Logistic) -> list[float]:
    """Both judges' heads give probabilities, so the mean of their log-odds needs no new scale."""
    appeals = [one.appeal if isinstance(one, GroundingFinding) else None for one in findings]
    # Of a neighbour that the second judge did not read, its head sees what the first found.
    inputs = claim_inputs([a or own for a, own in zip(appeals, findings, strict=True)])
    joined = list(scores)
    for place, appeal in enumerate(appeals):
        if appeal and appeal.state is not None:
            second = model(inputs[place], appeal.state.tolist())
            joined[place] = sigmoid((logit(scores[place]) + logit(second)) / 2)
    return joined


def _is_contradicted(finding: Finding, head: Head, fits: bool) -> bool:
    """Whether the sources say otherwise rather than nothing, by every judge that read the claim."""
    if not isinstance(finding, GroundingFinding):
        return False
    first = head.contradiction if fits else head.plain_contradiction
    views = ((first, finding), (head.plain_contradiction, finding.appeal))
    return sum(logit(model(own_inputs(own))) for model, own in views if model and own) > 0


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
