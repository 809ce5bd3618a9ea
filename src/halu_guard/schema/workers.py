"""Run work in another thread, so that its caller can stop waiting, and then stop the work."""

import asyncio
import atexit
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from halu_guard.schema.deadline import (
    Deadline,
    Stopped,
    can_be_stopped,
    seconds_left,
    stop_if_late,
    wait_until,
)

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


def in_threads(works: Sequence[Callable[[], Result]], at_once: int, name: str) -> list[Result]:
    """Their results in order. Each has this thread's context, and one alone needs no other."""
    if len(works) < 2:
        return [work() for work in works]
    context = copy_context()
    with ThreadPoolExecutor(at_once, name) as pool:
        return list(pool.map(lambda work: context.copy().run(work), works))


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


def within_share(share: float, work: Callable[[], Result]) -> Result:
    """`within` a share of the time that this check has left, for work that it can do without."""
    if not can_be_stopped():
        return work()
    deadline = Deadline()
    try:
        future = start(work, deadline, "halu-guard-part")
        # A stream's beginning has no limit until the LLM has finished.
        wait_until(lambda s: seconds_left() is not None or bool(wait([future], s).done))
        limit = Deadline(share * (seconds_left() or 0))
        wait_until(lambda s: not limit() or bool(wait([future], min(s, limit())).done))
        stop_if_late()
        return future.result(0)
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


def until_stopped(work: Coroutine[Any, Any, Result]) -> Result:
    """For a worker's I/O. A blocking read cannot be stopped, but a task can be cancelled."""
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)
        wait_until(lambda s: task in loop.run_until_complete(asyncio.wait([task], timeout=s))[0])
        return task.result()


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
