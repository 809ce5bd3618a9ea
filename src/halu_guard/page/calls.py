"""A tool call as the terminal, the table and the page show it."""

import json
from typing import NamedTuple

from halu_guard.schema.messages import ToolCall
from halu_guard.schema.report import Argument, Call

_MOST_ARGUMENTS = 12


class ShownCall(NamedTuple):
    """`faults` are those of the call as a whole, and `omitted` counts the arguments left out."""

    text: str
    faults: str
    arguments: list[Argument]
    omitted: int


def shown_call(call: Call) -> ShownCall:
    """Of many arguments, the flagged ones are kept first."""
    places = sorted(range(len(call.arguments)), key=lambda at: not call.arguments[at].flagged)
    arguments = [call.arguments[at] for at in sorted(places[:_MOST_ARGUMENTS])]
    faults = call.reason or ""
    for argument in (one for one in call.arguments if one.flagged):
        faults = faults.replace(argument.reason or "", "")
    text = ToolCall(call.id, call.name, {one.path: one.value for one in call.arguments}).text
    return ShownCall(text, faults.strip(), arguments, len(places) - len(arguments))


def as_json(value: object) -> str:
    """An argument's value, with quotes around a text."""
    return json.dumps(value, ensure_ascii=False, default=str)
