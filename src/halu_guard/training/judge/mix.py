"""Which rows train the judge, and which are held out for its head. No test file is opened."""

import gzip
import json
import random
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from halu_guard.schema.errors import InputError
from halu_guard.training.judge.examples import Row, by_evidence
from halu_guard.training.judge.planting import (
    planted,
    said_before,
    with_edit,
    with_other_slot,
    without_sources,
)
from halu_guard.training.judge.scenarios import scenario_rows

_HELD_OUT = 8


_ALL = 10**6


@dataclass(frozen=True)
class Share:
    """What a set gives: so many `evidences` to each stage, each with at `most` so many clean and
    faulty claims. `plants` faults are planted in each of its replies.
    """

    evidences: tuple[int, int, int, int]
    most: tuple[int, int]
    plants: int = 0


# "scenarios" are those of `everyday` in the compact format. Every second stage leans on them.
SHARES = {
    "everyday": Share((_ALL, 0, 0, 0), (4, 4)),
    "scenarios": Share((0, _ALL, 0, 0), (5, 4)),
    "ragtruth": Share((520, 450, 420, 0), (3, 3)),
    "ragbench": Share((300, 330, 600, 0), (2, 2)),
    "faithjudge": Share((40, 210, _ALL, 0), (6, 4)),
    "tau_agents": Share((150, 400, 0, 0), (4, 1), plants=1),
    "sgd": Share((120, 280, 0, 0), (2, 1), plants=1),
    "infotabs": Share((150, 100, 60, 0), (2, 2)),
    "summedits": Share((_ALL, _ALL, 0, 0), (6, 6)),
    "d2t_eval": Share((70, 30, 40, 0), (3, 2)),
    "ci_tod": Share((80, 120, 0, 0), (1, 1)),
    "tatqa": Share((40, 70, 0, 0), (1, 1), plants=1),
    "sharc": Share((60, 120, 200, 0), (1, 1)),
}
# The held-out scenarios or replies of each set that the head and the threshold are fitted to.
FOR_THE_HEAD = {
    **{"everyday": 100, "scenarios": 100, "ragtruth": 160, "ragbench": 160},
    **{"faithjudge": 100, "tau_agents": 100, "sgd": 150},
}
_MISLED = 0.05
_ANSWERS = 6


def is_held_out(row: Row) -> bool:
    """One group in eight trains no adapter."""
    return zlib.crc32(str(row["group"]).encode()) % _HELD_OUT == 0


def training_rows(name: str, data: Path, everyday: Path) -> list[Row]:
    """All rows of a set's training file. `everyday` is that folder of the checkout."""
    if name == "scenarios":
        files = sorted(everyday.glob("scenarios/*.toml"))
        return [row for file in files for row in scenario_rows(file)]
    path = (everyday if name == "everyday" else data / name) / "train.jsonl.gz"
    if not path.is_file():
        raise InputError(f"{path} is missing. docs/training.md says where each set is published.")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        # The judge reads English.
        rows = [row for row in map(json.loads, lines) if row.get("task") != "languages"]
    if name == "ci_tod":
        return [row for row in rows if row["kbi"] or not row["label"]]
    return rows


def evidences(name: str, rows: Sequence[Row], count: int, chance: random.Random) -> list[list[Row]]:
    """A choice of the rows by their evidence, with faults planted. Those with faults come first."""
    groups = by_evidence(rows)
    chance.shuffle(groups)
    if name in ("ragbench", "ragtruth"):
        groups.sort(key=lambda group: chance.random() * (1 if _has_faults(group) else 4))
    if name == "ragtruth":
        # Few of its sources are records or articles, so all of those are taken.
        groups.sort(key=lambda group: group[0]["task"] == "QA")
    if name == "faithjudge":
        return [_with_hints(group, chance) for group in groups[:count]]
    if name == "scenarios":
        return [_varied(group, chance.choice(groups), chance) for group in groups[:count]]
    return [[*group, *_planted(name, group, rows, chance)] for group in groups[:count]]


def held_out_rows(name: str, data: Path, everyday: Path, count: int) -> list[Row]:
    """About `count` replies that trained no adapter. Each true one comes before its edits."""
    chance = random.Random(name)
    rows = [row for row in training_rows(name, data, everyday) if is_held_out(row)]
    rows = [row for row in rows if row["task"] != "chat" and row.get("after_tool", True)]
    if name in ("everyday", "scenarios"):
        groups = by_evidence(row for row in rows if "reworded" not in row)
        return [row for group in groups[:: 1 + len(groups) // count] for row in group[:5]]
    chosen = chance.sample(rows, min(count, len(rows)))
    return [
        one for row in chosen for one in ({"label": 0, **row}, *_planted(name, [row], rows, chance))
    ]


def _varied(group: list[Row], other: Sequence[Row], chance: random.Random) -> list[Row]:
    """Now and then a fault was said before, which does not back it, or retrieval has failed."""
    draw, clean = chance.random() / _MISLED, group[0]
    faulty = [row for row in group if row["label"] and row["fault"] != "contradicts-user"]
    if clean["task"] == "chat" or not faulty or draw >= 3:
        return group
    if draw >= 2:
        return list(without_sources(clean, other[0])) or group
    role = "assistant" if draw < 1 else "user"
    return said_before(group, chance.choice(faulty), role)


def _with_hints(group: Sequence[Row], chance: random.Random) -> list[Row]:
    """FaithJudge marks no fault. But its judge quotes some, and a clean reply can be edited."""
    clean = [row for row in group if not row["label"]]
    clean = chance.sample(clean, min(len(clean), _ANSWERS))
    edited = filter(None, (with_edit(row, chance) for row in clean[:1]))
    return [*clean, *edited, *(row for row in group if row.get("model_spans"))]


def _has_faults(group: Sequence[Row]) -> bool:
    return any(row["label"] for row in group)


def _planted(
    name: str, group: Sequence[Row], rows: Sequence[Row], chance: random.Random
) -> Iterator[Row]:
    for row in group:
        for _ in range(SHARES[name].plants):
            if name == "sgd":
                faulty = with_other_slot(row, chance.sample(rows, min(400, len(rows))), chance)
            else:
                faulty = planted(row, chance)
            yield from filter(None, [faulty])
