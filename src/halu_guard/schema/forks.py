"""Let a process fork at any time, as gunicorn, Celery and multiprocessing do.

A child has only the thread that forked. So a fork waits until no check is running, and with that
until none of our locks or our libraries' is held, no database is open and no import is half done.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from halu_guard.schema.errors import ModelError

# A check may itself be waiting for the fork, as when a user's signal keeps a pool of processes.
_MOST_SECONDS = 60

_is_inside = ContextVar("halu_guard.forks", default=False)


class _Gate:
    def __init__(self, *, is_broken: bool = False) -> None:
        self.changed = threading.Condition()
        self.checks = self.forks = 0
        self.is_broken = is_broken


_gate = _Gate()


@contextmanager
def holding_forks() -> Iterator[None]:
    """Around a check or a load: other threads' forks wait for its end. It may be nested."""
    if _is_inside.get():
        yield
        return
    gate = _gate
    if gate.is_broken:
        raise ModelError(
            "This process was forked in the middle of a check or a download, so its models cannot "
            'be used. Call Detector.load() before forking, or start processes with "spawn".'
        )
    with gate.changed:
        gate.changed.wait_for(lambda: not gate.forks)
        gate.checks += 1
    token = _is_inside.set(True)
    try:
        yield
    finally:
        _is_inside.reset(token)
        with gate.changed:
            gate.checks -= 1
            gate.changed.notify_all()


def _before() -> None:
    with _gate.changed:
        _gate.forks += 1
        if not _is_inside.get():
            _gate.changed.wait_for(lambda: not _gate.checks, _MOST_SECONDS)


def _in_parent() -> None:
    with _gate.changed:
        _gate.forks -= 1
        _gate.changed.notify_all()


def _in_child() -> None:
    global _gate
    _gate = _Gate(is_broken=_gate.is_broken or _gate.checks > 0)
    _is_inside.set(False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
