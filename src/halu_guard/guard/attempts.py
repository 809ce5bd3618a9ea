"""One guarded call: write, check, write again, and settle on what to deliver."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

from tenacity import AsyncRetrying, Retrying, retry_if_result, stop_after_attempt

from halu_guard.detector import Detector
from halu_guard.exchange import Exchange, Retry
from halu_guard.guard.feedback import feedback
from halu_guard.guard.result import Attempt, GuardError, GuardResult, Outcome
from halu_guard.report import Notice, Report
from halu_guard.text.cues import CORRECTION
from halu_guard.text.speech_acts import declines

Action = Literal["annotate", "fallback", "raise"]
Payload = TypeVar("Payload")
# The messages to put after the original ones: none at first, then a draft and our feedback on it.
Feedback = list[dict[str, str]]

_log = logging.getLogger("halu_guard")


@dataclass(frozen=True)
class Draft(Generic[Payload]):
    """A reply as its framework gave it, and the other keys of its exchange.

    A `text` of None is a tool call, which is delivered without a verdict.
    """

    payload: Payload
    text: str | None
    known: Mapping[str, Any]


@dataclass(frozen=True)
class Policy:
    """A guard's settings. It keeps nothing of a call."""

    detector: Detector
    max_attempts: int = 1
    on_flagged: Action = "annotate"
    on_error: Action = "annotate"
    fallback: str = ""
    holds: bool = True

    def without_fallback(self, action: Action) -> "Policy":
        """For a reply that no text can replace."""
        on_flagged, on_error = (
            action if one == "fallback" else one for one in (self.on_flagged, self.on_error)
        )
        return replace(self, on_flagged=on_flagged, on_error=on_error)

    def passing_through(self) -> "Policy":
        """For a reply that the reader has already seen."""
        return replace(self.without_fallback("annotate"), max_attempts=1)

    def settle(
        self, write: Callable[[Feedback], Draft[Payload]]
    ) -> tuple[Payload, GuardResult | None]:
        """The chosen draft's payload, and the result unless that is a tool call."""
        run: _Run[Payload] = _Run(self)
        Retrying(**self._until_accepted())(lambda: run.rejects(write(run.feedback)))
        return run.conclude()

    async def asettle(
        self, write: Callable[[Feedback], Awaitable[Draft[Payload]]]
    ) -> tuple[Payload, GuardResult | None]:
        """`settle` for a coroutine. The checks run in a worker thread."""
        run: _Run[Payload] = _Run(self)

        async def attempt() -> bool:
            return await asyncio.to_thread(run.rejects, await write(run.feedback))

        await AsyncRetrying(**self._until_accepted())(attempt)
        return run.conclude()

    def judge(self, text: str, known: Mapping[str, Any]) -> GuardResult:
        """The result for a reply that cannot be written again or taken back."""
        _, result = self.passing_through().settle(lambda _: Draft(None, text, known))
        assert result is not None
        return result

    def _until_accepted(self) -> dict[str, Any]:
        # Only a result is retried, so an error of the LLM passes through as it is.
        return {
            "retry": retry_if_result(bool),
            "stop": stop_after_attempt(self.max_attempts),
            "retry_error_callback": lambda _: None,
        }


class _Run(Generic[Payload]):
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._drafts: list[Draft[Payload]] = []
        self._attempts: list[Attempt] = []
        self._is_accepted = False
        self.feedback: Feedback = []

    def rejects(self, draft: Draft[Payload]) -> bool:
        self._drafts.append(draft)
        if draft.text is None:
            return False
        report = self._check(draft.text, draft.known)
        self._attempts.append(Attempt(draft.text, report))
        if report.flagged:
            self.feedback = [
                {"role": "assistant", "content": draft.text},
                {"role": "user", "content": feedback(report)},
            ]
        # A retry must answer, decline or ask back. "Understood." is no better reply.
        is_silent = len(self._attempts) > 1 and report.status == "no_claims"
        is_silent = is_silent and not (declines(draft.text) or draft.text.rstrip().endswith("?"))
        self._is_accepted = not (report.flagged or is_silent)
        return not self._is_accepted

    def _check(self, text: str, known: Mapping[str, Any]) -> Report:
        detector, first = self._policy.detector, self._attempts[:1]
        is_prompted = any(not CORRECTION.search(attempt.text) for attempt in first)
        try:
            exchange = (Retry if is_prompted else Exchange).parse({**known, "response": text})
            (report,) = detector.check_many([exchange])
        except Exception as error:  # The policy decides what a failure means for the reply.
            report = detector.error_report(error)
        if report.error:
            # Another library's message may quote the reply, so it stays in the report.
            code, message = report.error.code, report.error.message
            _log.warning("A reply was not checked: %s", code if code == "check_failed" else message)
        return report

    def conclude(self) -> tuple[Payload, GuardResult | None]:
        if self._drafts[-1].text is None:
            return self._drafts[-1].payload, None
        place = len(self._attempts) - 1
        if not self._is_accepted:
            scores = [attempt.report.score for attempt in self._attempts]
            place = scores.index(min(score for score in scores if score is not None))
        return self._drafts[place].payload, self._result(self._attempts[place])

    def _result(self, chosen: Attempt) -> GuardResult:
        policy, text, report = self._policy, chosen.text, chosen.report
        outcome: Outcome = "error" if report.error else "flagged" if report.flagged else "passed"
        action = {"error": policy.on_error, "flagged": policy.on_flagged}.get(outcome)
        if action == "raise":
            raise GuardError(_refusal(report, len(self._attempts)), self._attempts)
        if action == "fallback":
            note = Notice(code="withheld", message="The fallback text replaces this reply.")
            # Its sentences would carry the withheld reply into chat memory.
            changes = {"sentences": [], "warnings": [*report.warnings, note]}
            text, report, outcome = policy.fallback, report.model_copy(update=changes), "fallback"
        elif report.status == "no_claims" and declines(text):
            note = Notice(code="declined", message="The LLM declined to answer.")
            report = report.model_copy(update={"warnings": [*report.warnings, note]})
            outcome = "declined"
        return GuardResult(text, report, self._attempts, outcome)


def _refusal(report: Report, count: int) -> str:
    cure = "This error's `attempts` holds each reply with its report."
    if report.error:
        return f"The reply was withheld, since it was not checked: {report.error.message} {cure}"
    return f"The reply is flagged as {report.kind} after {count} attempt(s). {cure}"
