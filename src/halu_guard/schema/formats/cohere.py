"""Cohere's chat, which is OpenAI's but for the documents that a tool returns."""

from halu_guard.schema.formats import parts
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Inner, Parts


def block(node: Node, inner: Inner) -> Parts | None:
    """A `document` block, whose data is a text or a record."""
    document = node["document"]
    if node.type != "document" or not (data := document["data"]):
        return None
    is_prose = data["text"].is_text and set(data.keys()) <= {"text", "title"}
    content = parts.record(data["text"] if is_prose else data)
    return parts.document(content, data["title"], document["id"])
