"""Run work in another thread, so that its caller can stop waiting, and then stop the work."""

import asyncio
import atexit
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from halu_guard.schema.deadline import Deadline, Stopped, stop_if_late

Result = TypeVar("Result")

_MOST_SECONDS_AT_EXIT = 60
_IDLE_SHARE = 0.02

_running: dict[threading.Thread, Deadline] = {}


def start(work: Callable[[], Result], deadline: Deadline, name: str) -> Future[Result]:
    """In a new thread, since work that blocks would use up a pool's. It has this one's context."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        _running[thread] = deadline
        try:
            future.set_result(deadline.run(work))
        except BaseException as error:
            future.set_exception(error)
        finally:
            del _running[thread]

    thread = threading.Thread(target=copy_context().run, args=[run], name=name, daemon=True)
    thread.start()
    return future


def within(seconds: float, work: Callable[[], Result]) -> Result:
    """Raises `TimeoutError` on time, even if the work blocks."""
    if seconds <= 0:
        raise TimeoutError
    deadline = Deadline(seconds)
    try:
        return start(work, deadline, "halu-guard-check").result(min(seconds, threading.TIMEOUT_MAX))
    except (TimeoutError, Stopped):
        stop_if_late()
        raise TimeoutError from None
    finally:
        deadline.end()


async def in_worker(work: Callable[[], Result], *, at_once: bool = False) -> Result:
    """`asyncio.to_thread` for work that checks replies: if the task is cancelled, they stop.

    With `at_once`, the work does not queue for one of the event loop's few threads.
    """
    deadline = Deadline()
    try:
        if at_once:
            return await asyncio.wrap_future(start(work, deadline, "halu-guard-wait"))
        return await asyncio.to_thread(partial(deadline.run, work))
    except asyncio.CancelledError:
        deadline.end()
        raise


@atexit.register
def _stop_all() -> None:
    """Python aborts if it ends while torch computes. A thread that only blocks is left behind."""
    running = _running.copy()
    for deadline in running.values():
        deadline.end()
    for _ in range(_MOST_SECONDS_AT_EXIT):
        used, second = time.process_time(), Deadline(1)
        for thread in running:
            thread.join(second())
        is_idle = time.process_time() - used < _IDLE_SHARE
        if is_idle or not any(thread.is_alive() for thread in running):
            return
