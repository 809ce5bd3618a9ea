"""The inputs of a head, made from one signal's findings. Training and checking share this."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from halu_guard.papers.formulas.projections import logit
from halu_guard.signals.base import Finding

# Invented claims come in runs, so a claim is also judged by these features of the others.
_CONTEXT = "unasked_share new_3grams entailment rather_denied surprisal_mean entropy_mean".split()
# The verdict rests on a few claims, so that a long reply is not flagged for its length alone.
_WORST_CLAIMS = 3


def squashed(features: Mapping[str, float]) -> dict[str, float]:
    """Large values are drawn in, so that no count outweighs the rest."""
    return {name: math.copysign(math.log1p(abs(v)), v) for name, v in features.items()}


def claim_inputs(findings: Sequence[Finding]) -> list[dict[str, float]]:
    """Each claim's features, squashed, with its place in the reply and its neighbours' features."""
    own = [squashed(finding.features) for finding in findings]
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
        inputs.append(features | near | means | place)
    return inputs


def reply_input(scores: Sequence[float]) -> float:
    """The log-odds that any of the worst claims is hallucinated, were they independent."""
    return logit(1 - math.prod(1 - score for score in sorted(scores)[-_WORST_CLAIMS:]))
