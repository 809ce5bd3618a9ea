"""Eq. 1-7 of "Enhancing Uncertainty Modeling with Semantic Graph for Hallucination Detection"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Eq. 1 without its maximum, and Eq. 2, divide by numbers that can be zero.
_FLOOR = 1e-6


@dataclass(frozen=True)
class Relation:
    """One triple (s, v, o) as its object sees it: U(s) and the three attention scores."""

    subject_uncertainty: float
    subject_object: float
    subject_verb: float
    verb_object: float


def sequence_decay(length: int) -> NDArray[np.float32]:
    """The second factor of Eq. 1, for positions 1 to `length`."""
    position = np.arange(1, length + 1, dtype=np.float32)
    return (1 + np.exp(position / length - 1)).astype(np.float32)


def token_uncertainty(
    top: ArrayLike, *, k: int, maximum: bool = True, variance: bool = True, decay: bool = True
) -> NDArray[np.float32]:
    """Eq. 1. Row t of `top` holds token t's largest probabilities, falling; NaN pads a short row.

    The three switches are the token-level ablations of Table 3.
    """
    candidates = np.asarray(top, dtype=np.float32)[:, :k]
    confidence = maximum * candidates[:, 0] + variance * np.nanvar(candidates, axis=1)
    uncertainty = 1 / np.maximum(confidence, _FLOOR)
    if decay:
        uncertainty = uncertainty * sequence_decay(len(candidates))
    return np.asarray(uncertainty, dtype=np.float32)


def relation_intensity(relations: Sequence[Relation]) -> float:
    """Eq. 3."""
    return fmean((r.subject_verb + r.verb_object) / 2 for r in relations)


def propagated_uncertainty(relations: Sequence[Relation]) -> float:
    """Eq. 2. An entity that is no triple's object receives nothing."""
    if not relations:
        return 0.0
    intensity = max(relation_intensity(relations), _FLOOR)
    return sum(r.subject_object / intensity * r.subject_uncertainty for r in relations)


def entity_uncertainty(
    own: Sequence[float], propagated: Sequence[float], *, propagation_weight: float
) -> float | None:
    """Eq. 4. Undefined for a sentence without entities."""
    if not own:
        return None
    return fmean(u + propagation_weight * p for u, p in zip(own, propagated, strict=True))


def global_uncertainty(tokens: ArrayLike, *, quantile: float) -> float:
    """Eq. 5, interpolating linearly."""
    return float(np.quantile(np.asarray(tokens, dtype=np.float64), quantile))


def sentence_uncertainty(entity: float | None, overall: float, *, entity_weight: float) -> float:
    """Eq. 6. A sentence without entities keeps its global uncertainty."""
    return overall if entity is None else entity_weight * entity + (1 - entity_weight) * overall


def passage_uncertainty(
    sentences: Sequence[float], contradiction: Mapping[tuple[int, int], float]
) -> float | None:
    """Eq. 7. `contradiction[j, i]` is NLI(con | S_j, S_i) for each neighbour j of sentence i.

    Undefined when no sentence has a neighbour.
    """
    if not contradiction:
        return None
    return fmean(sentences[i] * probability for (_, i), probability in contradiction.items())


def average_uncertainty(sentences: Sequence[float]) -> float:
    """The "average" variant, which is also Table 3's "- graph"."""
    return fmean(sentences)


def adjacent_links(count: int) -> list[tuple[int, int]]:
    """The graph of the "adjacent" variant: each sentence is linked to the next."""
    return [(i, i + 1) for i in range(count - 1)]
