"""Which rows train the judge, and which are held out for its head. No test file is opened."""

import gzip
import json
import random
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from halu_guard.schema.errors import InputError
from halu_guard.training.dialogue.generated import judge_rows
from halu_guard.training.judge.examples import Row, by_evidence
from halu_guard.training.judge.planting import (
    planted,
    said_before,
    with_edit,
    with_other_slot,
    without_sources,
)
from halu_guard.training.judge.scenarios import scenario_rows
from halu_guard.training.judge.undoing import Undoing, undone, with_actions, with_lookup

_HELD_OUT = 8


_ALL = 10**6


@dataclass(frozen=True)
class Stage:
    """At most so many `claims`, at a rate of learning between two shares of the full one.

    `shares` has for each set how many evidences it gives, and how many clean and how many faulty
    claims of each at most. The sets in `deeds` give their claimed actions beside the calls alone.
    """

    rates: tuple[float, float]
    claims: int
    shares: Mapping[str, tuple[int, int, int]]
    deeds: tuple[str, ...] = ()


# "scenarios" are those of `everyday` in the compact format, less the "aimed" ones.
_AIMED = ("deeds-", "memory-", "rules-")
STAGES = (
    Stage(
        (1, 1),
        _ALL,
        {
            **{"everyday": (_ALL, 4, 4), "ragtruth": (520, 3, 3), "ragbench": (300, 2, 2)},
            **{"faithjudge": (40, 3, 2), "tau_agents": (150, 4, 1), "sgd": (120, 2, 1)},
            **{"infotabs": (150, 2, 2), "summedits": (_ALL, 6, 6), "d2t_eval": (70, 3, 2)},
            **{"ci_tod": (80, 1, 1), "tatqa": (40, 1, 1), "sharc": (60, 1, 1)},
        },
    ),
    Stage(
        (1, 0),
        _ALL,
        {
            **{"scenarios": (_ALL, 7, 6), "ragtruth": (450, 5, 5), "ragbench": (330, 4, 4)},
            **{"faithjudge": (210, 5, 4), "tau_agents": (400, 6, 3), "sgd": (280, 4, 3)},
            **{"infotabs": (100, 4, 4), "summedits": (_ALL, 8, 8), "d2t_eval": (30, 5, 4)},
            **{"ci_tod": (120, 3, 3), "tatqa": (70, 3, 3), "sharc": (120, 3, 3)},
        },
    ),
    Stage(
        (0.7, 0.7),
        2560,
        {
            **{"ragtruth": (420, 3, 3), "ragbench": (600, 2, 2), "faithjudge": (_ALL, 6, 4)},
            **{"infotabs": (60, 2, 2), "d2t_eval": (40, 3, 2), "sharc": (200, 1, 1)},
        },
    ),
    Stage(
        (0.7, 0),
        17_600,
        {
            **{"scenarios": (800, 2, 2), "everyday": (_ALL, 3, 2)},
            **{"ragtruth": (200, 3, 2), "ragbench": (220, 2, 1), "faithjudge": (120, 5, 2)},
            **{"tau_agents": (420, 3, 1), "sgd": (160, 2, 1), "ci_tod": (100, 1, 1)},
            **{"tatqa": (60, 1, 1), "sharc": (80, 1, 1), "infotabs": (30, 2, 2)},
            **{"generated": (260, 1, 1), "aimed": (_ALL, 4, 5)},
        },
        deeds=("aimed", "scenarios", "everyday", "tau_agents"),
    ),
)
# These have no faults marked, so one is planted in each reply.
_PLANTED = ("tau_agents", "sgd", "tatqa")
# The held-out scenarios or replies of each set that the head and the threshold are fitted to.
FOR_THE_HEAD = {
    **{"everyday": 100, "scenarios": 100, "ragtruth": 160, "ragbench": 160},
    **{"faithjudge": 100, "tau_agents": 100, "sgd": 150, "aimed": 70},
}
_MISLED = 0.05
_LOOKED_UP = 0.03
_ANSWERS = 6


def is_held_out(row: Row) -> bool:
    """One group in eight trains no adapter."""
    return zlib.crc32(str(row["group"]).encode()) % _HELD_OUT == 0


def training_rows(name: str, data: Path, everyday: Path) -> list[Row]:
    """All rows of a set's training file. `everyday` is that folder of the checkout."""
    if name == "generated":
        return list(judge_rows())
    if name in ("scenarios", "aimed"):
        files = sorted(everyday.glob("scenarios/*.toml"))
        files = [file for file in files if file.name.startswith(_AIMED) == (name == "aimed")]
        return [row for file in files for row in scenario_rows(file)]
    if name == "conversations":
        files = sorted(everyday.glob("conversations/*.toml"))
        return [row for file in files for row in scenario_rows(file)]
    path = (everyday if name == "everyday" else data / name) / "train.jsonl.gz"
    if not path.is_file():
        raise InputError(f"{path} is missing. docs/training.md says where each set is published.")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        # The judge reads English.
        rows = [row for row in map(json.loads, lines) if row.get("task") != "languages"]
    if name == "tau_agents":
        return list(map(with_actions, rows))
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
    if name in ("scenarios", "aimed"):
        return [_varied(group, chance.choice(groups), chance) for group in groups[:count]]
    return [[*group, *_planted(name, group, rows, chance)] for group in groups[:count]]


def deed_evidences(rows: Sequence[Row], chance: random.Random) -> Iterator[list[Row]]:
    """Each exchange that claims an action, as it is, and with its deciding call undone."""
    for group in by_evidence(rows):
        if any(row.get("actions") or "action" in row.get("fault", "") for row in group):
            yield group
            if row := undone(group[0], chance.choice(get_args(Undoing)), chance):
                yield [row]
        elif group[0].get("sources") and chance.random() < _LOOKED_UP:
            yield [with_lookup(group[0], chance)]


def held_out_rows(name: str, data: Path, everyday: Path, count: int) -> list[Row]:
    """About `count` replies that trained no adapter. Each true one comes before its edits."""
    chance = random.Random(name)
    rows = [row for row in training_rows(name, data, everyday) if is_held_out(row)]
    rows = [row for row in rows if row["task"] != "chat" and row.get("after_tool", True)]
    if name in ("everyday", "scenarios", "aimed"):
        groups = by_evidence(row for row in rows if "reworded" not in row)
        return [row for group in groups[:: 1 + len(groups) // count] for row in _some(group)]
    chosen = chance.sample(rows, min(count, len(rows)))

    def with_edits(row: Row) -> list[Row | None]:
        unearned = undone(row, chance.choice(get_args(Undoing)), chance)
        return [{"label": 0, **row}, *_planted(name, [row], rows, chance), unearned]

    return [one for row in chosen for one in with_edits(row) if one]


def _some(group: Sequence[Row]) -> list[Row]:
    """A scenario's true reply, its first faults, and all those about actions, which are rare."""
    return [row for n, row in enumerate(group) if n < 5 or "action" in row.get("fault", "")]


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
    for row in group if name in _PLANTED else ():
        if name == "sgd":
            faulty = with_other_slot(row, chance.sample(rows, min(400, len(rows))), chance)
        else:
            faulty = planted(row, chance)
        yield from filter(None, [faulty])
