"""The sentences that teach speech acts: written ones with labels, and those of the other sets."""

import gzip
import itertools
import json
import random
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from halu_guard.schema.errors import InputError
from halu_guard.text.citations import without_attribution
from halu_guard.text.clauses import clauses, has_question_mark, openings
from halu_guard.text.intent import Intent
from halu_guard.text.outline import pieces
from halu_guard.text.sentences import all_sentences
from halu_guard.training.intents.gaps import FILLERS
from halu_guard.training.judge.examples import Row
from halu_guard.training.judge.mix import is_held_out, training_rows

LABELS = ["aside", "opener", *get_args(Intent)]
ASIDE, OPENER = 0, 1
# How many rows each set gives. The everyday scenarios give all of their correct replies.
ROWS: dict[str, int | None] = {
    **dict.fromkeys(("everyday", "languages", "scenarios")),
    **{"assistant_chat": 700, "ragtruth": 600, "ragbench": 600},
    **{"halueval": 900, "sgd": 900, "tau_agents": 300},
}
_HELD_OUT = "held-out.toml"
_CHOICE = re.compile(r"\{(.*?)\}")
_LONGEST_PROMPT = 300

# "marked" is a clause of an everyday aside, which may be advice, and "opening" how a clause begins.
Origin = Literal["written", "reply", "marked", "opening", "user"]


@dataclass(frozen=True)
class Sentence:
    """`known` has the labels that are certain. `line` is the written line that it comes from."""

    text: str
    known: dict[str, bool]
    origin: Origin
    is_held_out: bool
    line: str = ""


def written_sentences(folder: Path) -> list[Sentence]:
    """Every wording of every line."""
    files = sorted(set(folder.glob("*.toml")) - {folder / FILLERS})
    if not files:
        raise InputError(f"{folder} has no sentences. Run the command from the checkout.")
    found = []
    for file in files:
        is_out = file.name == _HELD_OUT
        for group in tomllib.loads(file.read_text("utf-8"))["group"]:
            known = {label: key == "yes" for key in ("yes", "no") for label in _of(group, key)}
            for line in group["lines"].strip().splitlines():
                found += [Sentence(one, known, "written", is_out, line) for one in _wordings(line)]
    return found


def set_sentences(name: str, data: Path, everyday: Path) -> list[Sentence]:
    """The clauses of a set's replies and the sentences of its users, each once."""
    is_foreign = name == "languages"
    rows = _in_other_languages(everyday) if is_foreign else training_rows(name, data, everyday)
    # Only the correct reply of a scenario has its asides marked.
    if ROWS[name] is None:
        rows = [row for row in rows if not row["label"] and "reworded" not in row]
    chosen = random.Random(name).sample(rows, min(ROWS[name] or len(rows), len(rows)))
    found = (one for row in chosen for one in (*_of_reply(row), *_of_user(row)))
    return list({one.text: one for one in found}.values())


def _in_other_languages(everyday: Path) -> list[Row]:
    with gzip.open(everyday / "train.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [row for row in map(json.loads, lines) if row["task"] == "languages"]


def _of(group: dict[str, str], key: str) -> list[str]:
    labels = group.get(key, "").split()
    if unknown := set(labels) - set(LABELS):
        raise InputError(f"{sorted(unknown)} are no labels. The labels are {', '.join(LABELS)}.")
    return labels


def _wordings(line: str) -> list[str]:
    choices = [part.split("|") for part in _CHOICE.split(line)]
    joined = (" ".join("".join(parts).split()) for parts in itertools.product(*choices))
    return [one.replace(" 's", "'s") for one in joined]


def _of_reply(row: Row) -> Iterator[Sentence]:
    is_out = is_held_out(row)
    for piece in pieces(row["response"]):
        is_marked = any(a["start"] < piece.end and piece.start < a["end"] for a in _asides(row))
        bare = without_attribution(piece.wording)
        parts = [bare[start:end] for start, end in clauses(bare)]
        for clause in parts:
            known = {"aside": True, "question": True} if has_question_mark(clause) else {}
            if "asides" in row and not (is_marked or known) and len(parts) == 1:
                known = {"aside": False}
            yield Sentence(clause, known, "marked" if is_marked else "reply", is_out)
            yield from (Sentence(one, {}, "opening", is_out) for one in openings(clause))


def _asides(row: Row) -> list[dict[str, int]]:
    return list(row.get("asides", ()))


def _of_user(row: Row) -> Iterator[Sentence]:
    turns = [turn["content"] for turn in row.get("history", ()) if turn["role"] == "user"]
    for text in [*turns, *filter(None, [row.get("prompt")])][-2:]:
        for start, end in all_sentences(text[:_LONGEST_PROMPT])[:3]:
            said = text[start:end]
            known = {"question": True} if has_question_mark(said) else {}
            # HaluEval's prompts are instructions.
            if row["task"] == "general" and start == 0 and not known:
                known = {"request": True}
            yield Sentence(said, known, "user", is_held_out(row))
