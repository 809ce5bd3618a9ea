"""One guarded call: write, check, write again, and release what may be delivered."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import aclosing, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from tenacity import Retrying, retry_if_result, stop_after_attempt

from halu_guard.guard.attempts import Attempts, Known, Policy
from halu_guard.guard.cuts import find_cuts, may_have_new_cut, passed_cuts
from halu_guard.guard.feedback import Feedback, feedback
from halu_guard.guard.lookahead import Lookahead
from halu_guard.guard.reply import Reply, Shown, Token
from halu_guard.guard.result import GuardResult

Payload = TypeVar("Payload")


@dataclass(frozen=True)
class Draft(Generic[Payload]):
    """A reply as its framework gave it, and the other keys of its exchange.

    A `text` of None is a tool call, which is delivered without a verdict.
    """

    payload: Payload
    text: str | None
    known: Known


# One attempt: its tokens as they come, and last the whole.
Writing = Generator[Token | Draft[Payload], None, None]
AsyncWriting = AsyncGenerator[Token | Draft[Payload], None]
# One more reply to the original messages, which no reader and no memory may see.
Sample = Callable[[], str | None]
AsyncSample = Callable[[], Awaitable[str | None]]


class Run(Generic[Payload]):
    """Once it has ended, `payload` is the chosen draft's, and `result` is None for a tool call.

    `text` is then what the released tokens spell.

    The policy's `stream` applies only if `is_streamed`; any other reply is held.
    """

    payload: Payload
    text = ""
    result: GuardResult | None = None

    def __init__(self, policy: Policy, *, is_streamed: bool = False) -> None:
        self._attempts = Attempts(replace(policy, stream="hold"))
        self._given = policy
        self._lookahead = Lookahead()
        self._known: Known = {}
        self._shown = Shown()
        self._reply = Reply(self._shown)
        self._drafts: list[tuple[Draft[Payload], Reply]] = []
        if is_streamed:
            self.read_as_stream()

    def read_as_stream(self) -> None:
        """For a call that turns out to be streamed only once it has begun."""
        policy = self._given
        self._attempts.policy = policy.passing_through() if policy.stream == "pass" else policy

    @property
    def shown(self) -> str:
        """The sentences that were released before their reply was settled."""
        return self._shown.text

    def expect(self, known: Known | None) -> None:
        """Prepare what the reply will be checked against; with None, only the models."""
        if known is None:
            self._lookahead.submit(self._attempts.policy.detector.load)
        elif known != self._known:
            self._known = known
            self._lookahead.submit(partial(self._prepare, "", known))

    def begin(self) -> None:
        """The LLM starts a reply."""
        self._reply = Reply(self._shown)

    def hear(self, token: Token) -> list[Token]:
        """Take a token of the LLM, and return those that the reader may now have."""
        reply, start = self._reply, len(self._reply.text)
        reply.add(token)
        if may_have_new_cut(reply.text, start):
            self._lookahead.submit(partial(self._check_ahead, reply, self._known))
        return reply.take_all() if self._attempts.policy.stream == "pass" else self._release()

    def stream(
        self, write: Callable[[Feedback], Writing[Payload]], sample: Sample
    ) -> Generator[Token, None, None]:
        """The tokens for the reader."""
        try:
            for more in self._rounds():
                with closing(write(more)) as writing:
                    for written in writing:
                        yield from self._take(written)
                if not self._is_tool_call:
                    self._lookahead.finish()
                    yield from self._release()
                    if count := self._check():
                        self._check_again([sample() for _ in range(count)])
                    yield from self._release()
            yield from self._conclude()
        finally:
            self._lookahead.cancel()

    async def astream(
        self, write: Callable[[Feedback], AsyncWriting[Payload]], sample: AsyncSample
    ) -> AsyncGenerator[Token, None]:
        """`stream` for the event loop, on which no check runs."""
        try:
            for more in self._rounds():
                async with aclosing(write(more)) as writing:
                    async for written in writing:
                        for token in self._take(written):
                            yield token
                if not self._is_tool_call:
                    await asyncio.to_thread(self._lookahead.finish)
                    for token in self._release():
                        yield token
                    if count := await asyncio.to_thread(self._check):
                        await asyncio.to_thread(self._check_again, await _gathered(sample, count))
                    for token in self._release():
                        yield token
            for token in self._conclude():
                yield token
        finally:
            self._lookahead.cancel()

    def settle(
        self,
        write: Callable[[Feedback], Draft[Payload]],
        sample: Sample,
        send: Callable[[Token], None] = lambda _: None,
    ) -> tuple[Payload, GuardResult | None]:
        """`stream` for a writer that returns the whole. It may pass its tokens to `hear`."""

        def writing(more: Feedback) -> Writing[Payload]:
            yield write(more)

        for token in self.stream(writing, sample):
            send(token)
        return self.payload, self.result

    async def asettle(
        self,
        write: Callable[[Feedback], Awaitable[Draft[Payload]]],
        sample: AsyncSample,
        send: Callable[[Token], None] = lambda _: None,
    ) -> tuple[Payload, GuardResult | None]:
        """`settle` for a coroutine."""

        async def writing(more: Feedback) -> AsyncWriting[Payload]:
            yield await write(more)

        async with aclosing(self.astream(writing, sample)) as tokens:
            async for token in tokens:
                send(token)
        return self.payload, self.result

    def judge(self, text: str, known: Known) -> GuardResult:
        """For an observer, which can neither change the reply nor call the LLM."""
        self._lookahead.finish()
        return self._attempts.policy.judge(text, known)

    def _rounds(self) -> Iterator[Feedback]:
        # Only a result is retried, so an error of the LLM passes through as it is.
        rounds = Retrying(
            retry=retry_if_result(bool),
            stop=stop_after_attempt(self._attempts.policy.max_attempts),
            retry_error_callback=lambda _: None,
        )
        for one in rounds:
            flagged = [attempt for attempt in self._attempts.made if attempt.report.flagged]
            self.begin()
            yield feedback(flagged[-1], self.shown) if flagged else []
            is_wanted = not self._is_tool_call and self._attempts.wants_retry(self.shown)
            one.retry_state.set_result(is_wanted)

    @property
    def _is_tool_call(self) -> bool:
        return self._drafts[-1][0].text is None

    def _take(self, written: Token | Draft[Payload]) -> list[Token]:
        if isinstance(written, Token):
            return self.hear(written)
        if self.shown and written.text not in (None, self._reply.written):
            # It was not streamed, or has been changed since.
            self.begin()
            self._reply.add(Token(written.text or ""))
        self._reply.end_repeats()
        self._drafts.append((written, self._reply))
        return []

    def _prepare(self, text: str, known: Known) -> None:
        self._attempts.policy.detector.prepare(self._attempts.exchange(text, known))

    def _check_ahead(self, reply: Reply, known: Known) -> None:
        """Check the sentences that are whole by now. Only the final check can reject a reply."""
        text = reply.text
        cuts = find_cuts(text)
        if not cuts or cuts[-1] <= reply.checked:
            return
        reply.checked = cuts[-1]
        if self._attempts.policy.stream != "sentences":
            self._prepare(text[: cuts[-1]], known)
            return
        report = self._attempts.check(text[: cuts[-1]], known)
        is_open = self._attempts.wants_samples(report, known)
        reply.passed = [] if is_open else passed_cuts(report, cuts)

    def _check(self) -> int:
        """Check the newest draft. Returns the number of samples to draw for it."""
        (draft, reply), attempts = self._drafts[-1], self._attempts
        attempts.add(reply.text if self.shown else draft.text or "", draft.known)
        if attempts.wants_samples(attempts.made[-1].report, draft.known):
            return attempts.policy.samples
        self._mark_passed()
        return 0

    def _check_again(self, samples: list[str | None]) -> None:
        self._attempts.add_samples([one or "" for one in samples], self._drafts[-1][0].known)
        self._mark_passed()

    def _mark_passed(self) -> None:
        """What stands before a flagged sentence goes out, however fast the LLM was."""
        attempt, reply = self._attempts.made[-1], self._reply
        releases = self._attempts.policy.stream == "sentences" and attempt.text == reply.text
        if releases and attempt.report.flagged:
            reply.passed = passed_cuts(attempt.report, find_cuts(reply.text))

    def _release(self) -> list[Token]:
        cuts = self._reply.passed
        if not cuts or cuts[-1] <= len(self.shown):
            return []
        self._shown = self._reply.shown_to(cuts)
        return self._reply.take(cuts[-1])

    def _conclude(self) -> list[Token]:
        place = -1 if self._is_tool_call else self._attempts.best(self.shown)
        draft, reply = self._drafts[place]
        self.payload, self.text = draft.payload, reply.text
        if not self._is_tool_call:
            self.result = self._attempts.result(place, self.shown)
            if self.result.outcome == "fallback":
                self.text = self.result.text
                return [Token(self.text[len(self.shown) :])]
        reply.take(len(self.shown))  # A later attempt may have released the same words.
        return reply.take_all()


async def _gathered(sample: AsyncSample, count: int) -> list[str | None]:
    tasks = [asyncio.ensure_future(sample()) for _ in range(count)]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
