"""Train the judge of the conversation, which reads a claim beside earlier turns or beside calls.

It starts from the judge of sources, and learns that silence is a fault only where a reply claims to
remember something, or to have done it.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from halu_guard.annotate.recalled import match_recalled
from halu_guard.evidence.index import Index
from halu_guard.evidence.matching import carried
from halu_guard.evidence.memory import Memory
from halu_guard.evidence.questions import question_of
from halu_guard.models.adapter import Adapter
from halu_guard.models.bundle import Models
from halu_guard.models.embedder import Embedder
from halu_guard.training.judge.course import Course, Progress, follow
from halu_guard.training.judge.examples import (
    ASIDE,
    CLEAN,
    SUPPORTED,
    Example,
    Labelled,
    Row,
    by_evidence,
    choice_of,
    deed_example,
    evidence_of,
    labelled_claims,
)
from halu_guard.training.judge.mix import is_held_out, training_rows
from halu_guard.training.judge.scenarios import BASELESS
from halu_guard.training.judge.undoing import (
    Undoing,
    may_report_action,
    misplaced,
    says_done,
    undone,
    with_lookup,
)

_ALL = 10**6
# For each set: how many conversations it gives, and how many clean and faulty claims of each.
_CHATS = {
    **{"conversations": (_ALL, 3, 3), "everyday": (_ALL, 3, 4), "aimed": (100, 2, 2)},
    **{"scenarios": (60, 2, 2), "generated": (120, 1, 1), "assistant_chat": (450, 2, 0)},
}
_DEEDS = {
    **{"conversations": (_ALL, 3, 2), "everyday": (60, 2, 1), "aimed": (50, 2, 2)},
    **{"tau_agents": (190, 1, 1)},
}
_RATES = (0.7, 0)
_LENGTHENED = 0.07
_FILLING_CHATS = 3
_LOOKED_UP = 20


def train_turn_judge(
    start: Adapter, data: Path, everyday: Path, folder: Path, models: Models, progress: Progress
) -> Adapter:
    """`start` is the judge of sources."""

    def examples(_: int) -> list[Example]:
        return turn_examples(data, everyday, models.embedder, progress)

    course = Course("turns", start.model, [_RATES], examples, start)
    return follow(course, folder, models.device, progress)


def turn_examples(
    data: Path, everyday: Path, embedder: Embedder, progress: Progress
) -> list[Example]:
    """In the order of training. A fault stays beside the sentence that it was made from."""

    def rows_of(name: str) -> list[Row]:
        return [row for row in training_rows(name, data, everyday) if not is_held_out(row)]

    chance, groups = random.Random("turns"), []
    filling = [row["history"] for row in rows_of("assistant_chat") if row.get("history")]
    for name, (count, clean, faulty) in progress(list(_CHATS.items()), "Chats"):
        chats = by_evidence(filter(is_chat, rows_of(name)))
        for group in chance.sample(chats, min(count, len(chats))):
            is_long = name != "assistant_chat" and chance.random() < _LENGTHENED
            own = lengthened(group, chance.sample(filling, _FILLING_CHATS)) if is_long else group
            groups.append(chat_examples(own, (clean, faulty), chance, embedder))
    for name, (count, clean, faulty) in progress(list(_DEEDS.items()), "Deeds"):
        every = by_evidence(rows_of(name))
        # Most of the real agents' replies report no change.
        acting = [one for one in every if _has_deeds(one) or name == "tau_agents"]
        acting.sort(key=lambda one: chance.random() * (1 if _has_deeds(one) else 6))
        for group in acting[:count]:
            variants = _with_undone(group, chance, is_real=name == "tau_agents")
            groups.append([e for own in variants for e in _deeds(own, (clean, faulty), chance)])
        sourced = [one[0] for one in every if one[0].get("sources")]
        for row in chance.sample(sourced, min(len(sourced), _LOOKED_UP)):
            groups.append(_deeds([with_lookup(row, chance)], (1, 0), chance))
    chance.shuffle(groups)
    return [example for group in groups for example in group]


def is_chat(row: Row) -> bool:
    """Whether it has earlier turns alone, and no fault that they could not show."""
    is_provable = row.get("fault") not in BASELESS - {"invented-memory"}
    has_turns = row["task"] == "chat" or ("label" not in row and bool(row.get("history")))
    return has_turns and is_provable and not row.get("sources")


def lengthened(group: Sequence[Row], filling: Sequence[Sequence[Row]]) -> list[Row]:
    """With other conversations put in before the last round, or two if there is no prompt."""
    history = group[0]["history"]
    rounds = [place for place, turn in enumerate(history) if turn["role"] == "user"]
    cut = rounds[-1] if group[0].get("prompt") else rounds[max(len(rounds) - 2, 0)]
    longer = [*history[:cut], *(turn for chat in filling for turn in chat), *history[cut:]]
    return [{**row, "history": longer} for row in group]


def chat_examples(
    rows: Sequence[Row], most: tuple[int, int], chance: random.Random, embedder: Embedder
) -> list[Example]:
    """At `most` so many clean and so many faulty claims, beside the earlier turns."""
    evidence, found = evidence_of(rows[0]), []
    memory = Memory(Index(evidence.items), embedder)
    for one in choice_of(labelled_claims(rows, evidence.question), most, chance):
        match = match_recalled(one.claim, one.before, memory, evidence.question or "")
        faults = (
            None if one.faults is None else carried(one.faults, one.claim.text, match.statement)
        )
        # What no turn speaks of needs no evidence here.
        allowed = ASIDE if one.allowed[3] and one.allowed[1] else one.allowed
        labelled = replace(one, allowed=allowed, is_action=None)
        found.append(Example(labelled, match, question_of(match, memory.index), faults))
    return found


def _has_deeds(group: Sequence[Row]) -> bool:
    return any(row.get("actions") or "action" in row.get("fault", "") for row in group)


def _with_undone(
    group: Sequence[Row], chance: random.Random, *, is_real: bool
) -> Iterator[Sequence[Row]]:
    """Scenarios have faults of their own, so only some of them are undone too."""
    yield group
    ways: Sequence[Undoing] = get_args(Undoing)
    ways = ["removed", *ways[1:][: chance.random() < 0.3]] if is_real else [chance.choice(ways)]
    changed = [undone(group[0], how, chance) for how in ways if is_real or chance.random() < 0.5]
    changed += [misplaced(group[0], chance)] if is_real else []
    yield from ([row] for row in changed if row)


def _deeds(rows: Sequence[Row], most: tuple[int, int], chance: random.Random) -> list[Example]:
    """True and false claims of an action, and now and then a sentence that only sounds like one."""
    evidence = evidence_of(rows[0])
    claims = labelled_claims(rows, evidence.question)
    false = [one for one in claims if "action" in one.kind]
    clean = [one for one in claims if not one.is_faulty]
    true = [replace(one, allowed=SUPPORTED) for one in clean if one.is_action]
    others = [_as_no_deed(one, rows[0]) for one in clean if not one.is_action]
    # A fault of another kind is for the judge of sources to find.
    wrong = [one for one in claims if one.is_faulty and one.is_action is False]
    others += [replace(one, allowed=ASIDE, faults=()) for one in wrong[:1]]
    others.sort(key=lambda one: chance.random() + (not _sounds_done(one)))
    chosen = chance.sample(true, min(len(true), max(most[0] - 1, 1)))
    chosen += others[: most[0] - len(chosen)]
    chosen += chance.sample(false, min(len(false), most[1]))
    index = Index(evidence.items)
    return [deed_example(one, index, evidence.question or "") for one in chosen]


def _sounds_done(one: Labelled) -> bool:
    return says_done(one.claim.statement) or may_report_action(one.claim.statement)


def _as_no_deed(one: Labelled, row: Row) -> Labelled:
    """Where nobody marked the actions, a true sentence may be one all the same."""
    is_known = one.is_action is False and ("asides" in row or not _sounds_done(one))
    return replace(one, allowed=ASIDE if is_known else CLEAN)
