"""What the measurements of speed share: their rows, cold caches, and processes of their own."""

import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from halu_guard import Detector
from halu_guard.evidence import index, passages
from halu_guard.text import words
from halu_guard.training.recipe import subset
from halu_guard.training.rows import Row, read_rows


def one_per_source(path: Path, count: int) -> list[Row]:
    groups = {}
    for row in read_rows(path):
        groups.setdefault(row.group, []).append(row)
    # Each group's replies come from several models, which take turns too.
    return subset([own[place % len(own)] for place, own in enumerate(groups.values())], count)


def cold(**arguments: Any) -> Detector:
    """The models are loaded and have run, and no other text is remembered."""
    for remembering in (index._cut, passages._repeated, words._describe):
        remembering.cache_clear()
    detector = Detector(**arguments)
    detector.load()
    detector.check("It is a sunny day.", prompt="How is it?", sources=["The sun is out."])
    return detector


def alone(function: Callable[..., Any], *arguments: object) -> Any:
    """Call it in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def gib(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20
