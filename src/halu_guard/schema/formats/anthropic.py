"""The content blocks of Anthropic's Messages API."""

from collections.abc import Sequence

from halu_guard.schema.formats import parts
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Inner, Parts, Quote
from halu_guard.schema.messages import Citation, Document, Part, Reasoning, Text, Unread


def block(node: Node, inner: Inner) -> Parts | None:
    """A block, also of a tool that the provider runs."""
    match kind := node.type or "":
        case "text" if node["citations"].objects():
            return _cited(node["text"].text(), node["citations"].objects())
        case "thinking" | "redacted_thinking":
            return [Reasoning(node["thinking"].as_text())]
        case "image":
            return [Unread("an image")]
        case "document":
            return _document(node, node["source"]["file_id", "url"], inner)
        case "search_result":
            return parts.document(inner(node["content"]), node["title"], node["source"])
        case "web_fetch_result":
            return _document(node["content"], node["url"], inner)
        case "web_search_result":
            return [Unread("web search results")]
        case "container_upload":
            return [Unread("a file")]
        case "tool_reference" | "mcp_tool_listing":
            return []
        case "tool_use" | "server_tool_use" | "mcp_tool_use":
            return [parts.call(node["id"], node["name"].label, node["input"])]
        case "tool_result" | "mcp_tool_result":
            content = inner(node["content"])
            return [parts.result(node["tool_use_id"], None, content, failed=parts.has_failed(node))]
        case _ if kind.endswith("_tool_result"):
            return [_hosted_result(node, kind.removesuffix("_tool_result"), inner)]
    return None


def quotes(citations: Sequence[Node]) -> list[Quote]:
    """The cited texts of web pages and PDFs. Other cited documents are in the messages."""
    return [
        Quote(Document(text, one["title", "document_title"].label, one["url", "file_id"].label))
        for one in citations
        # LangChain moves what its own citation has no field for to `extras`.
        if (one["extras"] or one)["encrypted_index", "start_page_number"]
        and (text := one["cited_text"].label)
    ]


def _cited(text: str, citations: Sequence[Node]) -> Parts:
    names = ("url", "source", "document_title", "title", "file_id")
    notes = [
        Citation(one["cited_text"].label, one[names].label, 0, len(text), parts.place(one))
        for one in citations
    ]
    return [Text(text, tuple(notes)), *quotes(citations)]


def _document(node: Node, identifier: Node, inner: Inner) -> list[Part]:
    source = node["source"]
    content: Sequence[Part]
    if not source.is_object:
        raise source.wrong('an object such as {"type": "text", "data": "..."}')
    if source.type == "text":
        content = [Text(source["data"].text())]
    elif source.type == "content":
        content = inner(source["content"])
    else:
        media_type = "application/pdf" if source.type == "url" else source["media_type"].label
        content = [parts.file(source["data"].value, media_type)]
    return parts.document([*content, *parts.record(node["context"])], node["title"], identifier)


def _hosted_result(node: Node, name: str, inner: Inner) -> Part:
    content = node["content"]
    failed = bool(content["error_code"]) or content["return_code"].value not in (0, None)
    if content.is_list or content.type == "web_fetch_result":
        found = list(dict.fromkeys(inner(content)))
    elif content["encrypted_stdout"]:
        found = [Unread("the encrypted output of code")]
    elif content["stdout", "stderr"]:
        found = [*parts.record(content["stdout"]), *parts.record(content["stderr"])]
    elif media := content["file_type"].label:
        found = parts.record(content["content"]) if media == "text" else [parts.file(None, media)]
    else:
        found = parts.record(content)
    return parts.result(node["tool_use_id"], name, found, failed=failed)
