"""Report on a reply that the guard can neither change nor ask for again."""

from collections.abc import Sequence
from functools import partial

from halu_guard.guard.attempts import Check
from halu_guard.guard.checking import FinalCheck, prepare
from halu_guard.guard.draft import Known, Token
from halu_guard.guard.lookahead import Lookahead
from halu_guard.guard.reply import Reply, Sent
from halu_guard.guard.result import Attempt, GuardResult, as_delivered
from halu_guard.schema.messages import ToolCall
from halu_guard.schema.protocol import AnyDetector
from halu_guard.schema.report import Notice


class Watch:
    """Watches one reply. `expect` and `hear` are optional: they only shorten the last wait."""

    def __init__(self, detector: AnyDetector) -> None:
        self._detector = detector
        self._lookahead = Lookahead()
        self._known: Known = {}
        self._reply = Reply(Sent())

    def expect(self, known: Known) -> None:
        """Prepare what the reply will be checked against."""
        self._known = known
        self._lookahead.submit(partial(prepare, Check("", known), self._detector))

    def hear(self, text: str) -> None:
        """Take the next piece of the reply."""
        self._reply = self._reply.after(Token(text))
        if self._reply.may_have_new_cut():
            self._lookahead.submit(self._prepare_beginning)

    def result(self, text: str, known: Known, calls: Sequence[ToolCall] = ()) -> GuardResult:
        """Check the whole reply. A failure gives an `error` report, and is never raised."""
        final = FinalCheck(self._detector, self._lookahead)
        final.catch_up()
        attempt = Attempt(text, final.report_on(Check(text, known, calls=calls)))
        return as_delivered(attempt, [attempt], [])

    def pending(self, advice: str) -> GuardResult:
        """To attach until there is a result, so that the reply does not look as if it passed."""
        notice = Notice(code="pending", message=f"The answer is not checked yet. {advice}")
        return GuardResult("", self._detector.error_report(notice), [], "error")

    def _prepare_beginning(self) -> None:
        if beginning := self._reply.next_beginning():
            prepare(Check(beginning[0], self._known), self._detector)
