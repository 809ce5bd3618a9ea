"""The requests that wait for the models, and the threads that run them.

Checks that wait for the same model share its next pass; see `models/batching.py`.
"""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import TypeVar

from halu_guard.schema.deadline import Deadline
from halu_guard.server.refusals import RefusalError

Result = TypeVar("Result")

# In seconds. The work may as well be for another client, and on a whole book.
_WAIT_FOR_WORK_AHEAD = 2


class _Workers:
    """Jobs wait for a turn and not in the pool, which would keep cancelled ones and their input."""

    def __init__(self, count: int) -> None:
        self._turns = asyncio.Semaphore(count)
        self.threads = ThreadPoolExecutor(count, "halu-guard-check")

    async def run(self, job: Callable[[], Result], deadline: Deadline) -> Result:
        loop, context = asyncio.get_running_loop(), copy_context()
        await self._turns.acquire()
        running = self.threads.submit(lambda: context.run(deadline.run, job))
        # A job takes a moment to stop, so its turn ends with it and not with the request.
        running.add_done_callback(lambda _: loop.call_soon_threadsafe(self._turns.release))
        try:
            return await asyncio.wrap_future(running)
        finally:
            deadline.end()


class Queue:
    """First come, first served. Only `open` and `give_up` are called outside the event loop."""

    def __init__(self, size: int) -> None:
        self.held = 0
        self._size = size
        self._workers: Future[_Workers | None] = Future()
        self._workers.set_running_or_notify_cancel()  # So that no request can cancel it.
        self._ahead: asyncio.Task[None] | None = None

    @property
    def is_ready(self) -> bool:
        """Whether jobs can run."""
        return self._workers.done() and self._workers.result() is not None

    def open(self, concurrency: int) -> None:
        """Jobs wait while the models load. Now they run, so many at once."""
        self._workers.set_result(_Workers(concurrency))

    def give_up(self) -> None:
        """The models were not loaded, so every job is refused."""
        self._workers.set_result(None)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Taken before a body is read, so that the queue also bounds the memory for bodies."""
        if self.held >= self._size:
            message = f"The server holds {self._size} requests already. Try again in a moment."
            raise RefusalError(429, "busy", message, {"retry-after": "1"})
        self.held += 1
        try:
            yield
        finally:
            self.held -= 1

    async def run(self, job: Callable[[], Result], deadline: Deadline) -> Result:
        """A job that is cancelled before its turn never runs, and one that runs stops soon."""
        if self._ahead:  # It may be filling the caches for this very job.
            await asyncio.wait([self._ahead], timeout=_WAIT_FOR_WORK_AHEAD)
        return await self._in_turn(job, deadline)

    def run_if_idle(self, job: Callable[[], object]) -> None:
        """For work that only saves time later. The caller holds a place, and does not wait."""
        if self.is_ready and self.held == 1 and (self._ahead is None or self._ahead.done()):
            self._ahead = asyncio.create_task(self._quietly(job))

    async def close(self) -> None:
        """Wait until the jobs that nobody wants any more have stopped."""
        if self._ahead:
            self._ahead.cancel()
        if workers := await asyncio.wrap_future(self._workers):
            await asyncio.to_thread(workers.threads.shutdown)

    async def _quietly(self, job: Callable[[], object]) -> None:
        with suppress(Exception):  # The check itself meets the same error, and reports it.
            await self._in_turn(job, Deadline())

    async def _in_turn(self, job: Callable[[], Result], deadline: Deadline) -> Result:
        if (workers := await asyncio.wrap_future(self._workers)) is None:
            message = "The server stopped before its models were loaded. See its log."
            raise RefusalError(503, "model_unavailable", message)
        return await workers.run(job, deadline)
