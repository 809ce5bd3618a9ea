"""A logged conversation is audited turn by turn: each reply, with the messages before it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from halu_guard.audit.logs import dialects
from halu_guard.audit.logs.fields import Fields
from halu_guard.audit.logs.line import Line
from halu_guard.schema.errors import InputError, name_of
from halu_guard.schema.formats import read_messages

_OF_ONE_REPLY = ("sources", "samples", "logprobs", "label", "spans")
_OF_EVERY_REPLY = ("group", "task", "split")


def messages_of(row: Mapping[str, Any]) -> Any:
    """A row's messages in OpenAI's format. A `system` text beside them comes first."""
    if not isinstance(row["messages"], list):
        return row["messages"]
    system = row.get("system")
    opening = [{"role": "system", "content": system}] if system and isinstance(system, str) else []
    return opening + list(map(dialects.message, row["messages"]))


def turns(line: Line, name: str, fields: Fields) -> Iterator[Line]:
    """An exchange for each assistant message that has text. Its id ends in the message's index."""
    row, messages = line.value, messages_of(line.value)
    if not isinstance(messages, list):
        raise InputError(f'"messages" must be a list of messages, got {name_of(messages)}.')
    if len(messages) > fields.limits.items:
        raise InputError(fields.limits.refusal("items", "the conversation has too many messages"))
    parsed = [{"role": m.role, "content": m.content} for m in read_messages(messages)]
    spoken = [place for place, message in enumerate(parsed) if message["role"] == "assistant"]
    if not spoken:
        raise InputError(
            "the conversation has no message of the assistant. If the reply stands beside it, "
            "name it with --map response=NAME."
        )
    # A tool call is left out, unless the row would otherwise go unmentioned.
    places = [place for place in spoken if parsed[place]["content"].strip()] or spoken[-1:]
    name = str(row.get("id", row.get("conversation_id", name)))
    shared = {"group": name} | _only(row, _OF_EVERY_REPLY)
    for place in places:
        # The row's own sources were retrieved for its newest question.
        own = _only(row, _OF_ONE_REPLY) if place == places[-1] else {}
        own |= _only(fields.of(messages[place]), _OF_ONE_REPLY)
        exchange = {"id": f"{name}#{place}", "response": parsed[place]["content"]}
        exchange |= {"history": parsed[:place], **shared, **own}
        yield replace(line, where=f"{line.where}, message {place}", value=exchange)


def joined(lines: Iterator[Line], fields: Fields) -> Iterator[Line]:
    """Join the rows of a file that has one message in each. Other rows pass as they are."""
    first: Line | None = None
    key: object = None
    held: list[Any] = []
    size = 0
    seen: set[object] = set()

    def close() -> Iterator[Line]:
        if first is None:
            return
        row = {"messages": held} | ({} if key is None else {"id": key})
        problem = None
        if key is not None and key in seen:
            problem = "this conversation's rows are not together. Sort by conversation, then time."
        elif size > fields.limits.row:
            problem = fields.limits.refusal("row", "the conversation has too many characters")
        seen.add(key)
        yield replace(first, value=row, problem=problem)

    for line in lines:
        message = None if line.problem else _message(line.value)
        if message is None:
            if not line.problem:
                yield from close()
                first = None
            yield line
            continue
        own = None if message.get("conversation_id") is None else str(message["conversation_id"])
        if first is None or own != key:
            yield from close()
            first, key, held, size = line, own, [], 0
        size += len(str(message))
        if size <= fields.limits.row and len(held) <= fields.limits.items:
            held.append(message)
    yield from close()


def _message(row: Any) -> dict[str, Any] | None:
    if not isinstance(row, dict) or "response" in row or "messages" in row:
        return None
    return row if dialects.is_message(row) or {"role", "content"} <= set(row) else None


def _only(row: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: row[key] for key in keys if row.get(key) is not None}
