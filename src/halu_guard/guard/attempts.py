"""The replies of one guarded call: each is checked, and one is chosen to be delivered."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from halu_guard.detector import Detector
from halu_guard.guard import sampling
from halu_guard.guard.result import Attempt, GuardError, GuardResult, Outcome
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import Notice, Report
from halu_guard.text.cues import CORRECTION
from halu_guard.text.speech_acts import declines

Action = Literal["annotate", "fallback", "raise"]
StreamMode = Literal["hold", "pass", "sentences"]
# The keys of an exchange other than its reply.
Known = Mapping[str, Any]

_log = logging.getLogger("halu_guard")


@dataclass(frozen=True)
class Policy:
    """A guard's settings. It keeps nothing of a call."""

    detector: Detector
    max_attempts: int = 1
    on_flagged: Action = "annotate"
    on_error: Action = "annotate"
    fallback: str = ""
    stream: StreamMode = "hold"
    samples: int = 0

    def for_structure(self) -> "Policy":
        """For a reply that no text can replace, and that cannot be released in parts."""
        stream = "hold" if self.stream == "sentences" else self.stream
        return replace(self._without_fallback("raise"), stream=stream)

    def passing_through(self) -> "Policy":
        """For a reply that the reader has already seen."""
        return replace(self._without_fallback("annotate"), max_attempts=1)

    def judge(self, text: str, known: Known) -> GuardResult:
        """The result for a reply that cannot be written again or taken back."""
        attempts = Attempts(self.passing_through())
        attempts.add(text, known)
        return attempts.result(0)

    def _without_fallback(self, action: Action) -> "Policy":
        on_flagged, on_error = (
            action if one == "fallback" else one for one in (self.on_flagged, self.on_error)
        )
        return replace(self, on_flagged=on_flagged, on_error=on_error)


class Attempts:
    """`shown` is always the beginning that the reader has, which no attempt can change."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.made: list[Attempt] = []
        self._samples: list[str] = []

    def add(self, text: str, known: Known) -> None:
        """Check a finished reply."""
        report = self.check(text, known)
        if report.error:
            # Another library's message may quote the reply, so it stays in the report.
            code, message = report.error.code, report.error.message
            _log.warning("A reply was not checked: %s", code if code == "check_failed" else message)
        self.made.append(Attempt(text, report))

    def add_samples(self, samples: list[str], known: Known) -> None:
        """Check the newest reply again. The samples also serve every later one."""
        first, newest = self.made[0], self.made[-1]
        self._samples = samples
        if sampling.are_copies(samples, first.text):
            self.made[-1] = Attempt(newest.text, _warned(newest.report, sampling.IDENTICAL))
        else:
            self.add(self.made.pop().text, known)

    def exchange(self, text: str, known: Known) -> Exchange:
        """What to check for the next attempt, or for a beginning of it."""
        first = self.made[:1]
        is_prompted = any(not CORRECTION.search(attempt.text) for attempt in first)
        are_copies = any(sampling.are_copies(self._samples, attempt.text) for attempt in first)
        samples = [] if are_copies else [sample for sample in self._samples if sample.strip()]
        fields = {**known, "response": text, "samples": samples or None}
        exchange = Exchange.parse(fields)
        return exchange.as_retry() if is_prompted else exchange

    def check(self, text: str, known: Known) -> Report:
        """The report on the next attempt, or on a beginning of it."""
        try:
            (report,) = self.policy.detector.check_many([self.exchange(text, known)])
        except Exception as error:  # The policy decides what a failure means for the reply.
            return self.policy.detector.error_report(error)
        return report

    def wants_samples(self, report: Report, known: Known) -> bool:
        """Samples are drawn once in a call at most."""
        if not self.policy.samples or self._samples or report.error:
            return False
        return sampling.is_in_doubt(self.exchange("", known), report)

    def is_accepted(self) -> bool:
        """A retry must answer, decline or ask back. "Understood." is no better reply."""
        text, report = self.made[-1].text, self.made[-1].report
        is_silent = len(self.made) > 1 and report.status == "no_claims"
        is_silent = is_silent and not (declines(text) or text.rstrip().endswith("?"))
        return not (report.flagged or is_silent)

    def wants_retry(self, shown: str) -> bool:
        """No retry can mend a sentence that the reader has."""
        flagged = [sentence for sentence in self.made[-1].report.sentences if sentence.flagged]
        is_too_late = bool(flagged) and flagged[-1].end <= len(shown)
        return not (self.is_accepted() or is_too_late)

    def best(self, shown: str) -> int:
        """The place of the accepted attempt, or else of the one with the lowest score."""
        if self.is_accepted():
            return len(self.made) - 1
        return min(
            (attempt.report.score, place)
            for place, attempt in enumerate(self.made)
            if attempt.report.score is not None and attempt.text.startswith(shown)
        )[1]

    def result(self, place: int, shown: str = "") -> GuardResult:
        """Apply the policy to the attempt at `place`."""
        policy, text, report = self.policy, self.made[place].text, self.made[place].report
        outcome: Outcome = "error" if report.error else "flagged" if report.flagged else "passed"
        action = {"error": policy.on_error, "flagged": policy.on_flagged}.get(outcome)
        if action == "raise":
            raise GuardError(_refusal(report, len(self.made)), self.made)
        if action == "fallback":
            note = Notice(code="withheld", message="The fallback text replaces this reply.")
            # Its other sentences would carry the withheld reply into chat memory.
            kept = [sentence for sentence in report.sentences if sentence.end <= len(shown)]
            report = _warned(report, note).model_copy(update={"sentences": kept})
            text, outcome = "\n\n".join(filter(None, (shown, policy.fallback))), "fallback"
        elif report.status == "no_claims" and declines(text):
            note = Notice(code="declined", message="The LLM declined to answer.")
            report, outcome = _warned(report, note), "declined"
        return GuardResult(text, report, self.made, outcome, self._samples)


def _warned(report: Report, warning: Notice) -> Report:
    return report.model_copy(update={"warnings": [*report.warnings, warning]})


def _refusal(report: Report, count: int) -> str:
    cure = "This error's `attempts` holds each reply with its report."
    if report.error:
        return f"The reply was withheld, since it was not checked: {report.error.message} {cure}"
    return f"The reply is flagged as {report.kind} after {count} attempt(s). {cure}"
