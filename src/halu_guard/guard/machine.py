"""The rules of one guarded call. They do no I/O: a driver carries out each step."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic

from halu_guard.guard import sampling
from halu_guard.guard.attempts import Attempts, Check
from halu_guard.guard.cuts import find_cuts, passed_cuts
from halu_guard.guard.draft import Delivery, Draft, Payload, Token
from halu_guard.guard.feedback import Feedback, feedback
from halu_guard.guard.policy import Action, Policy, StreamMode
from halu_guard.guard.reasoning import unopened_end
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


class Machine(Generic[Payload]):
    """`mode` is how this call releases text, which is "hold" for one that is not streamed.

    If the LLM `has_tools`, no part of a retry is released before it is known to call none.
    """

    def __init__(self, policy: Policy, mode: StreamMode, *, has_tools: bool) -> None:
        self._policy, self._mode, self._has_tools = policy, mode, has_tools
        self._drafts: list[tuple[Draft[Payload], Reply]] = []
        self.attempts = Attempts()
        self.sent = Sent()
        self.reply = Reply(self.sent)

    def steps(self) -> Generator[Step, Any, None]:
        """The whole call. Raises `GuardError` where the policy says so."""
        allowed = 1 if self._mode == "pass" else self._policy.max_attempts
        for _ in range(allowed):
            self.begin()
            draft = self._finished((yield Write(self._feedback())))
            if self._first.is_bare_call:
                yield Release(self.reply.take_all())
                yield Delivery(draft, draft.text, None)
                return
            if failure := self._failure(draft):
                self.attempts.add_failed(draft.text, failure)
                continue
            yield from self._checked(draft)
            if self._is_accepted() or self.attempts.is_too_late(self.sent.text):
                break
            if allowed > 1 and not self._first.can_repeat:
                self.attempts.warn(_NOT_RETRIED)
                break
        yield from self._concluded()

    def begin(self) -> None:
        """The LLM starts a reply, or starts it over after an error."""
        self.reply = Reply(self.sent)

    def hear(self, token: Token) -> list[Token]:
        """Take a token of the LLM, and return those that the reader may now have."""
        self.reply = self.reply.after(token)
        return self.reply.take_all() if self._mode == "pass" else self._passed()

    def releases_early(self, reply: Reply) -> bool:
        """Whether the sentences of a reply that is still being written go out once they pass."""
        if self._mode != "sentences":
            return False
        if not self._drafts:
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
        return self._drafts[0][0]

    def _feedback(self) -> Feedback:
        flagged = self.attempts.last_flagged()
        if flagged is None:
            return []
        return feedback(flagged, self.sent, self._first, has_tools=self._has_tools)

    def _finished(self, draft: Draft[Payload]) -> Draft[Payload]:
        if self.sent.text and draft.text != self.reply.written:
            # It was not streamed, or has been changed since.
            self.reply = self.reply.rewritten(self.sent, draft.text)
        if self._drafts:
            # A retry ran no tool and retrieved nothing, so the first draft's evidence stands.
            own = {key: draft.known.get(key) for key in ("logprobs", "provider_citations")}
            known = {**self._first.known, **own}
            draft = replace(draft, known=known)
        self.reply.end()
        if not self.sent.closing_tag:
            self.sent = replace(self.sent, closing_tag=self.reply.closing_tag(len(self.sent.text)))
        self._drafts.append((draft, self.reply))
        return draft

    def _failure(self, draft: Draft[Payload]) -> Notice | None:
        if len(self._drafts) == 1:
            return None
        if draft.has_calls and not self.reply.is_partly_sent:
            return _CALLED_A_TOOL
        if self._first.is_structured and not draft.is_structured:
            return _LOST_ITS_STRUCTURE
        return None

    def _checked(self, draft: Draft[Payload]) -> Generator[Step, Any, None]:
        attempts, reply = self.attempts, self.reply
        yield CatchUp()
        yield Release(self._passed())
        text = reply.text if self.sent.text else draft.text
        check = attempts.check_of(text, draft.known)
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
        is_rewording = self._first.has_calls and len(self._drafts) > 1
        if self._mode == "sentences" and report.flagged and text == reply.text and not is_rewording:
            # What stands before a flagged sentence goes out, however fast the LLM was.
            reply.passed = passed_cuts(report, find_cuts(text))
            yield Release(self._passed())

    def _wants_samples(self, check: Check, report: Report) -> bool:
        """Samples are drawn once in a call at most."""
        if not self._policy.samples or self.attempts.samples or report.error:
            return False
        return sampling.is_in_doubt(check.exchange(), report)

    def _is_accepted(self) -> bool:
        return self.attempts.is_accepted(may_be_silent=self._first.has_calls)

    def _passed(self) -> list[Token]:
        cuts = self.reply.passed
        if not cuts or cuts[-1] <= max(len(self.sent.text), self.reply.answer_start):
            return []
        self.sent = self.reply.sent_up_to(cuts)
        return self.reply.take(cuts[-1])

    def _concluded(self) -> Generator[Step, Any, None]:
        sent = self.sent.text
        place = len(self._drafts) - 1 if self._is_accepted() else self.attempts.lowest(sent)
        result = self._result(place)
        draft, reply = self._drafts[0 if self._first.has_calls else place]
        reply.take(len(sent))  # A later attempt may have released the same words.
        if draft.has_calls and (place or result.withheld):
            yield Release(reply.take_all_reworded(result.text[len(sent) :]))
        elif result.withheld:
            yield Release([Token(result.text[len(sent) :])])
        else:
            yield Release(reply.take_all())
        yield Delivery(draft, result.text, result)

    def _result(self, place: int) -> GuardResult:
        attempts = self.attempts
        result = as_delivered(attempts.made[place], attempts.made, attempts.samples)
        action, sent = self._action(result.report), self.sent.text
        if action == "annotate":
            return result
        if self._first.has_calls and not self._first.is_structured:
            # The call is not at fault, and the agent's answer is still to come.
            return as_withheld(result, sent, self.sent.closed)
        if action == "raise" or self._first.is_structured:
            raise refusal(result)
        parts = filter(None, (self.sent.closed, self._policy.fallback))
        return replace(as_withheld(result, sent, "\n\n".join(parts)), outcome="fallback")

    def _action(self, report: Report) -> Action:
        if report.passed:
            return "annotate"
        action = self._policy.on_error if report.error else self._policy.on_flagged
        if self._mode == "pass" and not self._first.is_structured:
            # The reader has it all, so nothing can be taken back.
            return "raise" if action == "raise" and not self._first.has_calls else "annotate"
        return action
