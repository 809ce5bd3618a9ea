"""What a guarded call returns or raises."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from halu_guard.guard import meaning
from halu_guard.schema.errors import HaluGuardError
from halu_guard.schema.messages import ToolCall
from halu_guard.schema.report import Argument, Call, Notice, Report

# Where every integration puts a report.
METADATA_KEY = "halu_guard"

Outcome = Literal["passed", "declined", "flagged", "error", "fallback"]

_DECLINED = Notice(code="declined", message="The LLM declined to answer.")
_WITHHELD = Notice(code="withheld", message="This reply was not delivered.")


@dataclass(frozen=True)
class Attempt:
    """One reply of the LLM, and the report on it."""

    text: str
    report: Report


@dataclass(frozen=True)
class GuardResult:
    """The text to deliver and its report, with every attempt and sample in order.

    If `withheld`, the report is about words or calls of the LLM that are left out.

    Only `tool_calls` may run, and `reply` is the LLM's own object that holds them. `stopped` names
    the tool of each flagged call that was kept from running.
    """

    text: str
    report: Report
    attempts: list[Attempt]
    outcome: Outcome
    samples: list[str] = field(default_factory=list)
    withheld: bool = False
    tool_calls: list[ToolCall] = field(default_factory=list)
    reply: Any = None
    stopped: list[str] = field(default_factory=list)

    @property
    def metadata(self) -> dict[str, Any]:
        """The report as plain JSON under its key. It quotes no rejected attempt and no sample."""
        fields = self.report.model_dump(mode="json")
        for sentence in fields["sentences"]:
            sentence["evidence"] = [e for e in sentence["evidence"] if e["origin"] != "sample"]
        paid_for = {"attempts": len(self.attempts), "samples": len(self.samples)}
        done = {"outcome": self.outcome, "withheld": self.withheld, "stopped": list(self.stopped)}
        return {METADATA_KEY: fields | paid_for | done}


class GuardError(HaluGuardError):
    """No reply may be delivered, and the guard was told to raise."""

    def __init__(self, message: str, attempts: Sequence[Attempt] = ()) -> None:
        super().__init__(message)
        self.attempts = list(attempts)


def as_delivered(chosen: Attempt, attempts: list[Attempt], samples: list[str]) -> GuardResult:
    """The result of delivering an attempt as it is."""
    report = chosen.report
    outcome: Outcome = "error" if report.error else "flagged" if report.flagged else "passed"
    if report.status == "no_claims" and meaning.declines(chosen.text):
        report, outcome = with_warning(report, _DECLINED), "declined"
    return GuardResult(chosen.text, report, attempts, outcome, samples)


def as_withheld(result: GuardResult, sent: str, text: str) -> GuardResult:
    """Deliver `text` instead. A quote of more than was `sent` would carry the reply into memory."""
    kept = []
    for sentence in result.report.sentences:
        if sentence.end <= len(sent):
            seen = [e for e in sentence.evidence if e.origin != "response" or e.end <= len(sent)]
            kept.append(sentence.model_copy(update={"evidence": seen}))
    changes: dict[str, Any] = {"sentences": kept}
    if not result.tool_calls:
        changes["tool_calls"] = list(map(_without_values, result.report.tool_calls))
    report = with_warning(result.report, _WITHHELD).model_copy(update=changes)
    return replace(result, text=text, report=report, withheld=True)


def _without_values(call: Call) -> Call:
    paths = [Argument(path=one.path, flagged=True) for one in call.arguments if one.flagged]
    return call.model_copy(update={"reason": None, "arguments": paths})


def refusal(result: GuardResult) -> GuardError:
    """The error that takes the place of a result."""
    report, count = result.report, len(result.attempts)
    cause = f"The reply is flagged as {report.kind} after {count} attempt(s)."
    if report.error:
        cause = f"The reply was withheld, since it was not checked: {report.error.message}"
    elif result.stopped:
        cause += f" These calls did not run: {', '.join(map(repr, sorted({*result.stopped})))}."
    cure = "This error's `attempts` holds each reply with its report."
    return GuardError(f"{cause} {cure}", result.attempts)


def with_warning(report: Report, warning: Notice) -> Report:
    """A copy."""
    return report.model_copy(update={"warnings": [*report.warnings, warning]})
