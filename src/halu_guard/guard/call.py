"""The two drivers of the state machine: they do its I/O, with and without an event loop."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import aclosing, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Generic, cast

from halu_guard.guard.attempts import Check
from halu_guard.guard.checking import FinalCheck, prepare, report_on
from halu_guard.guard.draft import Delivery, Draft, Known, Payload, Token
from halu_guard.guard.feedback import Feedback
from halu_guard.guard.lookahead import Lookahead
from halu_guard.guard.machine import CatchUp, Machine, Release, Sample, Step, Write
from halu_guard.guard.policy import Policy, StreamMode
from halu_guard.guard.reply import Reply
from halu_guard.guard.result import GuardResult
from halu_guard.guard.tracing import CallTrace
from halu_guard.schema.errors import InputError
from halu_guard.schema.workers import Result, in_worker

_NOTHING_RETRIEVED = Check("", {"prompt": "What do the sources say?", "sources": []})

# One attempt: its tokens as they come, and last the whole.
Writing = Generator[Token | Draft[Payload], None, None]
AsyncWriting = AsyncGenerator[Token | Draft[Payload], None]
Writer = Callable[[Feedback], Writing[Payload] | Draft[Payload]]
AsyncWriter = Callable[[Feedback], AsyncWriting[Payload] | Awaitable[Draft[Payload]]]
# One more reply to the original messages, which no reader, memory or tool may get. By default the
# writer is asked for it, with no feedback.
Sampler = Callable[[], Draft[Any]]
AsyncSampler = Callable[[], Awaitable[Draft[Any]]]

_log = logging.getLogger("halu_guard")


class GuardedCall(Generic[Payload]):
    """Gets one reply of an LLM through the guard. Call `run`, `settle` or `stream`, once.

    Pass `has_tools=False` if no draft can call a tool. A retry then streams as it is written.
    Pass `is_structured=True` if a program parses the final answer, so that no text can end the run.
    """

    def __init__(
        self, policy: Policy, *, has_tools: bool = True, is_structured: bool = False
    ) -> None:
        self._policy, self._has_tools, self._is_structured = policy, has_tools, is_structured
        self._lookahead = Lookahead()
        self._final = FinalCheck(policy.detector, self._lookahead, policy.timeout)
        self._trace = CallTrace()
        self._known: Known = {}
        self._machine: Machine[Payload]
        self._delivery: Delivery[Payload] | None = None

    def __del__(self) -> None:
        # A call that is given up before it runs may still be preparing its evidence.
        self._lookahead.cancel()

    @property
    def delivery(self) -> Delivery[Payload]:
        """What to deliver, once the call has ended."""
        if self._delivery is None:
            raise InputError("This stream has no result, since it was not read to its end.")
        return self._delivery

    @property
    def result(self) -> GuardResult:
        """The delivery's result."""
        return self.delivery.result

    @property
    def is_continuing(self) -> bool:
        """Whether the reader has a beginning already, which the next draft will continue."""
        return self._machine.is_continuing

    @property
    def is_retrying_calls(self) -> bool:
        """Whether the next draft answers a stopped call, so that its own calls may be delivered."""
        return self._machine.is_retrying_calls

    def expect(self, known: Known | None) -> None:
        """Prepare what the reply will be checked against; with None, the models for sources."""
        if known is None:
            self._lookahead.submit(partial(prepare, _NOTHING_RETRIEVED, self._policy.detector))
        elif known != self._known:
            self._known = known
            self._lookahead.submit(partial(prepare, Check("", known), self._policy.detector))

    def begin(self) -> None:
        """For a writer whose LLM starts over, as after an error."""
        self._machine.begin()

    def hear(self, token: Token) -> list[Token]:
        """For a writer that is called back with tokens. Returns those that the reader may have."""
        released = self._machine.hear(token)
        if self._machine.reply.may_have_new_cut():
            self._lookahead.submit(partial(self._check_ahead, self._machine.reply, self._known))
        return released

    def run(self, write: Writer[Payload], sample: Sampler | None = None) -> Delivery[Payload]:
        """For a reply that nobody reads before it is settled."""
        for _ in self.stream(write, sample, "hold"):
            pass
        return self.delivery

    async def arun(
        self, write: AsyncWriter[Payload], sample: AsyncSampler | None = None
    ) -> Delivery[Payload]:
        """`run` for the event loop."""
        async for _ in self.astream(write, sample, "hold"):
            pass
        return self.delivery

    def settle(self, draft: Draft[Payload]) -> Delivery[Payload]:
        """Apply the policy to a reply that cannot be asked for again, such as a tool's."""
        only = replace(draft, can_repeat=False)
        return self.run(lambda _: only)

    async def asettle(self, draft: Draft[Payload]) -> Delivery[Payload]:
        """`settle` for the event loop."""
        return await self._in_worker(partial(self.settle, draft))

    def stream(
        self, write: Writer[Payload], sample: Sampler | None = None, mode: StreamMode | None = None
    ) -> Generator[Token, None, None]:
        """The tokens for the reader, released as `mode` says, or else as the policy does."""
        steps, sample = self._start(mode), sample or partial(_unheard, write)
        with self._running():
            step = next(steps)
            while not isinstance(step, Delivery):
                match step:
                    case Write(feedback):
                        self._trace.begin_attempt(self._machine.attempts.made)
                        with closing(self._trace.steps_of(_written(write, feedback))) as writing:
                            for written in writing:
                                yield from self.hear(written) if isinstance(written, Token) else ()
                        step = steps.send(written)
                    case Sample(count):
                        with self._trace.in_attempt():
                            step = steps.send([sample() for _ in range(count)])
                    case Release(tokens):
                        yield from tokens
                        step = next(steps)
                    case _:
                        step = self._detect(step, steps)
            self._deliver(step)

    async def astream(
        self,
        write: AsyncWriter[Payload],
        sample: AsyncSampler | None = None,
        mode: StreamMode | None = None,
    ) -> AsyncGenerator[Token, None]:
        """`stream` for the event loop, on which no check runs."""
        steps, sample = self._start(mode), sample or partial(_aunheard, write)
        with self._running():
            step = next(steps)
            while not isinstance(step, Delivery):
                match step:
                    case Write(feedback):
                        self._trace.begin_attempt(self._machine.attempts.made)
                        writing = self._trace.asteps_of(_awritten(write, feedback))
                        async with aclosing(writing):
                            async for written in writing:
                                for one in self.hear(written) if isinstance(written, Token) else ():
                                    yield one
                        step = steps.send(written)
                    case Sample(count):
                        with self._trace.in_attempt():
                            step = steps.send(await _gathered(sample, count))
                    case Release(tokens):
                        for one in tokens:
                            yield one
                        step = next(steps)
                    case _:
                        step = await self._in_worker(partial(self._detect, step, steps))
            self._deliver(step)

    def _start(self, mode: StreamMode | None) -> Generator[Step, Any, None]:
        mode = mode or self._policy.stream
        self._machine = Machine(
            self._policy, mode, has_tools=self._has_tools, is_structured=self._is_structured
        )
        return self._machine.steps()

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._trace.failed(error, self._machine.refused)
            raise
        finally:
            self._lookahead.cancel()
            self._trace.end(self._machine.attempts.made)

    async def _in_worker(self, work: Callable[[], Result]) -> Result:
        # A wait for a free thread would come on top of the timeout.
        return await in_worker(work, at_once=self._policy.timeout is not None)

    def _deliver(self, delivery: Delivery[Payload]) -> None:
        self._delivery = delivery
        self._trace.delivered(delivery.result)
        if delivery.has_calls:
            for name in self._machine.attempts.stopped_calls(delivery.result.report):
                _log.warning('A flagged call of %r may run, since on_flagged is "annotate".', name)

    def _detect(self, step: CatchUp | Check, steps: Generator[Step, Any, None]) -> Step:
        """Every wait for the detector is here. Acting on a report parses text, so that is too."""
        if isinstance(step, Check):
            with self._trace.in_attempt():
                return steps.send(self._final.report_on(step))
        self._final.catch_up()
        return next(steps)

    def _check_ahead(self, reply: Reply, known: Known) -> None:
        machine, detector = self._machine, self._policy.detector
        releases = machine.releases_early(reply)
        if (beginning := reply.next_beginning()) is None:
            return
        text, cuts = beginning
        check = machine.attempts.check_of(text, known)
        if releases:
            machine.pass_beginning(reply, cuts, check, report_on(check, detector))
        else:
            prepare(check, detector)


def _written(write: Writer[Payload], feedback: Feedback) -> Writing[Payload]:
    written = write(feedback)
    if isinstance(written, Draft):
        yield written
    else:
        yield from written


def _awritten(write: AsyncWriter[Payload], feedback: Feedback) -> AsyncWriting[Payload]:
    async def whole(draft: Awaitable[Draft[Payload]]) -> AsyncWriting[Payload]:
        yield await draft

    written = write(feedback)
    return written if isinstance(written, AsyncGenerator) else whole(written)


def _unheard(write: Writer[Any]) -> Draft[Any]:
    *_, draft = _written(write, [])
    return cast("Draft[Any]", draft)


async def _aunheard(write: AsyncWriter[Any]) -> Draft[Any]:
    *_, draft = [written async for written in _awritten(write, [])]
    return cast("Draft[Any]", draft)


async def _gathered(sample: AsyncSampler, count: int) -> list[Draft[Any]]:
    tasks = [asyncio.ensure_future(sample()) for _ in range(count)]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
