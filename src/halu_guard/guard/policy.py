"""A guard's settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from halu_guard.detector import Detector
from halu_guard.schema.errors import InputError, name_of
from halu_guard.schema.protocol import AnyDetector

Action = Literal["annotate", "fallback", "raise"]
StreamMode = Literal["hold", "pass", "sentences"]

WITHHELD_TEXT = "This result was withheld by a fact check."


@dataclass(frozen=True)
class Policy:
    """`Guard` explains each field. A policy keeps nothing of a call, and no call changes it."""

    detector: AnyDetector
    max_attempts: int
    on_flagged: Action
    on_error: Action
    fallback: str | None
    stream: StreamMode
    samples: int
    stop_calls: bool
    timeout: float | None = None

    def __post_init__(self) -> None:
        _require_count("max_attempts", self.max_attempts, 1)
        _require_count("samples", self.samples, 0)
        _require_one_of("on_flagged", self.on_flagged, get_args(Action))
        _require_one_of("on_error", self.on_error, get_args(Action))
        _require_one_of("stream", self.stream, get_args(StreamMode))
        if not isinstance(self.stop_calls, bool):
            raise InputError(f'"stop_calls" must be True or False, got {self.stop_calls!r}.')
        if self.timeout is not None:
            _require_seconds("timeout", self.timeout)
        if ("fallback" in (self.on_flagged, self.on_error)) != isinstance(self.fallback, str):
            raise InputError(
                'A "fallback" text goes with on_flagged="fallback" or on_error="fallback". '
                "Give both or neither."
            )

    def mode_for(self, *, is_structured: bool) -> StreamMode:
        """How a stream releases a reply. No part of a structure can go out alone."""
        return "hold" if is_structured and self.stream == "sentences" else self.stream

    def never_raising(self) -> "Policy":
        """For where an error could make the framework run a tool again: a text stands in."""
        if "raise" not in (self.on_flagged, self.on_error):
            return self
        on_flagged, on_error = (
            "fallback" if one == "raise" else one for one in (self.on_flagged, self.on_error)
        )
        fallback = WITHHELD_TEXT if self.fallback is None else self.fallback
        return replace(self, on_flagged=on_flagged, on_error=on_error, fallback=fallback)


def detector_or_default(detector: AnyDetector | None) -> AnyDetector:
    """The detector that an argument names."""
    if isinstance(detector, type) or not (detector is None or isinstance(detector, AnyDetector)):
        raise InputError(
            f'"detector" must be a Detector or a RemoteDetector, got {name_of(detector)}.'
        )
    return detector or Detector()


def _require_count(name: str, value: object, least: int) -> None:
    if type(value) is not int or value < least:
        raise InputError(f'"{name}" must be a whole number from {least}, got {value!r}.')


def _require_seconds(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
        raise InputError(
            f'"{name}" must be a number of seconds above 0, or None for no limit. Got {value!r}.'
        )


def _require_one_of(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f'"{name}" must be one of: {", ".join(choices)}. Got {value!r}.')
