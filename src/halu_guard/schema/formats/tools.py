"""The tools that a model was offered, and its calls where they are given apart from its reply."""

import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter

from halu_guard.schema.formats import openai
from halu_guard.schema.formats.blocks import read_block
from halu_guard.schema.formats.node import Node
from halu_guard.schema.messages import Tool, ToolCall, Unread

_SCHEMA = ("parameters", "input_schema", "parameters_json_schema")


def read_tools(node: Node) -> list[Tool]:
    """A list of tools, one tool, or a group such as Gemini's and Bedrock's."""
    if isinstance(node.value, Tool):
        return [node.value]
    if node.is_list:
        return [tool for one in node.items() for tool in read_tools(one)]
    if node.is_text:
        return [Tool(node.value)]
    if not isinstance(node.value, Mapping) and (tool := _of_object(node.value)):
        return [tool]
    if (group := node["function_declarations", "tools"]).is_list:
        return read_tools(group)
    spec = node["function", "custom", "tool_spec", "system_tool"]
    spec = spec if spec.is_object else node
    if name := spec["name"].label:
        is_set = spec["is_set"].value is True or (spec.type or "").startswith("tool_search")
        return [Tool(name, spec["description"].as_text(), _schema(spec[_SCHEMA]), is_set)]
    if node["properties"].is_object and node["title"].is_text:  # LangChain takes a bare schema.
        return [Tool(node["title"].text(), node["description"].as_text(), _schema(node))]
    return _hosted(node)


def read_calls(node: Node) -> list[ToolCall]:
    """A list of calls, or one. Blocks of text or reasoning among them are passed over."""
    if isinstance(node.value, ToolCall):
        return [node.value]
    if node.is_list:
        return [call for one in node.items() for call in read_calls(one)]
    if node.is_object:
        parts = read_block(node)
        if not any(isinstance(part, Unread) for part in parts):
            return [part for part in parts if isinstance(part, ToolCall)]
        if (call := openai.call(node)).name:
            return [call]
    raise node.wrong('a call such as {"name": "get_order", "arguments": {"id": "A-17"}}')


def _hosted(node: Node) -> list[Tool]:
    """A provider's own tool has a type, or for Gemini one key, in place of a name."""
    keys = node.keys()
    if keys == ["cachePoint"]:
        return []
    kinds = [node.type] if node.type else [key for key in keys if node[key].is_object]
    if not kinds or {"function", "custom", *_SCHEMA} & {*kinds, *keys}:
        raise node.wrong('a tool such as {"name": "get_order", "parameters": {...}}')
    # What an MCP server or a search for tools offers is not listed in the request.
    return [
        Tool(kind.removesuffix("_use_preview"), is_set="mcp" in kind or "tool_search" in kind)
        for kind in kinds
    ]


def _of_object(value: Any) -> Tool | None:
    """A framework's tool, a class or a function. Each is asked what the model is shown of it."""
    if inspect.isclass(value) or inspect.isroutine(value):
        return Tool(value.__name__, inspect.getdoc(value) or "", _schema_of(value))
    if hasattr(type(value), "tool_call_schema"):  # LangChain's, less the injected arguments.
        # Its plain `Tool` takes one text, under a name that each provider's adapter chooses.
        is_plain = value.args_schema is None and "tool_input" in value.args
        schema = None if is_plain else _schema_of(value.tool_call_schema)
        return Tool(value.name, value.description, schema)
    metadata = getattr(value, "metadata", value)
    if hasattr(metadata, "get_parameters_dict"):  # LlamaIndex's.
        return Tool(metadata.name or "", metadata.description, metadata.get_parameters_dict())
    return None


def _schema_of(source: Any) -> dict[str, Any] | None:
    if isinstance(source, Mapping):
        return dict(source)
    try:
        schema = TypeAdapter(source).json_schema()
    except (PydanticUserError, NameError):  # It takes an object that the application supplies.
        return None
    if inspect.isroutine(source):
        given = inspect.signature(source).parameters
        hidden = [name for name in given if "Injected" in str(given[name].annotation)]
        schema["required"] = [name for name in schema.get("required", ()) if name not in hidden]
    return schema


def _schema(node: Node) -> dict[str, Any] | None:
    """The schema as plain JSON. What is no object is none, and the calls are then not validated."""
    value = (node["json"] if node.keys() == ["json"] else node).value
    if isinstance(value, BaseModel):  # Gemini's `Schema`.
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    with suppress(ValueError):
        value = json.loads(Node(value, node.path).as_text())
    return value if isinstance(value, dict) else None
