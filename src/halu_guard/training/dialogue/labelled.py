"""Labelled dialogues: DiaHalu as it is published, or a user's own."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from halu_guard.audit.logs import read_lines
from halu_guard.papers.dialogue.classes import CLASSES, Fault
from halu_guard.schema.errors import InputError, describe, first_line
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.formats import read_messages
from halu_guard.schema.messages import Message, Role

_MARKER = re.compile(r"^[ \t]*([AB])(\d+)(?: ?[:：]| (?=[A-Z]))", re.M)
_OTHER_SIDE: dict[Role, Role] = {"user": "assistant", "assistant": "user"}


@dataclass(frozen=True)
class Round:
    """The messages that one label is about. `label` is a place in CLASSES, or None if unknown."""

    places: tuple[int, ...]
    label: int | None


@dataclass(frozen=True)
class Dialogue:
    """`label` is the class of the first fault, or 0 for a clean dialogue."""

    messages: tuple[Message, ...]
    rounds: tuple[Round, ...]
    label: int
    group: str
    task: str

    def prefix(self, place: int) -> Exchange:
        """One message as a reply to those before it. Whoever speaks it is the assistant."""
        history = self.messages[:place]
        if self.messages[place].role == "user":
            history = tuple(
                replace(message, role=_OTHER_SIDE.get(message.role, message.role))
                for message in history
            )
        return Exchange(response=self.messages[place].content, history=history)


class _Label(BaseModel):
    fault: Fault | None = None


class _Own(BaseModel):
    messages: list[Any] = Field(min_length=1)
    group: str | int | None = None
    task: str = "all"


class _OwnLabels(BaseModel):
    messages: list[_Label]


def read_dialogues(path: Path) -> list[Dialogue]:
    """All of a file. A broken row stops the run, since skipping it would bend a figure."""
    dialogues = []
    for line in read_lines(path):
        try:
            if line.problem:
                raise InputError(line.problem)
            row = line.value
            is_diahalu = isinstance(row, Mapping) and {"text", "index", "domain"} <= set(row)
            dialogues.append(_diahalu(row) if is_diahalu else _own(row, line.where))
        except (InputError, ValidationError) as error:
            cause = describe(error) if isinstance(error, ValidationError) else error
            raise InputError(f"{line.where}: {cause}") from None
    if not dialogues:
        raise InputError(f'{path} has no rows. Give one {{"messages": [...]}} per line.')
    return dialogues


def _own(row: object, where: str) -> Dialogue:
    own, labels = _Own.model_validate(row), _OwnLabels.model_validate(row).messages
    messages = read_messages(own.messages)
    rounds, first = [], 0
    for place, (message, label) in enumerate(zip(messages, labels, strict=True)):
        if message.role == "assistant" and message.content.strip():
            number = CLASSES.index(label.fault or "clean")
            is_known = not first or "fault" in label.model_fields_set
            rounds.append(Round((place,), number if is_known else None))
            first = first or number
        elif label.fault:
            raise InputError(f'"messages[{place}]" has a "fault"; put it on an assistant\'s text.')
    group = where if own.group is None else str(own.group)
    return Dialogue(messages, tuple(rounds), first, group, own.task)


def _diahalu(row: Any) -> Dialogue:
    try:
        faults = [
            (int(number), CLASSES.index(re.sub("[ -]", "_", kind.lower())))
            for number, kind in json.loads(row["index"])
        ]
        _, *parts = _MARKER.split(row["text"])
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"not a row of DiaHalu ({first_line(error)}). Use the file as it is published."
        ) from None
    messages: list[Message] = []
    judged: dict[int, list[int]] = {}
    for speaker, number, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        # In Chit-Chat both speakers are machines, and a label does not say which one it means.
        if speaker == "B" or row["domain"] == "Chit-Chat":
            judged.setdefault(int(number), []).append(len(messages))
        messages.append(Message.of("user" if speaker == "A" else "assistant", text.strip()))
    named = dict(reversed(faults))
    # Only a fault's first occurrence is marked, so later rounds are not known to be clean.
    rounds = tuple(
        Round(tuple(places), named.get(number, None if named and number > min(named) else 0))
        for number, places in judged.items()
    )
    # Some dialogues open with the same question, and must not be split apart.
    group = messages[0].content if messages else ""
    return Dialogue(tuple(messages), rounds, faults[0][1] if faults else 0, group, row["domain"])
