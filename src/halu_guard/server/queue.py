"""The requests that wait for the models, and the threads that run them.

Checks that run at once and need the same model share its next pass; see `models/batching.py`.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import TypeVar

from halu_guard.schema.deadline import Deadline
from halu_guard.server.refusals import RefusalError

Result = TypeVar("Result")


class Queue:
    """First come, first served. Only `open` may be called from outside the event loop."""

    def __init__(self, size: int, concurrency: int) -> None:
        self.held = 0
        self.is_ready = False
        self._size = size
        self._opened = threading.Event()
        self._turns = asyncio.Semaphore(concurrency)
        self._threads = ThreadPoolExecutor(concurrency, "halu-guard-check")
        self._ahead: asyncio.Task[None] | None = None

    def open(self, *, is_ready: bool) -> None:
        """Jobs wait while the models load. Now they run, or are refused if that failed."""
        self.is_ready = is_ready
        self._opened.set()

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

    async def run(self, job: Callable[[], Result]) -> Result:
        """A job that is cancelled before its turn never runs, and one that runs stops soon."""
        if self._ahead:  # It may be filling the caches for this very job.
            await asyncio.wait([self._ahead])
        return await self._in_turn(job)

    def run_if_idle(self, job: Callable[[], object]) -> None:
        """For work that only saves time later. The caller holds a place, and does not wait."""
        if self.is_ready and self.held == 1 and (self._ahead is None or self._ahead.done()):
            self._ahead = asyncio.create_task(self._quietly(job))

    async def close(self) -> None:
        """Wait for the jobs that still run, though nobody waits for their results."""
        if self._ahead:
            await self._ahead
        await asyncio.to_thread(self._threads.shutdown)

    async def _quietly(self, job: Callable[[], object]) -> None:
        with suppress(Exception):  # The check itself meets the same error, and reports it.
            await self._in_turn(job)

    async def _in_turn(self, job: Callable[[], Result]) -> Result:
        loop, context, deadline = asyncio.get_running_loop(), copy_context(), Deadline()
        await self._turns.acquire()
        running = self._threads.submit(lambda: context.run(self._once_open, job, deadline))
        # A job takes a moment to stop, so its turn ends with it and not with the request.
        running.add_done_callback(lambda _: loop.call_soon_threadsafe(self._turns.release))
        try:
            return await asyncio.wrap_future(running)
        finally:
            deadline.end()

    def _once_open(self, job: Callable[[], Result], deadline: Deadline) -> Result:
        self._opened.wait()
        if not self.is_ready:
            message = "The server stopped before its models were loaded. See its log."
            raise RefusalError(503, "model_unavailable", message)
        return deadline.run(job)
