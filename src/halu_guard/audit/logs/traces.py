"""A logged call: a request beside its response, or a run of Langfuse, LangSmith or OpenTelemetry.

These keep the parts of an exchange inside an input and an output, often as texts of JSON.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

from halu_guard.audit.logs.columns import Columns, fold
from halu_guard.audit.logs.conversations import is_conversation, system_prompt
from halu_guard.audit.logs.offered import offered_tools
from halu_guard.schema.errors import InputError
from halu_guard.schema.formats import is_message, is_reply
from halu_guard.schema.formats.message import role_of
from halu_guard.schema.formats.node import Node

# Gives the list or object that a text holds, or else the value itself.
Decode = Callable[[Any], Any]

_INPUTS = ("request", "body", "modelinput", "inputs", "input")
_OUTPUTS = ("outputs", "output")
_ONLY_IN_TRACES = {"outputs", "runtype", "traceid", "projectid", "bookmarked", "observations"}
_NOT_A_MODEL = (
    *("tool", "retriever", "embedding", "prompt", "parser"),
    *("event", "evaluator", "guardrail"),
)
_SPAN = {
    "response": "gen_ai.output.messages",
    "messages": "gen_ai.input.messages",
    "system": "gen_ai.system_instructions",
    "tools": "gen_ai.tool.definitions",
}
_KNOWN = Columns()


def is_other_step(row: Mapping[str, Any]) -> bool:
    """Whether it is the run of a tool, a retriever or the like, which holds no reply."""
    kind = Node(row, "")["run_type", "type"].label or ""
    return kind.lower() in _NOT_A_MODEL and _is_trace(row) and not is_message(row)


def holds_output(row: Mapping[str, Any]) -> bool:
    """Whether a reply may stand in it, though under none of the names of a reply."""
    return "outputs" in row or _SPAN["response"] in _attributes(row) or _is_response(row)


def opened(row: Mapping[str, Any], decode: Decode) -> dict[str, Any]:
    """The row with what its input and output hold as columns of its own."""
    if _SPAN["response"] in (attributes := _attributes(row)):
        own = {key: decode(attributes[name]) for key, name in _SPAN.items() if name in attributes}
        return {"id": Node(row, "")["span_id"].value} | dict(row) | own
    if _is_response(row):
        return {**row, "response": row}
    columns = with_input(row, decode)
    if _is_trace(row) and all(name == "output" for name, _ in _KNOWN.find(row, "response")):
        outputs = [columns.pop(name) for name in row if fold(name) in _OUTPUTS]
        return _with_output(columns, outputs[0], decode(outputs[0]))
    return columns


def with_input(row: Mapping[str, Any], decode: Decode) -> dict[str, Any]:
    """The row with what its input holds as columns. Those that it has itself count first."""
    own = dict(row)
    inner: dict[str, Any] = {}
    for name, value in row.items():
        if fold(name) in _INPUTS and (found := _input(decode(value), _is_trace(row))) is not None:
            inner |= found
            del own[name]
    return inner | {name: value for name, value in own.items() if value or name not in inner}


def _attributes(row: Mapping[str, Any]) -> Mapping[str, Any]:
    return attributes if isinstance(attributes := row.get("attributes"), Mapping) else row


def _is_response(row: Mapping[str, Any]) -> bool:
    """Whether the row is itself what a provider sent back."""
    is_whole = any(key in row for key in ("choices", "candidates", "stopReason", "object", "done"))
    return is_whole and "response" not in row and is_reply(row)


def _is_trace(row: Mapping[str, Any]) -> bool:
    names = set(map(fold, row))
    return bool(names & _ONLY_IN_TRACES and names.intersection(_OUTPUTS))


def _has(row: Mapping[str, Any], key: str) -> bool:
    return any(_KNOWN.find(row, key))


def _input(value: Any, is_trace: bool) -> dict[str, Any] | None:
    """The columns in a request, or in the arguments of a traced function."""
    if is_conversation(value):
        return _with_tools_apart(value) if is_trace else {"messages": value}
    if not isinstance(value, Mapping):
        return {"prompt": _unquoted(value)} if is_trace and isinstance(value, str) else None
    fields = dict(value)
    if isinstance(arguments := fields.get("kwargs"), Mapping) and "args" in fields:
        given = Node(fields["args"], "args")
        unnamed = given.value[0] if given.is_list and len(given.value) == 1 else given.value
        return (_input(unnamed, is_trace) or {}) | (_input(arguments, is_trace) or {})
    request = Node(fields, "")
    said = request["messages", "contents", "input", "prompts", "prompt"].value
    # LangChain logs a batch of one.
    if isinstance(said, list) and len(said) == 1 and not is_message(said[0]):
        said = said[0]
    found = {"system": system_prompt(fields)}
    if is_conversation(said) or (isinstance(said, list) and "messages" in fields):
        found["messages"] = said
    elif isinstance(said, str):
        found["prompt"] = said
    offered = {} if (tools := offered_tools(fields)) is None else {"tools": tools}
    if not is_trace:
        return found | offered if len(found) > 1 else None
    fields = {name: one for name, one in fields.items() if name not in ("id", "input", "messages")}
    # In an input, these are what the function was given, and never its reply.
    fields = {name: one for name, one in fields.items() if not _has({name: one}, "response")}
    if len(found) == 1 and fields and not _has(fields, "prompt"):
        found["prompt"] = _only_text(fields)
    return fields | found | offered


def _with_output(columns: dict[str, Any], given: Any, value: Any) -> dict[str, Any]:
    if value in (None, "", {}):
        raise InputError("the run has no output: it failed, or was exported before it ended.")
    if is_reply(value):
        return columns | {"response": value}
    if not isinstance(value, Mapping):
        text = _unquoted(given) if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        return columns | {"response": text}
    if is_conversation(messages := value.get("messages", [])):
        # A graph's step gives only what it added, and the whole graph gives all.
        is_added = role_of(Node(messages[0], "")) in ("assistant", "tool", None)
        before = columns.get("messages", []) if is_added else []
        return columns | {"messages": [*before, *messages[:-1]], "response": messages[-1]}
    fields = {name: one for name, one in value.items() if name != "id"}
    for name, one in _KNOWN.find(fields, "response"):
        if isinstance(one, str) or is_reply(one):
            return fields | columns | {"response": one, name: one}
    # It is a structured answer, or has one text under a name of the application's own.
    answer = {name: one for name, one in fields.items() if not _KNOWN.knows(name)} or fields
    return fields | columns | {"response": _only_text(answer)}


def _only_text(fields: Mapping[str, Any]) -> str:
    only = next(iter(fields.values())) if len(fields) == 1 else None
    return only if isinstance(only, str) else json.dumps(fields, ensure_ascii=False)


def _unquoted(text: str) -> str:
    """Langfuse exports a text as JSON too."""
    try:
        return str(json.loads(text)) if text.startswith('"') else text
    except ValueError:
        return text


def _with_tools_apart(messages: list[Any]) -> dict[str, Any]:
    """Langfuse adds the definition of each tool on offer, as if it were a tool's result."""

    def defines_tool(message: Node) -> bool:
        is_tool = message["role"].label == "tool" and not message["tool_call_id"]
        return is_tool and bool(message["content"]["function", "input_schema"])

    said = [message for message in messages if not defines_tool(Node(message, ""))]
    tools = [message["content"] for message in messages if defines_tool(Node(message, ""))]
    return {"messages": said} | ({"tools": tools} if tools else {})
