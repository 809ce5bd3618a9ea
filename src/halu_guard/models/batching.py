"""Let requests that wait for the same model share its next pass."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, TypeVar

from halu_guard.schema.deadline import Clock, current_clock, shared_by, stop_if_late

Input = TypeVar("Input")
Output = TypeVar("Output")

# A larger request fills a pass by itself. Alone it can be stopped, at no cost to the others.
_SHARES_UP_TO = 32


@dataclass
class _Request(Generic[Input, Output]):
    inputs: Sequence[Input]
    time_left: Clock = field(default_factory=current_clock)
    outputs: list[Output] | None = None
    is_taken: bool = False


class Batcher(Generic[Input, Output]):
    """Runs one pass at a time. Nobody waits for company: a request alone runs at once.

    A request that is late joins no pass, and a pass stops only when all of its requests are late.
    """

    def __init__(self, run: Callable[[list[Input]], list[Output]]) -> None:
        self._run = run
        self._waiting: deque[_Request[Input, Output]] = deque()
        self._running = threading.Lock()

    def __call__(self, inputs: Sequence[Input]) -> list[Output]:
        own: _Request[Input, Output] = _Request(inputs)
        if shares := len(inputs) <= _SHARES_UP_TO:
            self._waiting.append(own)
        with self._running:
            if shares and not own.is_taken:
                waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
                self._serve([request for request in waiting if request.time_left()])
            if own.outputs is None:
                stop_if_late()
                return self._run(list(inputs))
            return own.outputs

    def _serve(self, requests: list[_Request[Input, Output]]) -> None:
        for request in requests:
            request.is_taken = True
        if len(requests) < 2:
            return
        try:
            with shared_by([request.time_left for request in requests]):
                outputs = iter(self._run([one for request in requests for one in request.inputs]))
        except Exception:
            return  # Each then runs alone, so that one bad request does not fail the others.
        for request in requests:
            request.outputs = list(islice(outputs, len(request.inputs)))
