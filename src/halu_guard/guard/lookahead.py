"""Work that is done in the background while the LLM writes."""

import contextvars
import logging
import threading
from collections.abc import Callable

_log = logging.getLogger("halu_guard")


class Lookahead:
    """Runs one job at a time, and a newer job replaces one that waits, so work never piles up.

    Its thread ends whenever no job waits. A call that is abandoned thus leaves none behind.
    """

    def __init__(self) -> None:
        self._context = contextvars.copy_context()
        self._lock = threading.Lock()
        self._waiting: Callable[[], None] | None = None
        self._thread: threading.Thread | None = None

    def submit(self, job: Callable[[], None]) -> None:
        """Returns at once."""
        with self._lock:
            self._waiting = job
            if self._thread is None:
                thread = threading.Thread(target=self._work, name="halu-guard-lookahead")
                thread.start()
                self._thread = thread

    def cancel(self) -> None:
        """Drop the job that waits. It takes no lock, since the garbage collector may call it."""
        self._waiting = None

    def finish(self) -> None:
        """Wait for the job in hand, and start no other."""
        self.cancel()
        if thread := self._thread:
            thread.join()

    def _work(self) -> None:
        while job := self._next():
            try:
                self._context.run(job)
            except Exception as error:  # The final check meets the same error, and reports it.
                _log.debug("Work ahead of a check failed: %s", type(error).__name__)

    def _next(self) -> Callable[[], None] | None:
        with self._lock:
            job, self._waiting = self._waiting, None
            if job is None:
                self._thread = None
            return job
