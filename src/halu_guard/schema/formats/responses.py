"""The items of OpenAI's Responses API. They stand in a list of messages, or in a message."""

from halu_guard.schema.formats import parts
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Inner, Parts
from halu_guard.schema.messages import Part, Reasoning, Text, Unread

# They list tools, ask for leave to call one or change a setting, and so hold no evidence.
_SETTINGS = (
    *("mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "tool_search_output"),
    *("additional_tools", "configuration_update", "compaction_trigger", "reasoning_deadline"),
)


def block(node: Node, inner: Inner) -> Parts | None:
    """An item that has no role."""
    kind = node.type or ""
    identifier = node["call_id", "id"]
    if kind in _SETTINGS:
        return []
    if kind == "reasoning":
        thoughts = [*node["summary"].objects(), *node["content"].objects()]
        return [Reasoning("\n".join(one["text"].as_text() for one in thoughts))]
    if kind == "current_time_reminder":
        return parts.document([Text(node["current_time"].text())], node["type"], node["id"])
    if kind.endswith("_call_output") or kind == "program_output":
        if "output" not in node and "result" not in node and kind == "function_call_output":
            raise node["output"].wrong("a text or a list of blocks")
        output = node["output", "result"]
        outcomes = [one["outcome"] for one in output.objects() if one["outcome"]]
        failed = parts.has_failed(node) or any(one["exit_code"].value != 0 for one in outcomes)
        return [parts.result(identifier, node["name"].label, inner(output), failed=failed)]
    if not kind.endswith("_call") and kind != "program":
        return None
    name = node["name"].label or kind.removesuffix("_call")
    arguments = node["arguments", "input", "action", "operation", "queries", "code"]
    call = parts.call(identifier, name, arguments)
    output_parts = _hosted_output(node, inner)
    if output_parts is None:
        return [call]
    failed = parts.has_failed(node) or bool(node["error"])
    return [call, parts.result(identifier, name, output_parts, failed=failed)]


def _hosted_output(node: Node, inner: Inner) -> list[Part] | None:
    """A tool that the provider runs has its result in the call's own item."""
    match node.type:
        case "mcp_call" if node["output", "error"]:
            return [*inner(node["output"]), *parts.record(node["error"])]
        case "file_search_call" if node["results"]:
            return [part for found in node["results"].items() for part in search_result(found)]
        case "file_search_call":
            return [Unread('file search results (include "file_search_call.results")')]
        case "web_search_call":
            found = [part for one in node["results"].objects() for part in search_result(one)]
            readable = [part for part in found if not isinstance(part, Unread)]
            return [*readable, Unread("web search results")]
        case "code_interpreter_call" if node["outputs"]:
            return [
                Text(one["logs"].text()) if one["logs"] else Unread("an image")
                for one in node["outputs"].items()
            ]
        case "code_interpreter_call":
            return [Unread('the output of code (include "code_interpreter_call.outputs")')]
        case "image_generation_call":
            return [Unread("an image")]
    return None


def search_result(found: Node) -> list[Part]:
    """One result of a file search or a web search."""
    text = found["text", "snippet"]
    content = Text(text.text()) if text else Unread("a search result without its text")
    return parts.document([content], found["filename", "title"], found["file_id", "url"])
