"""Let requests that wait for the same model share its next pass."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

Input = TypeVar("Input")
Output = TypeVar("Output")


@dataclass
class _Request(Generic[Input, Output]):
    inputs: Sequence[Input]
    outputs: list[Output] | None = None
    is_taken: bool = False


class Batcher(Generic[Input, Output]):
    """Runs one pass at a time. Nobody waits for company: a request alone runs at once."""

    def __init__(self, run: Callable[[list[Input]], list[Output]]) -> None:
        self._run = run
        self._waiting: deque[_Request[Input, Output]] = deque()
        self._running = threading.Lock()

    def __call__(self, inputs: Sequence[Input]) -> list[Output]:
        own: _Request[Input, Output] = _Request(inputs)
        self._waiting.append(own)
        with self._running:
            if not own.is_taken:
                self._serve([self._waiting.popleft() for _ in range(len(self._waiting))])
            return self._run(list(inputs)) if own.outputs is None else own.outputs

    def _serve(self, requests: list[_Request[Input, Output]]) -> None:
        for request in requests:
            request.is_taken = True
        try:
            outputs = iter(self._run([one for request in requests for one in request.inputs]))
        except Exception:
            if len(requests) == 1:
                raise
            return  # Each then runs alone, so that one bad request does not fail the others.
        for request in requests:
            request.outputs = list(islice(outputs, len(request.inputs)))
