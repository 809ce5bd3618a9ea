"""What comparing a claim with the sources yields, whichever part of the claim is compared."""

from dataclasses import dataclass, field
from typing import Protocol

from halu_guard.schema.report import Span
from halu_guard.text.sentences import Range


class Stated(Protocol):
    """A claim, as far as a comparison reads it."""

    @property
    def start(self) -> int: ...
    @property
    def text(self) -> str: ...
    @property
    def statement(self) -> str: ...
    @property
    def question(self) -> str | None: ...


@dataclass(frozen=True)
class Comparison:
    """Features for the verdict, and the words at fault as ranges in the claim's text."""

    features: dict[str, float]
    absent: list[Range] = field(default_factory=list)
    clashing: list[Range] = field(default_factory=list)

    def __or__(self, other: "Comparison") -> "Comparison":
        return Comparison(
            self.features | other.features,
            self.absent + other.absent,
            self.clashing + other.clashing,
        )


def in_reply(claim: Stated, ranges: list[Range]) -> list[Span]:
    """Ranges in a claim's text as spans of the reply, with those that touch joined."""
    merged: list[Range] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            start, previous_end = merged.pop()
            end = max(end, previous_end)
        merged.append((start, end))
    return [Span(start=claim.start + start, end=claim.start + end) for start, end in merged]
