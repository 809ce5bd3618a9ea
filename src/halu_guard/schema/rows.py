"""The rows that `check_many` takes, and those that a conversation is made of."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.formats import read_tools
from halu_guard.schema.messages import Message


def listed(exchanges: object) -> list[object]:
    """The rows as they were given. Each is parsed later, so that a bad one costs only itself."""
    if isinstance(exchanges, str | Mapping | Exchange) or not isinstance(exchanges, Iterable):
        raise InputError("check_many takes a list of exchanges; use check for a single one.")
    return list(exchanges)


def id_of(row: object) -> object:
    """Also of a row that cannot be parsed."""
    return row.get("id") if isinstance(row, Mapping) else getattr(row, "id", None)


def turns_of(messages: Sequence[Message], tools: object) -> list[dict[str, Any]]:
    """A row for each assistant turn, with the messages before it as its history."""
    offered = None if tools is None else read_tools(tools)
    return [
        {"id": place, "response": message, "history": messages[:place], "tools": offered}
        for place, message in enumerate(messages)
        if message.role == "assistant"
    ]
