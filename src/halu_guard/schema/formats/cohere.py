"""Cohere's chat, which is OpenAI's but for the documents that a tool returns, and its citations."""

from halu_guard.schema.formats import parts
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Inner, Parts
from halu_guard.schema.messages import Citation


def block(node: Node, inner: Inner) -> Parts | None:
    """A `document` block, whose data is a text or a record."""
    document = node["document"]
    if node.type != "document" or not (data := document["data"]):
        return None
    is_prose = data["text"].is_text and set(data.keys()) <= {"text", "title"}
    content = parts.record(data["text"] if is_prose else data)
    return parts.document(content, data["title"], document["id"])


def citations(notes: Node) -> list[Citation]:
    """One for each source of each stretch of the reply. They stand beside a message's content."""
    found = []
    for note in (one for one in notes.objects() if one.type in ("TEXT_CONTENT", None)):
        start = note["start"].value if isinstance(note["start"].value, int) else 0
        for source in note["sources"].objects():
            quote = source["document", "tool_output"]["text", "snippet", "content"].label
            found.append(Citation(quote, source["id"].label, start, words=note["text"].label))
    return found
