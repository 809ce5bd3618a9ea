"""LangChain's standard blocks, and the envelopes that it saves its objects in."""

from halu_guard.schema.formats import anthropic, openai, parts, responses
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Inner, Parts
from halu_guard.schema.messages import Document, Part, Reasoning, Unread

_CALLS = (
    *("tool_call", "invalid_tool_call", "server_tool_call"),
    *("tool_call_chunk", "server_tool_call_chunk"),
)


def block(node: Node, inner: Inner) -> Parts | None:
    """A standard block. A provider's own blocks, which it passes on, have their own readers."""
    match node.type:
        case "text" if node["annotations"]:
            text = openai.cited(node["text"].text(), node["annotations"])
            return [text, *anthropic.quotes(node["annotations"].objects())]
        case "reasoning" if node["reasoning"].is_text:
            return [Reasoning(node["reasoning"].text())]
        case "text-plain" | "file" if not node["file"]:
            title, identifier = node["title", "filename"], node["id", "file_id", "url"]
            if node["text"]:
                content = [Document(node["text"].text()), *parts.record(node["context"])]
                return parts.document(content, title, identifier)
            data = node["base64", "data", "file_data"].value
            return [parts.file(data, node["mime_type"].label, title.label, identifier.label)]
        case "video":
            return [Unread("a video")]
        case kind if kind in _CALLS:
            return [openai.call(node)]
        case "server_tool_result":
            output = _hosted_output(node["output"], inner)
            return [parts.result(node["tool_call_id"], None, output, failed=parts.has_failed(node))]
    return None


def unwrapped(node: Node) -> Node:
    """What `dumpd`, `messages_to_dict` or a non-standard block holds; else the node itself."""
    if "lc" in node and node["kwargs"].is_object:
        path = node["id"].value
        kind = path[-1] if isinstance(path, list) and path else None
        return Node({"type": kind, **node["kwargs"].fields}, node.path)
    if node.type == "non_standard" and node["value"].is_object:
        return node["value"]
    if node.fields.keys() == {"type", "data"} and node["data"].is_object:
        return Node({"type": node["type"].value, **node["data"].fields}, node.path)
    return node


def _hosted_output(output: Node, inner: Inner) -> list[Part]:
    """The provider's own form, which LangChain leaves as it is."""
    if not output:
        return [Unread("the result of a provider's tool")]
    found: list[Part] = []
    for one in output.items() if output.is_list else [output]:
        if one["file_id"] and "text" in one:
            found += responses.search_result(one)
        elif one.type in ("text", "image", "web_search_result", "web_fetch_result"):
            found += inner(one)
        else:
            found += parts.record(one)
    if output["sources"]:
        found.append(Unread("web search results"))
    return list(dict.fromkeys(found))
