"""The inputs of a head, made from one signal's findings. Training and checking share this."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from halu_guard.formulas.projections import logit
from halu_guard.signals.base import Finding, Reading

# Invented claims come in runs, so a claim is also judged by these features of the others.
_CONTEXT = "unasked_share new_3grams entailment rather_denied surprisal_mean entropy_mean".split()
# The verdict rests on a few claims, so that a long reply is not flagged for its length alone.
_WORST_CLAIMS = 3


def head_findings(signal: str, readings: Mapping[str, Reading]) -> list[Finding]:
    """A signal's findings. Beside samples, the head also reads what the proxy found."""
    findings, proxy = readings[signal].findings, readings.get("uncertainty")
    if signal != "consistency" or proxy is None:
        return findings
    return [
        replace(own, features=other.features | own.features, state=other.state)
        for own, other in zip(findings, proxy.findings, strict=True)
    ]


def own_inputs(finding: Finding) -> dict[str, float]:
    """One claim's features, squashed."""
    return {name: _squash(value) for name, value in finding.features.items()}


def claim_inputs(findings: Sequence[Finding]) -> list[dict[str, float]]:
    """Each claim's features, squashed, with its place in the reply and its neighbours' features."""
    own = [own_inputs(finding) for finding in findings]
    columns = {
        name: [features.get(name, 0.0) for features in own]
        for name in _CONTEXT
        if any(name in features for features in own)
    }
    means = {f"reply_{name}": fmean(column) for name, column in columns.items()}
    inputs = []
    for index, features in enumerate(own):
        near = {
            f"near_{name}": fmean(column[max(index - 1, 0) : index + 2])
            for name, column in columns.items()
        }
        place = {
            "position": index / len(own),
            "is_last": float(index == len(own) - 1),
            "brevity": 1 / len(own),
        }
        row = features | near | means | place
        # The same feature weighs differently beside records, and in a short reply.
        gate = findings[index].features.get("has_records")
        if gate is not None:
            gates = {"records": gate, "brevity": place["brevity"]}
            row |= {f"{name}*{by}": v * gates[by] for name, v in row.items() for by in gates}
        inputs.append(row)
    return inputs


def reply_input(scores: Sequence[float]) -> float:
    """The log-odds that any of the worst claims is hallucinated, were they independent."""
    return logit(1 - math.prod(1 - score for score in sorted(scores)[-_WORST_CLAIMS:]))


def _squash(value: float) -> float:
    return math.copysign(math.log1p(abs(value)), value)
