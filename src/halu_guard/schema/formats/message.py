"""One item of a list of messages: who speaks, its content, and what stands beside that."""

import json
from contextlib import suppress
from dataclasses import replace

from halu_guard.schema.errors import InputError
from halu_guard.schema.formats import cohere, langchain, openai, parts
from halu_guard.schema.formats.blocks import read_block, read_content, read_output
from halu_guard.schema.formats.joining import joined
from halu_guard.schema.formats.node import Node
from halu_guard.schema.messages import Message, Part, Role, Text, ToolCall, ToolResult, Unread

_NAMES: dict[Role, tuple[str, ...]] = {
    "system": ("system", "developer"),
    "user": ("user", "human"),
    "assistant": (
        *("assistant", "ai", "model", "gpt", "chatgpt", "bard", "bing", "bot", "chatbot"),
        "function_call",
    ),
    "tool": ("tool", "function", "observation", "function_response"),
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names}
_CONTENT = ("content", "value", "blocks", "parts")
_IN_PLACE_OF_CONTENT = ("tool_calls", "function_call", "refusal", "audio")


def read_message(node: Node) -> Message:
    """A message of any format, or a Responses item."""
    if isinstance(node.value, Message):
        return node.value
    # Most messages are plain, and a conversation's are read again for each of its replies.
    if node.fields.keys() == {"role", "content"} and node["content"].is_text:
        name = node.fields["role"]
        if name in ("system", "user", "assistant", "tool"):
            return Message.of(_ROLES[name], node.fields["content"])
    node = _opened(node)
    if not node.is_object:
        raise node.wrong('an object with "role" and "content"')
    if _is_item(node):
        found = joined(read_block(node))
        is_result = any(isinstance(part, ToolResult) for part in found)
        return Message("tool" if is_result else "assistant", tuple(found))
    role = role_of(node)
    if role is None:
        raise InputError(f'"{node.path}.role" must be "system", "user", "assistant" or "tool".')
    if not _has_content(node):
        raise node["content"].wrong("a text or a list of blocks")
    found = _results(node) if role == "tool" else _said(node)
    # Most providers send a tool's result back in a message of the user.
    if role == "user" and found and all(isinstance(part, ToolResult) for part in found):
        role = "tool"
    return Message(role, tuple(found))


def is_message(value: object) -> bool:
    """Whether it has a known role and content, or is a call or a result of the Responses API."""
    node = _opened(Node(value, ""))
    if _is_item(node):
        kind = node.type or ""
        is_call = kind.endswith(("_call", "_call_output")) and bool(node["call_id", "id"])
        return is_call or (kind == "reasoning" and "summary" in node)
    return role_of(node) is not None and _has_content(node)


def role_of(node: Node) -> Role | None:
    """Who speaks, by any format's name for them."""
    node = langchain.unwrapped(node)
    name = node["role", "from", "type"].label
    if name is None:
        return "user" if node["parts"].is_list else None  # Gemini's default.
    role = _ROLES.get(name.strip().lower().removesuffix("chunk").removesuffix("message"))
    # LangChain lets an application name its speakers.
    return role or ("user" if "response_metadata" in node or node.type == "chat" else None)


def _opened(node: Node) -> Node:
    if node.is_list and len(node.value) == 2 and isinstance(node.value[0], str):
        pair = Node(dict(zip(("role", "content"), node.value, strict=True)), node.path)
        return pair if role_of(pair) else node
    return langchain.unwrapped(node)


def _is_item(node: Node) -> bool:
    """An item of the Responses API has a type, and no role unless it lists tools."""
    if node.type in ("reasoning", "additional_tools"):
        return True
    if node.type in (None, "message") or node["role", "from", "text", *_CONTENT]:
        return False
    return node.type == "function_call" or role_of(node) is None


def _has_content(node: Node) -> bool:
    if any(key in node for key in _CONTENT):
        return True
    return any(node[key].value for key in _IN_PLACE_OF_CONTENT)


def _results(node: Node) -> list[Part]:
    found = read_output(node[_CONTENT])
    if any(isinstance(part, ToolResult) for part in found):
        loose = [part for part in found if not isinstance(part, ToolResult | ToolCall)]
        own: list[Part] = [part for part in found if isinstance(part, ToolResult | ToolCall)]
        return own + ([parts.result(node["tool_call_id"], None, loose)] if loose else [])
    extra = node["additional_kwargs"]
    identifier = node["tool_call_id"] or extra["tool_call_id"]
    name = (node["name", "tool_name"] or extra["name", "tool_name"]).label
    failed = parts.has_failed(node) or parts.has_failed(extra)
    return [parts.result(identifier, name, found, failed=failed)]


def _said(node: Node) -> list[Part]:
    content, extra = node[_CONTENT], node["additional_kwargs"]
    if node["from", "role", "type"].label == "function_call":  # ShareGPT's call is a JSON text.
        with suppress(ValueError):
            content = Node(json.loads(content.as_text()), content.path)
        return [openai.call(one) for one in content.objects() or [content]]
    found = read_content(content)
    if content.is_text and node["annotations"]:
        found = [openai.cited(content.value, node["annotations"])]
    found = parts.with_citations(found, cohere.citations(node["citations"] or extra["citations"]))
    if not any(isinstance(part, Text) and part.text for part in found):
        found += openai.in_place_of_content(node) or openai.in_place_of_content(extra)
    if node["images"].value:  # Ollama's.
        found.append(Unread("an image"))
    thoughts = openai.reasoning(node) or openai.reasoning(extra)
    return thoughts + _with_calls(found, openai.calls(node) or openai.calls(extra))


def _with_calls(found: list[Part], calls: list[ToolCall]) -> list[Part]:
    """A framework keeps a call both in the provider's block and, parsed, beside the content."""
    merged, waiting = [], list(calls)
    for part in found:
        if isinstance(part, ToolCall):
            key = replace(part, arguments=None)
            same = next((call for call in waiting if replace(call, arguments=None) == key), None)
            if same is not None:
                waiting.remove(same)
                part = same
        merged.append(part)
    return [*merged, *waiting]
