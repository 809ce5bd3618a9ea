"""Work that is done in the background while the LLM writes."""

import contextvars
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

from halu_guard.schema.deadline import Deadline, Stopped, stop_if_late, wait_until
from halu_guard.schema.workers import start
from halu_guard.telemetry import unrecorded

_log = logging.getLogger("halu_guard")


class Lookahead:
    """Runs one job at a time, and a newer job replaces one that waits, so work never piles up.

    Its thread ends whenever no job waits. A call that is abandoned thus leaves none behind.
    """

    def __init__(self) -> None:
        self._context = contextvars.copy_context()
        self._deadline = Deadline()
        self._lock = threading.Lock()
        self._waiting: Callable[[], None] | None = None
        self._worker: Future[None] | None = None

    def submit(self, job: Callable[[], None]) -> None:
        """Returns at once."""
        with self._lock:
            self._waiting = job
            if self._worker is None:
                name = "halu-guard-lookahead"
                self._worker = self._context.run(start, self._work, self._deadline, name)

    def cancel(self) -> None:
        """Stop all jobs for good. It takes no lock, since the garbage collector may call it."""
        self._waiting = None
        self._deadline.end()

    def finish(self, seconds: float | None = None) -> None:
        """Wait for the job in hand, and start no other. After `seconds` it is stopped."""
        self._waiting = None
        if worker := self._worker:
            self._deadline.announce(seconds)
            try:
                Deadline(seconds).run(partial(wait_until, lambda s: bool(wait([worker], s).done)))
            except Stopped:
                self.cancel()
                stop_if_late()
            self._deadline.announce(None)

    def _work(self) -> None:
        while job := self._next():
            try:
                with unrecorded():
                    job()
            except (Exception, Stopped) as error:  # The final check meets it too, and reports it.
                _log.debug("Work ahead of a check failed: %s", type(error).__name__)

    def _next(self) -> Callable[[], None] | None:
        with self._lock:
            job, self._waiting = self._waiting, None
            if job is None:
                self._worker = None
            return job
