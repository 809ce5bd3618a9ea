"""Fitted heads: small models from a signal's features to a probability, as they are stored."""

import math
from collections.abc import Callable, Mapping, Sequence

from pydantic import BaseModel, ConfigDict

from halu_guard.papers.formulas.projections import logit, sigmoid
from halu_guard.schema.report import Probability


class Stored(BaseModel):
    """A part of a file of weights."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Logistic(Stored):
    """`features` maps a name to (weight, lowest, highest): inputs are held to the trained range."""

    bias: float
    features: dict[str, tuple[float, float, float]]
    state: list[float] = []

    def __call__(self, inputs: Mapping[str, float], state: Sequence[float] = ()) -> float:
        total = self.bias + sum(w * value for w, value in zip(self.state, state, strict=False))
        for name, (weight, low, high) in self.features.items():
            total += weight * min(max(inputs.get(name, 0.0), low), high)
        return sigmoid(total)


ClaimModel = Callable[[Mapping[str, float], Sequence[float]], float]


def person_share(inputs: Mapping[str, float]) -> float:
    """How far a claim's reply is about a person, from 0 to 1. Inputs are squashed."""
    return min(math.expm1(inputs.get("on_a_person", 0.0)), 1.0)


def blended(claim: Logistic, biography: Logistic | None) -> ClaimModel:
    """Invented lives have signs of their own, and so a model of their own."""

    def score(inputs: Mapping[str, float], state: Sequence[float]) -> float:
        share = person_share(inputs)
        if biography is None or not share:
            return claim(inputs, state)
        own, other = logit(biography(inputs, state)), logit(claim(inputs, state))
        return sigmoid(share * own + (1 - share) * other)

    return score


class Scorer(Stored):
    """Scores each claim, then the reply from its claims.

    A claim is scored by `claim` and `biography` blended. One that the evidence entails is shown as
    supported if its score is under `supported_below`.
    """

    claim: Logistic
    biography: Logistic | None = None
    reply: Logistic
    threshold: Probability
    supported_below: Probability = 0.5


class Head(Stored):
    """The verdict for one signal.

    `full` reads a hidden state or an adapted judge, and means nothing under other models;
    `portable` takes over then.
    """

    trained_with: dict[str, str]
    full: Scorer
    portable: Scorer


class MultilingualHead(Stored):
    """The verdict for replies with sources that the multilingual judge has read."""

    trained_with: dict[str, str]
    full: Scorer


class PlainHead(Stored):
    """The verdict for a signal whose features need no second step."""

    trained_with: dict[str, str]
    model: Logistic


class LogprobsHead(Stored):
    """Reads a writer's own log-probabilities: with those of other tokens, or `alone`."""

    trained_with: dict[str, str]
    with_alternatives: Logistic
    alone: Logistic


class JudgedHead(Stored):
    """`full` reads the answer of the judge whose digest is `judge`, and `portable` does without."""

    judge: str
    full: Logistic
    portable: Logistic
