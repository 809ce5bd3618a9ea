"""Which rows train the verdict. Of a public set with a test file, that is never opened."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Source
from halu_guard.training.corruption import corruptions
from halu_guard.training.rows import Row, read_rows
from halu_guard.training.sampled import SAMPLES, known_facts, peers_as_samples, with_samples

_SETS = ("ragtruth", "summedits", "begin", "wice", "ci_tod", "halueval")
WIKIBIO = "wikibio_gpt3/test.jsonl.gz"
DIAHALU = "diahalu/DiaHalu_Bench.jsonl.gz"
NQ_OPEN = "nq_open/train.jsonl.gz"
# Clean rows teach least, so most of those in RAGTruth's official train split are left out.
_EXTRA_CLEAN_ROWS = 500
_HALUEVAL_ROWS = 1500
_PEER_ROWS = 90
_WEIGHT_OF_KNOWN_FACTS = 3
_CORRUPTIONS = 450
_EXTRA_CORRUPTIONS = 3500


@dataclass(frozen=True)
class TrainingSet:
    """Rows that `calibrate` set the reply-level probability and the threshold as well.

    Rows that are `for_adapters` train the adapter for samples, and no head of their own. A set
    whose rate of faults `is_atypical` gets a bias of its own: it teaches which claims are wrong,
    not how many. `facts` are those that the detector will have.
    """

    name: str
    rows: list[Row]
    calibrates: bool = False
    for_adapters: bool = False
    is_atypical: bool = False
    facts: Sequence[Source] = ()


def gather(paths: Sequence[Path], facts: Sequence[Source] = ()) -> list[TrainingSet]:
    """A folder gives the shipped recipe; a file gives all of its rows."""
    sets = []
    for path in paths:
        if path.is_dir():
            sets += _shipped(path)
        else:
            sets.append(TrainingSet(path.name, read_rows(path), calibrates=True, facts=facts))
    return sets


def _shipped(folder: Path) -> list[TrainingSet]:
    paths = {name: folder / name / "train.jsonl.gz" for name in _SETS}
    needed = (*paths.values(), folder / DIAHALU, folder / WIKIBIO, folder / NQ_OPEN)
    if missing := [str(path) for path in needed if not path.is_file()]:
        raise InputError(
            f"Missing: {', '.join(missing)}. docs/training.md says where each set is published; "
            "or name your own labelled files in place of a folder."
        )
    rows = {name: read_rows(path) for name, path in paths.items()}
    # The copies of RAGTruth's official train split lack most GPT replies, so they are far more
    # often hallucinated than its test split, and must not set the probability.
    balanced = [row for row in rows["ragtruth"] if row.split == "test"]
    skewed = [row for row in rows["ragtruth"] if row.split != "test"]
    extra = [row for row in skewed if row.label]
    extra += subset([row for row in skewed if not row.label], _EXTRA_CLEAN_ROWS)
    prose = [row for name in ("ragtruth", "summedits", "begin", "wice") for row in rows[name]]
    biographies, answers = read_rows(folder / WIKIBIO), [r for r in balanced if r.task == "QA"]
    return [
        TrainingSet("ragtruth", balanced, for_adapters=True),
        TrainingSet("ragtruth-extra", subset(extra, len(extra)), for_adapters=True),
        TrainingSet("corruptions", corruptions(balanced, _CORRUPTIONS), for_adapters=True),
        TrainingSet("corruptions-extra", corruptions(prose, _EXTRA_CORRUPTIONS), for_adapters=True),
        *(
            TrainingSet(name, rows[name], for_adapters=True)
            for name in ("summedits", "begin", "wice", "ci_tod")
        ),
        TrainingSet("halueval", subset(rows["halueval"], _HALUEVAL_ROWS), calibrates=True),
        TrainingSet("known-facts", known_facts() * _WEIGHT_OF_KNOWN_FACTS),
        TrainingSet("wikibio", with_samples(biographies, 0), is_atypical=True),
        TrainingSet("wikibio", with_samples(biographies, SAMPLES), calibrates=True),
        TrainingSet(
            "ragtruth-peers", peers_as_samples(subset(answers, _PEER_ROWS)), calibrates=True
        ),
    ]


def subset(rows: Sequence[Row], count: int) -> list[Row]:
    """The first rows by the hash of their group: fixed, and blind to labels."""
    return sorted(rows, key=lambda row: hashlib.sha256(row.group.encode()).digest())[:count]
