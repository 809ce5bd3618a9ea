"""LlamaIndex's blocks, which have a `block_type`."""

from halu_guard.schema.formats import openai, parts
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Inner, Parts
from halu_guard.schema.messages import Citation, Reasoning, Text


def block(node: Node, inner: Inner) -> Parts | None:
    """A block, as an object or as a chat store saves it."""
    match kind := node["block_type"].label:
        case "text":
            return [Text(node["text"].text())]
        case "thinking":
            return [Reasoning(node["content"].as_text())]
        case "tool_call":
            return [openai.call(node)]
        case "citable":
            return parts.document(inner(node["content"]), node["title"], node["source"])
        case "citation":
            # It follows the text that it is about, and `joined` moves it there.
            quoted, source = node["cited_content"]["text"].label, node["source", "title"].label
            return [Text("", (Citation(quoted, source),))]
        case "document":
            data = node["data"].value
            encoded = data.decode("latin-1") if isinstance(data, bytes) else data
            return [parts.file(encoded, node["document_mimetype"].label, node["title"].label)]
        case "image" | "audio" | "video":
            return [parts.file(None, kind)]
        case "cache":
            return []
    return None
