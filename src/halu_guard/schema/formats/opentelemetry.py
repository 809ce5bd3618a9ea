"""The parts of a message in OpenTelemetry's conventions for generative AI."""

from halu_guard.schema.formats import parts
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Inner, Parts
from halu_guard.schema.messages import Reasoning, Text


def block(node: Node, inner: Inner) -> Parts | None:
    """A part. Its `tool_call` is read with LangChain's."""
    match node.type:
        case "text" if node["content"] and not node["text"]:
            return [Text(node["content"].text())]
        case "reasoning" | "thinking" if node["content"].is_text:
            return [Reasoning(node["content"].text())]
        case "tool_call_response" | "server_tool_call_response":
            response = node["response", "result", "server_tool_call_response"]
            return [parts.result(node["id"], node["name"].label, parts.record(response))]
        case "blob" | "uri" | "file" if node["modality", "content", "uri"]:
            return [parts.file(node["content"].value, node["mime_type", "modality"].label)]
    return None
