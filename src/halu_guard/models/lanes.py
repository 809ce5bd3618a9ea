"""Run two jobs side by side, and share the processor's threads between their models.

A small model gains far less from twice the threads than two models do from half of them each,
and one lane's Python runs while the other multiplies.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path

import torch
from threadpoolctl import ThreadpoolController

from halu_guard.schema.deadline import Stopped

_PAUSE = "omp_pause_resource_all"
_TORCH = Path(torch.__file__).resolve().parent

_log = logging.getLogger("halu_guard")
_lane = threading.local()
_openmp = ThreadpoolController().select(user_api="openmp")


def has_room() -> bool:
    """Whether torch may use enough threads for two lanes."""
    return torch.get_num_threads() > 1


def side_by_side(own: Callable[[], object], other: Callable[[], object]) -> None:
    """Run `own` in this thread and `other` in a new one. Only an error of `own` is raised."""
    one_is_done = threading.Event()

    def run(job: Callable[[], object]) -> None:
        _lane.is_alone = one_is_done.is_set
        try:
            job()
        finally:
            one_is_done.set()
            del _lane.is_alone

    def run_other() -> None:
        try:
            run(other)
        except (Exception, Stopped) as error:
            _log.debug("Work beside a check failed: %s", type(error).__name__)

    thread = threading.Thread(target=copy_context().run, args=[run_other], name="halu-guard-lane")
    thread.start()
    try:
        run(own)
    finally:
        thread.join()


@contextmanager
def fair_share() -> Iterator[None]:
    """For one pass of a model: half of the threads while the other lane works too."""
    if not hasattr(_lane, "is_alone") or _lane.is_alone():
        yield
        return
    # OpenMP's limit holds for this thread alone, where torch's own would reach the application's.
    with _openmp.limit(limits=max(torch.get_num_threads() // 2, 1)):
        yield


def _end_thread_pools() -> None:
    """A forked child would wait for ever for GNU OpenMP's threads. Both sides start new ones."""
    for library in _openmp.select(prefix="libgomp").lib_controllers:
        if hasattr(library.dynlib, _PAUSE):
            library.dynlib[_PAUSE](1)


def _avoid_lost_threads() -> None:
    """Those of the tokenizers cannot be ended, nor those of the OpenMP in older torch wheels."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    for library in _openmp.select(prefix="libgomp").lib_controllers:
        if not hasattr(library.dynlib, _PAUSE) and Path(library.filepath).is_relative_to(_TORCH):
            torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_end_thread_pools, after_in_child=_avoid_lost_threads)
