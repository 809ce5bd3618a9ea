"""Let a check stop when nobody waits for it any more.

Python cannot end a thread, so long loops call `stop_if_late`. The deadline travels in a context
variable, and so reaches every thread that is started with a copy of the context.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeVar

Result = TypeVar("Result")

# How often a thread that waits for another looks whether it was cancelled meanwhile.
_POLL_SECONDS = 0.1
_A_MOMENT = 0.01


class Stopped(BaseException):
    """Ends work that is late. Like asyncio's `CancelledError`, it passes `except Exception`."""


class Clock(Protocol):
    """The seconds that are left: 0 once the work should stop, and infinity with no limit."""

    def __call__(self) -> float: ...


def _unlimited() -> float:
    return math.inf


_clock: ContextVar[Clock] = ContextVar("halu_guard.deadline", default=_unlimited)


class Deadline:
    """It passes after `seconds`, when it is ended, or with the one that it was made under."""

    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds
        self._announced = math.inf
        self._outer = _clock.get()

    def __call__(self) -> float:
        now = time.monotonic()
        announced = max(self._announced - now, _A_MOMENT)
        return max(min(self._end - now, announced, self._outer()), 0)

    def announce(self, seconds: float | None) -> None:
        """Tell the work how long it is waited for. This stops nothing: whoever waits does that."""
        self._announced = math.inf if seconds is None else time.monotonic() + seconds

    def end(self) -> None:
        """Stop the work now. It takes no lock, since the garbage collector may call it."""
        self._end = -math.inf

    def run(self, work: Callable[[], Result]) -> Result:
        """Raises `Stopped` if the work is not done in time."""
        with _under(self):
            result = work()
            stop_if_late()
            return result


def seconds_left() -> float | None:
    """How long the caller will still wait for this check, or None if it set no limit."""
    left = _clock.get()()
    return None if left == math.inf else left


def stop_if_late() -> None:
    """End this check if its time has run out or its task was cancelled. Call it in long loops."""
    if not _clock.get()():
        raise Stopped


def can_be_stopped() -> bool:
    """Whether this is a worker whose caller may give up on it."""
    return _clock.get() is not _unlimited


def current_clock() -> Clock:
    """For another thread that does a part of this one's work."""
    return _clock.get()


def wait_until(is_ready: Callable[[float], bool]) -> None:
    """`is_ready` waits for at most the seconds that it is given."""
    while not is_ready(min(_clock.get()(), _POLL_SECONDS)):
        stop_if_late()


@contextmanager
def shared_by(clocks: Sequence[Clock]) -> Iterator[None]:
    """Around work for several checks, which goes on while any of them wants it."""
    with _under(lambda: max(clock() for clock in clocks)):
        yield


@contextmanager
def unstoppable() -> Iterator[None]:
    """Around work that every later check would have to begin again."""
    with _under(_unlimited):
        yield


@contextmanager
def _under(clock: Clock) -> Iterator[None]:
    token = _clock.set(clock)
    try:
        yield
    finally:
        _clock.reset(token)
