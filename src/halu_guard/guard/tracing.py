"""The spans of one guarded call and of its attempts, and the count of what it delivered."""

import time
from collections.abc import AsyncGenerator, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from opentelemetry import context, trace

from halu_guard.guard.result import Attempt, GuardResult
from halu_guard.schema.report import Report
from halu_guard.telemetry import (
    CANCELLED,
    OUTCOME,
    Attributes,
    end,
    labels_of,
    labels_of_error,
    meter,
    tracer,
)

Item = TypeVar("Item")

_END: Any = object()

_replies = meter.create_counter("halu_guard.replies", "{reply}", "Replies that a guard settled")


class CallTrace:
    """Its spans lie under the one that is current when it is made, wherever a stream is read.

    They also begin then, since a plug-in may have the first draft written before the call runs.
    """

    def __init__(self) -> None:
        self._outer = self._inner = context.get_current()
        self._made_at = time.time_ns()
        self._call: trace.Span = trace.INVALID_SPAN
        self._attempt: trace.Span = trace.INVALID_SPAN
        self._count = 0
        self._labels = CANCELLED

    def begin_attempt(self, made: Sequence[Attempt]) -> None:
        """`made` are those before it."""
        started = None if self._count else self._made_at
        if self._count:
            end(self._attempt, labels_of(made[-1].report))
        else:
            self._call = tracer.start_span("halu_guard.guard", self._outer, start_time=started)
        self._count += 1
        self._attempt = tracer.start_span(
            "halu_guard.attempt",
            trace.set_span_in_context(self._call, self._outer),
            attributes={"halu_guard.attempt": self._count},
            start_time=started,
        )
        self._inner = trace.set_span_in_context(self._attempt, self._outer)

    @contextmanager
    def in_attempt(self) -> Iterator[None]:
        """Never across a `yield`, where the reader's own spans would come under the attempt."""
        if not self._attempt.get_span_context().is_valid:
            yield
            return
        token = context.attach(self._inner)
        try:
            yield
        finally:
            # The LLM's stream may keep a span of its own open from one token to the next.
            self._inner = context.get_current()
            context.detach(token)

    def steps_of(self, items: Generator[Item, None, None]) -> Generator[Item, None, None]:
        """`items`, each made `in_attempt`. They are closed in the end."""
        try:
            while True:
                with self.in_attempt():
                    item = next(items, _END)
                if item is _END:
                    return
                yield item
        finally:
            with self.in_attempt():
                items.close()

    async def asteps_of(self, items: AsyncGenerator[Item, None]) -> AsyncGenerator[Item, None]:
        """`steps_of` for the event loop."""
        try:
            while True:
                with self.in_attempt():
                    item = await anext(items, _END)
                if item is _END:
                    return
                yield item
        finally:
            with self.in_attempt():
                await items.aclose()

    def delivered(self, result: GuardResult) -> None:
        """The call has its result."""
        self._settled(labels_of(result.report) | {OUTCOME: result.outcome})

    def failed(self, error: Exception, refused: Report | None) -> None:
        """The guard `refused` a reply, or else the LLM failed, and there is none to count."""
        if refused:
            self._settled(labels_of(refused) | {OUTCOME: "raised"})
        else:
            self._labels = labels_of_error(error)

    def end(self, made: Sequence[Attempt]) -> None:
        """It counts nothing: the garbage collector may call it while a counter's lock is held."""
        is_judged = bool(made) and len(made) == self._count
        end(self._attempt, labels_of(made[-1].report) if is_judged else self._labels)
        end(self._call, self._labels | {"halu_guard.attempts": self._count})

    def _settled(self, labels: Attributes) -> None:
        self._labels = labels
        _replies.add(1, labels)
