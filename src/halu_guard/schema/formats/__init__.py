"""Read messages and replies in any provider's form, as dicts or as an SDK's own objects.

Each format has one module, which reads its blocks. No SDK is imported.
"""

from collections.abc import Iterable, Iterator, Mapping, ValuesView
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel

from halu_guard.schema.errors import InputError
from halu_guard.schema.formats import reply, tools
from halu_guard.schema.formats.blocks import read_content
from halu_guard.schema.formats.logprobs import read_tokens
from halu_guard.schema.formats.message import is_message, read_message
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.reply import is_reply
from halu_guard.schema.messages import Message, Reply, Tool, ToolCall, ToolResult, Unread

__all__ = [
    "is_message",
    "is_reply",
    "logprobs_in",
    "read_logprobs",
    "read_messages",
    "read_prompt",
    "read_reply",
    "read_tool_calls",
    "read_tools",
]


def read_messages(messages: object, name: str = "messages") -> tuple[Message, ...]:
    """One `Message` per item. An `InputError` names the one at fault as `name[index]`."""
    if isinstance(messages, str | bytes | Mapping | BaseModel) or not isinstance(
        messages, Iterable
    ):
        raise Node(messages, name).wrong("a list of messages")
    with _shallow(name):
        return tuple(
            one if isinstance(one, Message) else read_message(Node(one, f"{name}[{index}]"))
            for index, one in enumerate(messages)
        )


def read_reply(response: object, name: str = "response") -> Reply:
    """A text, a response object, a choice, a message or a list of blocks."""
    with _shallow(name):
        return reply.read_reply(Node(response, name))


def read_prompt(prompt: object, name: str = "prompt") -> Message:
    """The user's turn: a text, a message or a list of blocks."""
    node = Node(prompt, name)
    wanted = "a text, the user's message or its blocks"
    with _shallow(name):
        if node["role", "from", "lc"] or is_message(prompt):
            message = read_message(node)
            if message.role in ("system", "assistant"):
                raise InputError(f'"{name}" must be a message of the user.')
            return message
        blocks = node.objects() if node.is_list else [node] if node.is_object else []
        if any(one["role"] or "response_metadata" in one for one in blocks):
            raise InputError(f'"{name}" must be one turn. Pass a list of messages as "history".')
        if not node.is_text and not blocks:
            raise node.wrong(wanted)
        parts = read_content(Node([prompt], name) if node.is_object else node)
    if node.is_object and all(isinstance(part, Unread) for part in parts) and not node.type:
        raise node.wrong(wanted)
    is_result = bool(parts) and all(isinstance(part, ToolResult) for part in parts)
    return Message("tool" if is_result else "user", tuple(parts))


def read_logprobs(logprobs: object, name: str = "logprobs") -> list[dict[str, Any]] | None:
    """Any provider's log-probabilities, as OpenAI's list of tokens."""
    return read_tokens(Node(list(logprobs) if isinstance(logprobs, Iterator) else logprobs, name))


def logprobs_in(responses: Iterable[object]) -> list[dict[str, Any]] | None:
    """The log-probabilities in a provider's raw response, or in the chunks of its stream."""
    found = (reply.tokens_of(Node(one, "response")) or () for one in responses)
    return [token for tokens in found for token in tokens] or None


def read_tool_calls(calls: object, name: str = "tool_calls") -> tuple[ToolCall, ...]:
    """Any provider's or framework's calls."""
    with _shallow(name):
        return tuple(tools.read_calls(_listed(calls, name)))


def read_tools(offered: object, name: str = "tools") -> tuple[Tool, ...]:
    """Any provider's definitions of tools, a framework's tools, functions, or only their names."""
    with _shallow(name):
        return tuple(tools.read_tools(_listed(offered, name)))


def _listed(value: object, name: str) -> Node:
    node = Node(list(value) if isinstance(value, Iterator | ValuesView | set) else value, name)
    if not (node.is_list or node.is_object or callable(value)):
        raise node.wrong("a list")
    return node


@contextmanager
def _shallow(name: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError(f'"{name}" is nested too deeply. Pass its text.') from None
