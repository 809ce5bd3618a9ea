"""The rules of one guarded call. They do no I/O: a driver carries out each step."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic

from halu_guard.guard import feedback, sampling
from halu_guard.guard.attempts import Attempts, Check
from halu_guard.guard.cuts import find_cuts, passed_cuts
from halu_guard.guard.draft import Delivery, Draft, Payload, Token
from halu_guard.guard.feedback import Feedback
from halu_guard.guard.policy import Action, Policy, StreamMode
from halu_guard.guard.reasoning import unopened_end, without_reasoning
from halu_guard.guard.reply import Reply, Sent
from halu_guard.guard.result import GuardResult, as_delivered, as_withheld, refusal
from halu_guard.schema.report import Notice, Report

_CALLED_A_TOOL = Notice(
    code="retry_called_tool",
    message="The LLM answered the feedback with a tool call, which was not carried out.",
)
_LOST_ITS_STRUCTURE = Notice(
    code="retry_not_structured",
    message="The LLM answered the feedback without the structure that was asked for.",
)
_EMPTY = Notice(code="retry_empty", message="The LLM answered the feedback with nothing.")
_NOT_RETRIED = Notice(
    code="not_retried",
    message="This reply could not be written again without running a tool again.",
)


@dataclass(frozen=True)
class Write:
    """Ask the LLM, pass its tokens to `Machine.hear`, and answer with the `Draft`."""

    feedback: Feedback


@dataclass(frozen=True)
class CatchUp:
    """Wait for the check of a beginning that may still be running."""


@dataclass(frozen=True)
class Sample:
    """Answer with this many further drafts for the original messages."""

    count: int


@dataclass(frozen=True)
class Release:
    """Hand these to the reader."""

    tokens: list[Token]


# A `Check` is answered with its report. The `Delivery` comes last.
Step = Write | CatchUp | Check | Sample | Release | Delivery[Any]


@dataclass(frozen=True)
class _Written(Generic[Payload]):
    """An attempt. If it only has new words for an earlier one, `original` is that one's place."""

    draft: Draft[Payload]
    reply: Reply
    original: int


class Machine(Generic[Payload]):
    """`mode` is how this call releases text, which is "hold" for one that is not streamed.

    There are two kinds of retry. One for flagged words changes words only: it keeps the calls of
    its original, and may make none. One for a stopped call takes the whole reply's place.

    If the LLM `has_tools`, no part of a retry is released before its calls are known. If the call
    `is_structured`, a program parses its answer, so no text can stand in for a stopped call.
    """

    def __init__(
        self, policy: Policy, mode: StreamMode, *, has_tools: bool, is_structured: bool
    ) -> None:
        self._policy, self._mode = policy, mode
        self._has_tools, self._is_structured = has_tools, is_structured
        self._written: list[_Written[Payload]] = []
        self._has_passed_tokens = False
        self.attempts = Attempts(stop_calls=policy.stop_calls)
        self.refused: Report | None = None
        self.sent = Sent()
        self.reply = Reply(self.sent)

    def steps(self) -> Generator[Step, Any, None]:
        """The whole call. Raises `GuardError` where the policy says so."""
        for _ in range(self._policy.max_attempts):
            self.begin()
            draft = self._finished((yield Write(self._feedback())))
            if failure := self._failure(draft):
                self.attempts.add_failed(draft.text, failure)
                continue
            yield from self._checked(draft)
            if self._mode == "pass" or self._is_accepted():
                break
            if not self.is_retrying_calls and self.attempts.is_too_late(self.sent.text):
                break
            if self._policy.max_attempts > 1 and not self._can_retry():
                self.attempts.warn(_NOT_RETRIED)
                break
        yield from self._concluded()

    @property
    def is_continuing(self) -> bool:
        """Whether the reader has a beginning, which the next draft continues."""
        return bool(self.sent.text) or (self._has_passed_tokens and self._mode != "pass")

    @property
    def is_retrying_calls(self) -> bool:
        """Whether the next draft answers a stopped call, and may therefore make calls."""
        attempts = self.attempts
        place = attempts.last_rejected()
        return place is not None and bool(attempts.stopped_calls(attempts.made[place].report))

    def begin(self) -> None:
        """The LLM starts a reply, or starts it over after an error."""
        self.reply = Reply(self.sent)

    def hear(self, token: Token) -> list[Token]:
        """Take a token of the LLM, and return those that the reader may now have."""
        self.reply = self.reply.after(token)
        if self._mode != "pass":
            return self._passed()
        if self._policy.stop_calls and self.reply.call_start is not None:
            return []
        self._has_passed_tokens = True
        return self.reply.take_all()

    def releases_early(self, reply: Reply) -> bool:
        """Whether the sentences of a reply that is still being written go out once they pass."""
        if self._mode != "sentences":
            return False
        if not self._written:
            return True
        # A model that reasoned with no opening tag will do so again, and that is no answer.
        is_reasoning = unopened_end(self._first.text) and not unopened_end(reply.written)
        return not (self._has_tools or is_reasoning)

    def pass_beginning(
        self, reply: Reply, cuts: Sequence[int], check: Check, report: Report
    ) -> None:
        """Take the report on a reply up to its last cut. It can delay text, but reject none."""
        reply.passed = [] if self._wants_samples(check, report) else passed_cuts(report, cuts)

    @property
    def _first(self) -> Draft[Payload]:
        return self._written[0].draft

    @property
    def _is_rewording(self) -> bool:
        return self._written[-1].original != len(self._written) - 1

    def _original(self, place: int = -1) -> Draft[Payload]:
        return self._written[self._written[place].original].draft

    def _feedback(self) -> Feedback:
        place = self.attempts.last_rejected()
        if place is None:
            return []
        flagged, draft = self.attempts.made[place], self._original(place)
        if self.is_retrying_calls:
            return feedback.on_calls(flagged, draft, self.sent)
        return feedback.on_words(flagged, draft, self.sent, has_tools=self._has_tools)

    def _finished(self, draft: Draft[Payload]) -> Draft[Payload]:
        if self.sent.text and draft.text != self.reply.written:
            # It was not streamed, or has been changed since.
            self.reply = self.reply.rewritten(self.sent, draft.text)
        original = len(self._written)
        if self._written:
            # A retry ran no tool and retrieved nothing, so the first draft's evidence stands. Our
            # feedback quotes what was invented, and must not become evidence for it.
            own = {key: draft.known.get(key) for key in ("logprobs", "provider_citations")}
            known = {**self._first.known, **own}
            draft = replace(draft, known=known)
            original = original if self.is_retrying_calls else self._written[-1].original
        self.reply.end()
        if not self.sent.closing_tag:
            self.sent = replace(self.sent, closing_tag=self.reply.closing_tag(len(self.sent.text)))
        self._written.append(_Written(draft, self.reply, original))
        return draft

    def _failure(self, draft: Draft[Payload]) -> Notice | None:
        if not self._is_rewording:
            is_empty = not (draft.has_calls or without_reasoning(draft.text).strip())
            return _EMPTY if is_empty and len(self._written) > 1 else None
        if draft.has_calls and not self.reply.is_partly_sent:
            return _CALLED_A_TOOL
        if self._original().is_structured and not draft.is_structured:
            return _LOST_ITS_STRUCTURE
        return None

    def _checked(self, draft: Draft[Payload]) -> Generator[Step, Any, None]:
        attempts, reply, original = self.attempts, self.reply, self._original()
        yield CatchUp()
        yield Release(self._passed())
        text = reply.text if self.sent.text else draft.text
        check = attempts.check_of(text, draft.known, original.calls)
        attempts.add(text, (yield check))
        can_sample = self._first.can_repeat and not self._first.has_calls
        if can_sample and self._wants_samples(check, attempts.made[-1].report):
            drawn = yield Sample(self._policy.samples)
            attempts.samples = ["" if one.has_calls else one.text for one in drawn]
            if attempts.are_samples_copies():
                attempts.warn(sampling.IDENTICAL)
            else:
                attempts.made.pop()
                attempts.add(text, (yield attempts.check_of(text, draft.known)))
        report = attempts.made[-1].report
        if self._blocks_calls(original, report):
            self._stop_passing(text)
        elif self._mode == "sentences" and attempts.rejects(report) and text == reply.text:
            # What stands before a flagged sentence goes out, however fast the LLM was.
            if not (original.has_calls and self._is_rewording):
                reply.passed = passed_cuts(report, find_cuts(text))
            yield Release(self._passed())

    def _blocks_calls(self, draft: Draft[Payload], report: Report) -> bool:
        """Whether its calls are flagged or unchecked, so that only "annotate" lets them run."""
        is_unchecked = self._policy.stop_calls and draft.has_calls and report.error is not None
        return is_unchecked or bool(self.attempts.stopped_calls(report))

    def _stop_passing(self, text: str) -> None:
        """The reader has the words before a stopped call. What follows them is held."""
        if self._mode == "pass":
            self._mode, sent = "hold", self.reply.sent_so_far()
            self.sent = sent if text.startswith(sent.text) else Sent()

    def _can_retry(self) -> bool:
        draft = self._original()
        # A structured answer and its calls are one message, so neither can be replaced alone.
        is_whole = draft.is_structured and draft.has_calls
        return draft.can_repeat and (self.is_retrying_calls or not is_whole)

    def _wants_samples(self, check: Check, report: Report) -> bool:
        """Samples are drawn once in a call at most."""
        if not self._policy.samples or self.attempts.samples or report.error:
            return False
        return sampling.is_in_doubt(check.exchange(), report)

    def _is_accepted(self) -> bool:
        # In a stopped call's place, words need claim nothing: "Please give me your number."
        replaces_call = self._first.has_calls and bool(self._written[-1].draft.text.strip())
        return self.attempts.is_accepted(may_be_silent=self._original().has_calls or replaces_call)

    def _passed(self) -> list[Token]:
        cuts, limit = self.reply.passed, self.reply.call_start
        if limit is not None:
            cuts = [cut for cut in cuts if cut <= limit]
        if not cuts or cuts[-1] <= max(len(self.sent.text), self.reply.answer_start):
            return []
        self.sent = self.reply.sent_up_to(cuts)
        return self.reply.take(cuts[-1])

    def _concluded(self) -> Generator[Step, Any, None]:
        sent = self.sent.text
        place = len(self._written) - 1 if self._is_accepted() else self.attempts.lowest(sent)
        result, chosen = self._result(place), self._written[place]
        kept = self._written[chosen.original] if result.tool_calls else chosen
        reply = kept.reply
        reply.take(len(sent))  # A later attempt may have released the same words.
        if result.tool_calls and (kept is not chosen or result.withheld):
            yield Release(reply.take_all_reworded(result.text[len(sent) :]))
        elif result.withheld:
            yield Release([Token(result.text[len(sent) :])])
        else:
            yield Release([one for one in reply.take_all() if result.tool_calls or not one.is_call])
        yield Delivery(kept.draft, result.text, result)

    def _result(self, place: int) -> GuardResult:
        attempts, draft, sent = self.attempts, self._original(place), self.sent.text
        result = as_delivered(attempts.made[place], attempts.made, attempts.samples)
        action = self._action(draft, result.report)
        is_blocked = action != "annotate" and self._blocks_calls(draft, result.report)
        others = [one for at, one in enumerate(attempts.made) if at != place or is_blocked]
        stopped = [name for one in others for name in attempts.stopped_calls(one.report)]
        result = replace(result, stopped=stopped)
        if draft.has_calls and not is_blocked:
            result = replace(result, tool_calls=list(draft.calls), reply=draft.payload)
        if action == "annotate" or (result.tool_calls and not result.text.strip()):
            return result
        if result.tool_calls and not draft.is_structured:
            # The call is not at fault, and the agent's answer is still to come.
            return as_withheld(result, sent, self.sent.closed)
        if action == "raise" or draft.is_structured or (is_blocked and self._is_structured):
            self.refused = result.report
            raise refusal(result)
        parts = filter(None, (self.sent.closed, self._policy.fallback))
        return replace(as_withheld(result, sent, "\n\n".join(parts)), outcome="fallback")

    def _action(self, draft: Draft[Payload], report: Report) -> Action:
        if not (report.error or self.attempts.rejects(report)):
            return "annotate"
        action = self._policy.on_error if report.error else self._policy.on_flagged
        if self._mode == "pass" and not draft.is_structured:
            # The reader has it all, so nothing can be taken back.
            return "raise" if action == "raise" and not draft.has_calls else "annotate"
        return action
