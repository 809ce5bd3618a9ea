"""What a guarded call returns or raises."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from halu_guard.schema.errors import HaluGuardError
from halu_guard.schema.report import Report

# Where every integration puts a report.
METADATA_KEY = "halu_guard"

Outcome = Literal["passed", "declined", "flagged", "error", "fallback"]


@dataclass(frozen=True)
class Attempt:
    """One reply of the LLM, and the report on it."""

    text: str
    report: Report


@dataclass(frozen=True)
class GuardResult:
    """The text to deliver and its report, with every attempt and sample in order."""

    text: str
    report: Report
    attempts: list[Attempt]
    outcome: Outcome
    samples: list[str] = field(default_factory=list)

    @property
    def metadata(self) -> dict[str, Any]:
        """The report as plain JSON under its key. It quotes no rejected attempt and no sample."""
        fields = self.report.model_dump(mode="json")
        for sentence in fields["sentences"]:
            sentence["evidence"] = [e for e in sentence["evidence"] if e["origin"] != "sample"]
        calls = {"attempts": len(self.attempts), "samples": len(self.samples)}
        return {METADATA_KEY: fields | calls | {"outcome": self.outcome}}


class GuardError(HaluGuardError):
    """No reply may be delivered, and the guard was told to raise."""

    def __init__(self, message: str, attempts: Sequence[Attempt] = ()) -> None:
        super().__init__(message)
        self.attempts = list(attempts)
