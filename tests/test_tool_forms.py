"""Calls and tools are read in each provider's and framework's own form."""

from typing import Annotated

import pytest
from anthropic.types import TextBlock, ToolUseBlock
from google.genai import types as gemini
from langchain_core.messages import AIMessage
from langchain_core.tools import InjectedToolArg, tool
from llama_index.core.llms.llm import ToolSelection
from llama_index.core.tools import FunctionTool
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import FunctionTool as ResponsesTool
from openai.types.responses import ResponseFunctionToolCall
from pydantic import BaseModel

from halu_guard import Exchange, InputError
from halu_guard.schema.messages import ToolCall

ARGUMENTS, WRITTEN = {"number": "A-17"}, '{"number": "A-17"}'
CALL = {"id": "c1", "type": "function", "function": {"name": "get_order", "arguments": WRITTEN}}
SCHEMA = {"type": "object", "properties": {"number": {"type": "string"}}, "required": ["number"]}


def get_order(number: str) -> str:
    """Look an order up."""


def injected():
    def get_order(number: str, user: Annotated[str, InjectedToolArg]) -> str:
        """Look an order up."""

    return get_order


def parse(**fields):
    return Exchange.parse({"response": "", **fields})


CALLS = {
    "openai": [CALL],
    "openai-sdk": ChatCompletionMessage(role="assistant", tool_calls=[CALL]).tool_calls,
    "responses": [
        ResponseFunctionToolCall(
            type="function_call", call_id="c1", name="get_order", arguments=WRITTEN
        )
    ],
    "anthropic": [
        TextBlock(type="text", text="One moment."),
        ToolUseBlock(type="tool_use", id="c1", name="get_order", input=ARGUMENTS),
    ],
    "gemini": [gemini.FunctionCall(id="c1", name="get_order", args=ARGUMENTS)],
    "bedrock": [{"toolUse": {"toolUseId": "c1", "name": "get_order", "input": ARGUMENTS}}],
    "langchain": [{"type": "tool_call", "id": "c1", "name": "get_order", "args": ARGUMENTS}],
    "llama-index": [ToolSelection(tool_id="c1", tool_name="get_order", tool_kwargs=ARGUMENTS)],
    "one-call": {"id": "c1", "name": "get_order", "arguments": ARGUMENTS},
}
DECLARED = gemini.FunctionDeclaration(name="get_order", parameters=SCHEMA)
TOOLS = {
    "openai": [{"type": "function", "function": {"name": "get_order", "parameters": SCHEMA}}],
    "responses": [ResponsesTool(type="function", name="get_order", parameters=SCHEMA, strict=True)],
    "anthropic": [{"name": "get_order", "input_schema": SCHEMA}],
    "mcp": [{"name": "get_order", "inputSchema": SCHEMA}],
    "gemini": [gemini.Tool(function_declarations=[DECLARED])],
    "gemini-rest": [{"functionDeclarations": [{"name": "get_order", "parameters": SCHEMA}]}],
    "bedrock": {"tools": [{"toolSpec": {"name": "get_order", "inputSchema": {"json": SCHEMA}}}]},
    "langchain": [tool(injected())],
    "llama-index": [FunctionTool.from_defaults(get_order)],
    "function": [injected()],
    "class": [type("get_order", (BaseModel,), {"__annotations__": {"number": str}})],
}


@pytest.mark.parametrize("form", CALLS)
def test_calls_are_read(form):
    assert parse(tool_calls=CALLS[form]).tool_calls == (ToolCall("c1", "get_order", ARGUMENTS),)


@pytest.mark.parametrize("form", TOOLS)
def test_tools_are_read_as_the_model_sees_them(form):
    (found,) = parse(tools=TOOLS[form]).tools
    assert (found.name, found.parameters["required"]) == ("get_order", ["number"])


def test_providers_own_tools_are_named_for_their_type():
    search = gemini.Tool(google_search=gemini.GoogleSearch())
    offered = parse(tools=[{"type": "web_search"}, {"type": "mcp"}, search]).tools
    assert [one.name for one in offered] == ["web_search", "mcp", "google_search"]
    assert [one.is_set for one in offered] == [False, True, False]


def test_calls_are_taken_from_a_response_that_has_them():
    message = AIMessage("", tool_calls=CALLS["langchain"])
    assert parse(response=message).tool_calls == parse(tool_calls=[CALL]).tool_calls
    assert parse(response=message, tool_calls=[]).tool_calls == ()


def test_reply_with_calls_needs_no_words():
    assert parse(response=None, tool_calls=[CALL]).response == ""


def test_no_tools_differs_from_not_given():
    assert (parse().tools, parse(tools=[]).tools) == (None, ())


def test_exchange_with_calls_survives_its_own_json():
    exchange = parse(tool_calls=[CALL], tools=[*TOOLS["openai"], {"type": "mcp"}])
    assert Exchange.model_validate_json(exchange.model_dump_json()) == exchange


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"tool_calls": "get_order"}, '"tool_calls" must be a list'),
        ({"tool_calls": [{"arguments": {}}]}, r'"tool_calls\[0\]" must be a call'),
        ({"tools": [{"type": "function", "function": {}}]}, r'"tools\[0\]" must be a tool'),
        ({"tools": [7]}, r'"tools\[0\]" must be a tool'),
    ],
)
def test_what_is_no_call_or_tool_is_refused_with_its_place(fields, message):
    with pytest.raises(InputError, match=message):
        parse(**fields)
