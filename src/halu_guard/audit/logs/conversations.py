"""A logged conversation is audited turn by turn: each reply, with the messages before it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from halu_guard.audit.logs.line import Line
from halu_guard.schema.errors import InputError
from halu_guard.schema.formats import is_message, read_messages
from halu_guard.schema.formats.langchain import unwrapped
from halu_guard.schema.formats.node import Node
from halu_guard.schema.limits import Limits
from halu_guard.schema.messages import Reply, written

_OF_ONE_REPLY = ("sources", "samples", "logprobs", "label", "spans", "unlabelled_spans")
_OF_EVERY_REPLY = ("group", "task", "split", "tools")


def is_conversation(value: Any) -> bool:
    """Whether it is a list that starts with a message."""
    return isinstance(value, list) and bool(value) and is_message(value[0])


def system_prompt(request: Mapping[str, Any]) -> str | list[Any] | None:
    """The text or the blocks that a request keeps beside its messages."""
    node = Node(request, "")
    names = ("system", "instructions", "system_instruction")
    found = node[names] or node["config"][names]
    value = (found["parts"] or found).value
    return value if value and isinstance(value, str | list) else None


def with_system(row: Mapping[str, Any], messages: Any) -> Any:
    """The messages, after the system prompt that the row has beside them."""
    system = system_prompt(row)
    if system is None or not isinstance(messages, list):
        return messages
    return [{"role": "system", "content": system}, *messages]


def reply_fields(reply: Reply, history: Any) -> dict[str, Any]:
    """The keys of an exchange that a reply fills. What came with it goes after the history."""
    fields: dict[str, Any] = {"response": reply.text}
    if reply.logprobs:
        fields["logprobs"] = reply.logprobs
    if reply.tool_calls:
        fields["tool_calls"] = list(map(asdict, reply.tool_calls))
    if reply.citations:
        fields["provider_citations"] = list(map(asdict, reply.citations))
    if (evidence := reply.evidence) and isinstance(history, list | None):
        history = [*(history or ()), written(evidence)]
    return fields if history is None else fields | {"history": history}


def turns(
    line: Line, name: str, limits: Limits, keyed: Callable[[Mapping[str, Any]], Mapping[str, Any]]
) -> Iterator[Line]:
    """An exchange for each assistant message with text or calls. Its id ends in its index.

    `keyed` puts a message's own sources and labels under our keys.
    """
    row, messages = line.value, with_system(line.value, line.value["messages"])
    if isinstance(messages, list) and len(messages) > limits.items:
        raise InputError(limits.refusal("items", "the conversation has too many messages"))
    parsed = read_messages(messages)
    history = list(map(written, parsed))
    spoken = [place for place, message in enumerate(parsed) if message.role == "assistant"]
    if not spoken:
        raise InputError(
            "the conversation has no message of the assistant. If the reply stands beside it, "
            "name it with --map response=NAME."
        )
    # A message with neither is left out, unless the row would otherwise go unmentioned.
    calling = {place for place in spoken if Reply(parsed[place]).tool_calls}
    worded = [place for place in spoken if parsed[place].text.strip()] or spoken[-1:]
    name = str(row.get("id", row.get("conversation_id", name)))
    shared = {"group": name} | _only(row, _OF_EVERY_REPLY)
    for place in sorted({*worded, *calling}):
        # The row's own sources were retrieved for its newest question. Their silence flags no call.
        own = _only(row, _OF_ONE_REPLY) if place == worded[-1] else {}
        own |= {} if parsed[place].text.strip() else _only(row, ("sources",))
        fields = unwrapped(Node(messages[place], "")).fields
        own |= _only(keyed(fields), _OF_ONE_REPLY)
        exchange = {"id": f"{name}#{place}", **reply_fields(Reply(parsed[place]), history[:place])}
        exchange |= shared | own
        yield replace(line, where=f"{line.where}, message {place}", value=exchange)


def joined(lines: Iterator[Line], limits: Limits) -> Iterator[Line]:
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
        elif size > limits.row:
            problem = limits.refusal("row", "the conversation has too many characters")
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
        if size <= limits.row and len(held) <= limits.items:
            held.append(message)
    yield from close()


def _message(row: Any) -> dict[str, Any] | None:
    if not isinstance(row, dict) or "response" in row or "messages" in row:
        return None
    return row if is_message(row) or {"role", "content"} <= set(row) else None


def _only(row: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: row[key] for key in keys if row.get(key) is not None}
