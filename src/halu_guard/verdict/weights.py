"""The trained verdict as it is stored: JSON, format version 1."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from halu_guard.papers.formulas.projections import logit, sigmoid
from halu_guard.schema.errors import InputError, describe, first_line
from halu_guard.schema.files import write_whole
from halu_guard.schema.report import Probability

SHIPPED = Path(__file__).with_name("presets")
_FORMAT = 1


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Logistic(_Stored):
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


class Scorer(_Stored):
    """Scores each claim, then the reply from its claims.

    A claim that the second judge read is scored by `appeal`, and any other by `claim` and
    `biography` blended.
    """

    claim: Logistic
    biography: Logistic | None = None
    appeal: Logistic | None = None
    reply: Logistic
    threshold: Probability


class Head(_Stored):
    """The verdict for one signal.

    `full` reads a hidden state or an adapted judge, and means nothing under other models;
    `portable` takes over then. `contradiction` tells the two kinds of ungrounded claim apart, as
    `plain_contradiction` does by a plain model.
    """

    trained_with: dict[str, str]
    full: Scorer
    portable: Scorer
    contradiction: Logistic | None = None
    plain_contradiction: Logistic | None = None


class PlainHead(_Stored):
    """The verdict for a signal whose features need no second step."""

    trained_with: dict[str, str]
    model: Logistic


class Scaling(_Stored):
    """A user's calibration of the replies that `head` judges with the models in `trained_with`."""

    head: str
    trained_with: dict[str, str]
    slope: float = Field(gt=0)
    bias: float
    threshold: Probability

    def __call__(self, score: float) -> float:
        return sigmoid(self.slope * logit(score) + self.bias)


class Weights(_Stored):
    """The heads by the signal that they read, and their out-of-fold figures by training set."""

    format_version: Literal[1] = 1
    preset: str
    grounding: Head
    consistency: Head
    uncertainty: Head
    history: PlainHead
    relevance: PlainHead
    scalings: list[Scaling] = []
    validation: dict[str, dict[str, float]] = {}

    @property
    def threshold(self) -> float:
        """The threshold to show where no head has judged."""
        return self.grounding.full.threshold

    def save(self, path: Path) -> None:
        """Write the weights as one line of JSON."""
        write_whole(path, f"{self.model_dump_json()}\n".encode())


def load_weights(preset: str, path: Path | None = None) -> Weights:
    """The weights in a file, or the preset's shipped ones."""
    weights = _shipped(preset) if path is None else _read(path)
    if weights.preset != preset:
        raise InputError(
            f'{path} is for the "{weights.preset}" preset, not "{preset}". Name that one.'
        )
    return weights


@cache
def _shipped(preset: str) -> Weights:
    trained = sorted(path.stem for path in SHIPPED.glob("*.json"))
    if preset not in trained:
        raise InputError(f'"{preset}" is no trained preset. Choose one of: {", ".join(trained)}.')
    return _read(SHIPPED / f"{preset}.json")


def _read(path: Path) -> Weights:
    cure = "Name a file that `halu-guard calibrate` or `train` wrote."
    try:
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read weights from {path}: {first_line(error)}. {cure}") from error
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > _FORMAT:
        raise InputError(f"{path} has format version {version}. Upgrade halu-guard to read it.")
    try:
        return Weights.model_validate(stored)
    except ValidationError as error:
        raise InputError(f"{path} holds no weights: {describe(error)} {cure}") from None
