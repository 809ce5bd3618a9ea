"""Check rows on Ray Data, with one detector in each actor.

This process reads the logs and writes the reports, so a cluster needs no shared disk. Ray runs a
dead actor's rows again, and only a finished block's reports come back: none is lost or doubled.
"""

import json
import math
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from halu_guard.audit.checking import Checked, check_line
from halu_guard.audit.logs import Line
from halu_guard.audit.ray_session import ray_session
from halu_guard.detector import Detector
from halu_guard.schema.errors import HaluGuardError, first_line
from halu_guard.schema.report import Report

# Rows go to Ray in rounds, so that memory is bounded. Each round loads the models anew.
_ROUND_ROWS_PER_WORKER = 5000
_ROUND_BYTES = 256 << 20
_BLOCK_ROWS = 8
# More threads than this hardly speed up one check.
_MOST_CORES = 8


def check_on_ray(
    arguments: Mapping[str, Any], workers: int, address: str | None, lines: Iterator[Line]
) -> Checked:
    """The `Checker` for `workers` actors, each with a `Detector(**arguments)`."""
    rounds = _rounds(lines, _ROUND_ROWS_PER_WORKER * workers)
    first = next(rounds, None)
    if first is None:
        return
    with ray_session(address, workers):
        for rows in chain([first], rounds):
            for row, result in zip(rows, _results(rows, arguments, workers), strict=True):
                if result["failure"]:
                    raise HaluGuardError(result["failure"])
                yield Line(**json.loads(row)), Report.model_validate(json.loads(result["report"]))


def _rounds(lines: Iterator[Line], most: int) -> Iterator[list[str]]:
    """Rows travel as JSON in ASCII, since Arrow takes neither mixed types nor lone surrogates."""
    rows: list[str] = []
    size = 0
    for line in lines:
        rows.append(json.dumps(vars(line)))
        size += len(rows[-1])
        if len(rows) == most or size >= _ROUND_BYTES:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


def _results(rows: list[str], arguments: Mapping[str, Any], workers: int) -> Iterator[Any]:
    import ray.data

    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    blocks = min(len(rows), max(math.ceil(len(rows) / _BLOCK_ROWS), 4 * workers))
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    cores, gpus = shares(nodes, workers)
    try:
        dataset = ray.data.from_items([{"row": row} for row in rows], override_num_blocks=blocks)
        checked = dataset.map(
            _Worker,
            fn_constructor_args=[dict(arguments)],
            compute=ray.data.ActorPoolStrategy(size=min(workers, blocks)),
            num_cpus=cores,
            num_gpus=0 if arguments.get("device") == "cpu" else gpus,
        )
        yield from checked.iter_rows()
    except Exception as error:  # Ray raises a dozen unrelated types.
        raise HaluGuardError(
            f"Ray stopped: {first_line(error)}. Each machine needs halu-guard, and memory for its "
            "workers. With --out, the same command resumes."
        ) from error


def shares(nodes: list[Mapping[str, float]], workers: int) -> tuple[int, float]:
    """The most cores and the largest part of a GPU with which all the workers find room."""
    gpus = sum(node.get("GPU", 0) for node in nodes)
    per_gpu = math.ceil(workers / gpus) if gpus else 0

    def room(cores: int) -> float:
        by_gpu = [node.get("GPU", 0) * per_gpu if gpus else workers for node in nodes]
        return sum(map(min, (node.get("CPU", 0) // cores for node in nodes), by_gpu))

    cores = next((n for n in range(_MOST_CORES, 0, -1) if room(n) >= workers), 1)
    # Ray counts in ten-thousandths, and rounding up would leave the last worker out.
    return cores, 10_000 // per_gpu / 10_000 if gpus else 0


class _Worker:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self._arguments = arguments
        self._detector: Detector | None = None

    def __call__(self, item: dict[str, Any]) -> dict[str, str]:
        """Our errors come back as text, since Ray would bury them in a traceback."""
        try:
            self._detector = self._detector or Detector(**self._arguments)
            report = check_line(self._detector, Line(**json.loads(item["row"])))
        except HaluGuardError as error:
            return {"report": "", "failure": str(error)}
        return {"report": json.dumps(report.model_dump()), "failure": ""}
