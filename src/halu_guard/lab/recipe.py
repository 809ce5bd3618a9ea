"""Which rows train the verdict. From a folder of public sets, only the train files are opened."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from halu_guard.errors import InputError
from halu_guard.lab.corruption import corruptions
from halu_guard.lab.rows import Row, read_rows

_SETS = ("ragtruth", "summedits", "begin", "wice", "ci_tod", "halueval")
DIAHALU = "diahalu/DiaHalu_Bench.jsonl.gz"
# Subsets keep a rebuild to about an hour on two cores.
_EXTRA_RAGTRUTH_ROWS = 700
_HALUEVAL_ROWS = 1000
_CORRUPTIONS = 400


@dataclass(frozen=True)
class TrainingSet:
    """Rows that `calibrate` set the reply-level probability and the threshold as well."""

    name: str
    rows: list[Row]
    calibrates: bool = False


def gather(paths: Sequence[Path]) -> list[TrainingSet]:
    """A folder gives the shipped recipe; a file gives all of its rows."""
    sets = []
    for path in paths:
        sets += _shipped(path) if path.is_dir() else [TrainingSet(path.name, read_rows(path), True)]
    return sets


def _shipped(folder: Path) -> list[TrainingSet]:
    paths = {name: folder / name / "train.jsonl.gz" for name in _SETS}
    if missing := [str(path) for path in (*paths.values(), folder / DIAHALU) if not path.is_file()]:
        raise InputError(
            f"Missing: {', '.join(missing)}. docs/training.md says where each set is published; "
            "or name your own labelled files in place of a folder."
        )
    rows = {name: read_rows(path) for name, path in paths.items()}
    # The copies of RAGTruth's official train split lack most GPT replies, so they are far more
    # often hallucinated than its test split, and must not set the probability.
    balanced = [row for row in rows["ragtruth"] if row.split == "test"]
    skewed = [row for row in rows["ragtruth"] if row.split != "test"]
    return [
        TrainingSet("ragtruth", balanced, calibrates=True),
        TrainingSet("ragtruth-extra", subset(skewed, _EXTRA_RAGTRUTH_ROWS)),
        TrainingSet("corruptions", corruptions(balanced, _CORRUPTIONS)),
        *(TrainingSet(name, rows[name]) for name in ("summedits", "begin", "wice")),
        TrainingSet("ci_tod", rows["ci_tod"]),
        TrainingSet("halueval", subset(rows["halueval"], _HALUEVAL_ROWS), calibrates=True),
    ]


def subset(rows: Sequence[Row], count: int) -> list[Row]:
    """The first rows by the hash of their group: fixed, and blind to labels."""
    return sorted(rows, key=lambda row: hashlib.sha256(row.group.encode()).digest())[:count]
