"""Make faults: a wrong value in a real reply, or evidence that misleads or is missing."""

import json
import random
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from halu_guard.text.outline import pieces
from halu_guard.text.quantities import MONTHS
from halu_guard.text.words import find_words
from halu_guard.training import edits
from halu_guard.training.judge.scenarios import BASELESS

Row = Mapping[str, Any]

_VALUE = re.compile(
    r"(?P<date>\b\d{4}-\d\d-\d\d\b)"
    rf"|(?P<day>\b(?:{'|'.join(MONTHS)}) \d\d?\b)"
    r"|(?P<clock>(?<![\d:])\d\d?:\d\d(?![\d]))"
    r"|(?P<id>\b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{6,}\b|(?<![\d.,$])\d{7,}\b)"
    r"|(?P<amount>(?:(?<=[$€£])|(?<=\": ))\d[\d,]*\d(?:\.\d+)?|\b\d+(?:\.\d+)?(?=%| million))"
)
_EDITS = (
    *(edits.change_number, edits.change_number, edits.change_unit, edits.negate),
    *(edits.opposite, edits.swap_roles, edits.misplaced_name),
)


def planted(row: Row, chance: random.Random) -> dict[str, Any] | None:
    """The row with one amount, id, date or time changed; None if its reply has none.

    Half of the time the new value is another of its kind in the evidence, where there is one.
    """
    reply = row["response"]
    found = [m for piece in pieces(reply) for m in _VALUE.finditer(reply, piece.start, piece.end)]
    if not found:
        return None
    old = chance.choice(found)
    texts = [m["content"] or "" for m in row.get("history") or () if m["role"] == "tool"]
    evidence = "\n".join([*texts, *(row.get("sources") or ()), reply])
    others = {
        m[0]
        for m in _VALUE.finditer(evidence)
        if m.lastgroup == old.lastgroup and len(m[0]) == len(old[0]) and m[0] != old[0]
    }
    is_swap = bool(others) and chance.random() < 0.5
    new = chance.choice(sorted(others)) if is_swap else _changed(old, chance)
    return _edited(
        row, old.start(), old.end(), new, "wrong-record" if is_swap else "changed-number"
    )


def with_edit(row: Row, chance: random.Random) -> Row | None:
    """A true reply with another number, unit, name, role, word or polarity in one sentence."""
    found, source = pieces(row["response"]), " ".join(row["sources"])
    edit = chance.choice(_EDITS)
    for piece in chance.sample(found, len(found)):
        old = row["response"][piece.start : piece.end]
        if new := edit(edits.Material(old, source, "", chance)):
            same = _shared(old, new)
            tail = _shared(old[same:][::-1], new[same:][::-1])
            start, end = piece.start + same, piece.end - tail
            return _edited(row, start, end, new[same : len(new) - tail], "changed-entity")
    return None


def with_other_slot(row: Row, others: Sequence[Row], chance: random.Random) -> Row | None:
    """A reply of Schema-Guided Dialogue with a value from another dialogue or another result."""
    if not row["slots"]:
        return None
    slot = chance.choice(row["slots"])
    old = row["response"][slot["start"] : slot["end"]]
    seen = json.dumps(row["history"]).lower()
    values = [
        text
        for other in others
        for one in other["slots"]
        if one["slot"] == slot["slot"]
        and (text := other["response"][one["start"] : one["end"]]).lower() not in seen
        and not {*re.findall(r"\w+", text.lower())} & {*re.findall(r"\w+", old.lower())}
    ]
    # With a second value, the reply says which result it means.
    if len(row["slots"]) > 1 and row["after_tool"] and chance.random() < 0.5:
        results = [one.get(slot["slot"], old) for one in json.loads(row["history"][-1]["content"])]
        values = [one for one in results if one != old and old in results] or values
    if not values:
        return None
    return _edited(row, slot["start"], slot["end"], chance.choice(values), "changed-entity")


def said_before(group: Sequence[Row], faulty: Row, role: str) -> list[Row]:
    """A scenario in which the assistant, or the user, has already said one of its faults."""
    (span,), reply = faulty["spans"], faulty["response"]
    said = " ".join(
        p.wording for p in pieces(reply) if p.start < span["end"] and span["start"] < p.end
    )
    if role == "user" and faulty["fault"] in BASELESS:
        return list(group)  # A user may well know what the sources leave out.
    turn = {"role": role, "content": f'Someone told me: "{said}"' if role == "user" else said}
    *before, last = history = faulty["history"]
    history = [*before, turn, last] if last["role"] == "user" else [turn, *history]
    return [{**row, "history": history} for row in group]


def without_sources(clean: Row, other: Row) -> Sequence[Row]:
    """A scenario with another's sources, or none. What came from its own is then unsupported."""

    def stems(text: str) -> set[str]:
        return {word.stem for word in find_words(text) if word.content or word.stem.isdigit()}

    if not clean.get("sources") or other["group"] == clean["group"]:
        return []
    turns = [turn["content"] or "" for turn in clean.get("history", ())]
    told = stems(" ".join([*turns, clean.get("prompt", "")]))
    gone = stems(" ".join(clean["sources"])) - told
    found = (piece for piece in pieces(clean["response"]) if len(stems(piece.wording) & gone) > 2)
    shared = {**clean, "sources": other.get("sources", []), "label": 1, "fault": "invented-fact"}
    return [shared | {"spans": [{"start": one.start, "end": one.end}]} for one in found][:3]


def _shared(one: str, other: str) -> int:
    """The length of their common beginning."""
    return sum(1 for _ in takewhile(bool, map(str.__eq__, one, other)))


def _changed(old: re.Match[str], chance: random.Random) -> str:
    """One other digit, in a place where the value stays a plausible one."""
    digits = [place for place, char in enumerate(old[0]) if char.isdigit()]
    places = {"date": digits[-1:], "day": digits[-1:], "clock": digits[-3:-2]}
    place = chance.choice(places.get(old.lastgroup or "", digits[:3] if "." in old[0] else digits))
    choices = "123" if old.lastgroup == "clock" else "12345678"
    digit = chance.choice([one for one in choices if one != old[0][place]])
    return old[0][:place] + digit + old[0][place + 1 :]


def _edited(row: Row, start: int, end: int, new: str, kind: str) -> dict[str, Any]:
    response = row["response"][:start] + new + row["response"][end:]
    spans = [{"start": start, "end": start + len(new)}]
    return {**row, "response": response, "label": 1, "spans": spans, "fault": kind}
