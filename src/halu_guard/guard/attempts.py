"""The attempts of one guarded call: which is accepted, which is best, and what is checked next."""

from collections.abc import Sequence
from dataclasses import dataclass

from halu_guard.guard import meaning, sampling
from halu_guard.guard.draft import Known
from halu_guard.guard.reasoning import without_reasoning
from halu_guard.guard.result import Attempt, with_warning
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.messages import ToolCall
from halu_guard.schema.report import Notice, Report


@dataclass(frozen=True)
class Check:
    """A reply to check. Its input is validated only when it is run, where errors become reports."""

    text: str
    known: Known
    samples: Sequence[str] = ()
    is_retry: bool = False
    calls: Sequence[ToolCall] = ()

    def exchange(self) -> Exchange:
        """Raises `InputError`."""
        fields = {**self.known, "response": self.text, "samples": self.samples or None}
        exchange = Exchange.parse(fields | {"tool_calls": list(self.calls) or None})
        return exchange.as_retry() if self.is_retry else exchange


class Attempts:
    """`sent` is always the beginning that the reader has, which no attempt can change."""

    def __init__(self, *, stop_calls: bool) -> None:
        self._stop_calls = stop_calls
        self.made: list[Attempt] = []
        self.samples: list[str] = []
        self._failed: set[int] = set()

    def check_of(self, text: str, known: Known, calls: Sequence[ToolCall] = ()) -> Check:
        """For the next attempt, or for a beginning of it."""
        if not self.made:
            return Check(text, known, self._usable_samples(text), calls=calls)
        first = self.made[0].text
        # An apology that our feedback drew out must not excuse a conflict with an earlier turn.
        is_retry = not meaning.corrects_itself(first)
        return Check(text, known, self._usable_samples(first), is_retry, calls)

    def add(self, text: str, report: Report) -> None:
        """Note a reply that was checked."""
        self.made.append(Attempt(text, report))

    def add_failed(self, text: str, reason: Notice) -> None:
        """Note a retry that can never be delivered, and is therefore not checked."""
        about = self.made[0].report.model_dump(include={"threshold", "detector"})
        self._failed.add(len(self.made))
        self.add(text, Report(status="error", error=reason, passed=False, **about))

    def warn(self, warning: Notice) -> None:
        """Add to the newest report."""
        newest = self.made[-1]
        self.made[-1] = Attempt(newest.text, with_warning(newest.report, warning))

    def are_samples_copies(self) -> bool:
        """If so, they prove nothing."""
        return sampling.are_copies(self.samples, self.made[0].text)

    def stopped_calls(self, report: Report) -> list[str]:
        """The tools of the flagged calls, unless calls are only annotated."""
        return [call.name for call in report.tool_calls if call.flagged and self._stop_calls]

    def rejects(self, report: Report) -> bool:
        """Whether it is flagged, and for more than calls that are only annotated."""
        if not self._stop_calls and any(call.flagged for call in report.tool_calls):
            return any(sentence.flagged for sentence in report.sentences)
        return report.flagged

    def is_accepted(self, *, may_be_silent: bool) -> bool:
        """A retry must answer, decline or ask back. "Understood." is no better reply."""
        text, report = self.made[-1].text, self.made[-1].report
        if self.rejects(report) or len(self.made) - 1 in self._failed:
            return False
        if len(self.made) == 1 or report.status != "no_claims" or may_be_silent:
            return True
        return meaning.declines(text) or meaning.asks_back(text)

    def is_too_late(self, sent: str) -> bool:
        """No retry can mend a sentence that the reader has."""
        flagged = [sentence for sentence in self.made[-1].report.sentences if sentence.flagged]
        return bool(flagged) and flagged[-1].end <= len(sent)

    def last_rejected(self) -> int | None:
        """The place of the attempt that a retry is told of."""
        places = [place for place, one in enumerate(self.made) if self.rejects(one.report)]
        return places[-1] if places else None

    def lowest(self, sent: str) -> int:
        """The place of the least doubtful attempt that the reader can still be given.

        Words can be taken back and deeds cannot, so an attempt with a stopped call comes last.
        """

        def doubt(report: Report) -> tuple[bool, float | None, float]:
            worst = max((sentence.score for sentence in report.sentences), default=0)
            return bool(self.stopped_calls(report)), report.score, worst

        return min(
            (doubt(attempt.report), place)
            for place, attempt in enumerate(self.made)
            if attempt.report.score is not None and attempt.text.startswith(sent)
        )[1]

    def _usable_samples(self, first: str) -> list[str]:
        if sampling.are_copies(self.samples, first):
            return []
        return [said for said in map(without_reasoning, self.samples) if said.strip()]
