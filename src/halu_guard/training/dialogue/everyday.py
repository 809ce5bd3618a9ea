"""The conversations that train the shipped network beside DiaHalu's.

All are from the groups that trained no judge, whose verdicts on the others are too good.
"""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from halu_guard.papers.dialogue.classes import CLASSES
from halu_guard.schema.formats import read_messages
from halu_guard.training.dialogue.labelled import Dialogue, Round
from halu_guard.training.judge.examples import Row, by_evidence
from halu_guard.training.judge.mix import is_held_out, training_rows
from halu_guard.training.judge.scenarios import BASELESS
from halu_guard.training.judge.turns import is_chat

REAL = "assistant_chat"
_WITH_TOOLS = 30


def everyday_dialogues(data: Path, everyday: Path) -> list[Dialogue]:
    """Only the last reply of each has a label. Those of the task `REAL` are taken as true."""

    def rows_of(*names: str) -> list[Row]:
        every = (row for name in names for row in training_rows(name, data, everyday))
        return list(filter(is_held_out, every))

    scenarios = rows_of("everyday", "scenarios", "aimed", "conversations")
    chats = by_evidence(filter(is_chat, scenarios))
    agents = by_evidence(filter(_can_be_denied_by_a_tool, scenarios))
    agents = random.Random(0).sample(agents, min(len(agents), _WITH_TOOLS))
    return [
        *(_dialogue(row, REAL) for row in rows_of(REAL) if row.get("history")),
        *(_dialogue(row, "everyday chat") for group in chats for row in _true_and_false(group)),
        *(_dialogue(row, "everyday tools") for group in agents for row in _true_and_false(group)),
    ]


def _can_be_denied_by_a_tool(row: Row) -> bool:
    has_result = any(turn["role"] == "tool" for turn in row.get("history") or ())
    return has_result and not row.get("sources") and row.get("fault") not in BASELESS


def _true_and_false(group: Sequence[Row]) -> Iterator[Row]:
    chance = random.Random(str(group[0]["group"]))
    for label in (0, 1):
        if rows := [row for row in group if row["label"] == label]:
            yield chance.choice(rows)


def _dialogue(row: Row, task: str) -> Dialogue:
    asked = [{"role": "user", "content": row["prompt"]}] if row.get("prompt") else []
    reply = {"role": "assistant", "content": row["response"]}
    messages = read_messages([*(row.get("history") or ()), *asked, reply])
    label = CLASSES.index("incoherence" if row.get("label") else "clean")
    return Dialogue(messages, (Round((len(messages) - 1,), label),), label, str(row["group"]), task)
