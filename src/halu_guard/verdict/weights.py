"""The trained verdict as it is stored: JSON, format version 2."""

import json
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from halu_guard.papers.formulas.projections import logit, sigmoid
from halu_guard.schema.errors import InputError, describe, first_line
from halu_guard.schema.files import write_whole
from halu_guard.schema.report import Probability
from halu_guard.signals.heads import (
    Head,
    JudgedHead,
    LogprobsHead,
    MultilingualHead,
    PlainHead,
    Stored,
)

SHIPPED = Path(__file__).with_name("presets")
_FORMAT = 2


class Scaling(Stored):
    """A user's calibration of the replies that `head` judges with the models in `trained_with`."""

    head: str
    trained_with: dict[str, str]
    slope: float = Field(gt=0)
    bias: float
    threshold: Probability

    def __call__(self, score: float) -> float:
        return sigmoid(self.slope * logit(score) + self.bias)


class Weights(Stored):
    """The heads by the signal that they read, and their out-of-fold figures by training set."""

    format_version: Literal[2] = 2
    preset: str
    grounding: Head
    multilingual: MultilingualHead
    consistency: Head
    uncertainty: Head
    history: PlainHead
    conflict: JudgedHead
    relevance: PlainHead
    contradiction: PlainHead
    reliance: PlainHead
    logprobs: LogprobsHead
    request: PlainHead
    scalings: list[Scaling] = Field(default_factory=list)
    validation: dict[str, dict[str, float]] = Field(default_factory=dict)
    # The heads of an older file that the shipped ones stand in for.
    outdated: tuple[str, ...] = ()

    @property
    def heads(self) -> dict[str, Stored]:
        """Each head by its name."""
        return {name: one for name, one in self if isinstance(one, Stored)}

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
        stored = _from_version_1(stored) if version == 1 else stored
        return Weights.model_validate(_with_later_heads(stored) if version else stored)
    except ValidationError as error:
        raise InputError(f"{path} holds no weights: {describe(error)} {cure}") from None


def _with_later_heads(stored: dict[str, Any]) -> dict[str, Any]:
    """An older file lacks some heads, and the relevance head of the oldest leaned on rules.

    Nobody fits these to their own rows, so the shipped ones lose nothing.
    """
    later = ("conflict", "contradiction", "reliance", "logprobs", "request", "multilingual")
    missing = [name for name in later if name not in stored]
    missing += ["relevance"] if "conflict" in missing else []
    return stored | {name: _shipped(str(stored.get("preset"))).heads[name] for name in missing}


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Its head for sources read features that no longer exist. All else holds as it is."""

    def kept(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        gone = ("appeal", "contradiction", "plain_contradiction")
        return {
            k: kept(v) if k in ("full", "portable") else v for k, v in part.items() if k not in gone
        }

    scalings = stored.get("scalings", [])
    if isinstance(scalings, list):
        scalings = [
            s for s in scalings if not (isinstance(s, dict) and s.get("head") == "grounding")
        ]
    return {name: kept(part) for name, part in stored.items()} | {
        "format_version": _FORMAT,
        "grounding": _shipped(str(stored.get("preset"))).grounding,
        "scalings": scalings,
        "outdated": ["grounding"],
    }
