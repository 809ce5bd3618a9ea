"""The blocks of Bedrock's Converse API, each of which has one key in place of a type."""

from collections.abc import Sequence

from halu_guard.schema.formats import parts
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Inner, Parts, Quote
from halu_guard.schema.messages import Citation, Document, Part, Reasoning, Text

_TEXT_FORMATS = ("txt", "md", "csv", "html")


def block(node: Node, inner: Inner) -> Parts | None:
    """A block other than a plain text. LangChain adds the key's name as a type."""
    if node.type and node.type not in node:
        return None
    if call := node["tool_use"]:
        return [parts.call(call["tool_use_id"], call["name"].label, call["input"])]
    if answer := node["tool_result"]:
        if not answer.is_object:
            raise answer.wrong('an object with "toolUseId" and "content"')
        content = inner(answer["content"])
        return [parts.result(answer["tool_use_id"], None, content, failed=parts.has_failed(answer))]
    if node["json"]:
        return parts.record(node["json"])
    if node["document"]["source"]:
        return _document(node["document"], inner)
    if found := node["search_result"]:
        return parts.document(inner(found["content"]), found["title"], found["source"])
    if cited := node["citations_content"]:
        return _cited(cited)
    if thoughts := node["reasoning_content"]:
        return [Reasoning((thoughts["reasoning_text"] or thoughts)["text"].as_text())]
    if guarded := node["guard_content"]["text"]:
        return [Text(guarded["text"].text())]
    for media in ("image", "audio", "video"):
        if node[media].is_object or node["guard_content"][media]:
            return [parts.file(None, media)]
    return [] if node["cache_point"] else None


def _document(node: Node, inner: Inner) -> list[Part]:
    source, form = node["source"], node["format"].label
    content: Sequence[Part]
    if source["text", "content"]:
        content = inner(source["text", "content"])
    else:
        content = [parts.file(source["bytes"].value, "text" if form in _TEXT_FORMATS else form)]
    return parts.document([*content, *parts.record(node["context"])], node["name"], node["id"])


def _cited(node: Node) -> Parts:
    text = "".join(one["text"].text() for one in node["content"].items())
    citations, quotes = [], []
    for one in node["citations"].objects():
        quoted = "\n".join(piece["text"].as_text() for piece in one["source_content"].objects())
        source = (one["source"] or one["location"]["web"]["url"] or one["title"]).label
        place = parts.place(one["location"]["document_char", "document_page", "document_chunk"])
        citations.append(Citation(quoted or None, source, 0, len(text), place))
        if quoted and one["location"]["document_page", "web"]:
            quotes.append(Quote(Document(quoted, one["title"].label, source)))
    return [Text(text, tuple(citations)), *quotes]
