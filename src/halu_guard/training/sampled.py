"""Training rows without sources, most of them made from sets that have another shape."""

import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from halu_guard.schema.exchange import Exchange
from halu_guard.training.rows import Row

SAMPLES = 5
_PEERS = 3


def known_facts() -> list[Row]:
    """True answers that are full of names and dates."""
    answers = tomllib.loads(Path(__file__).with_name("known_facts.toml").read_text("utf-8"))
    return [
        Row(Exchange(response=answer, prompt=question), False, [], question, "all")
        for question, answer in answers.items()
    ]


def with_samples(rows: Sequence[Row], count: int) -> list[Row]:
    """The rows with just their first `count` samples."""
    return [_changed(row, (row.exchange.samples or ())[:count]) for row in rows]


def peers_as_samples(rows: Sequence[Row]) -> list[Row]:
    """Hide each row's sources, and let other answers to its question stand in for samples."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.group].append(row)
    return [
        _changed(
            row, tuple(o.exchange.response for o in groups[row.group] if o is not row)[:_PEERS]
        )
        for row in rows
    ]


def _changed(row: Row, samples: tuple[str, ...]) -> Row:
    changes = {"sources": None, "samples": samples or None}
    return replace(row, exchange=row.exchange.model_copy(update=changes))
