"""Gemini's parts, which have no type but one field that is set, and its candidates."""

from halu_guard.schema.formats import parts
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Inner, Parts
from halu_guard.schema.messages import Citation, Part, Reasoning, Text, Unread


def block(node: Node, inner: Inner) -> Parts | None:
    """A part, in the REST API's spelling or the SDK's."""
    if node.type:
        return None
    if node["thought"].value is True:
        return [Reasoning(node["text"].as_text())]
    if call := node["function_call", "tool_call"]:
        return [parts.call(call["id"], call["name", "tool_name", "tool_type"].label, call["args"])]
    if answer := node["function_response", "tool_response"]:
        return [_result(answer, inner)]
    if code := node["executable_code"]:
        return [parts.call(code["id"], "code_execution", code["code"])]
    if ran := node["code_execution_result"]:
        failed = ran["outcome"].label not in ("OUTCOME_OK", None)
        output = parts.record(ran["output"])
        return [parts.result(ran["id"], "code_execution", output, failed=failed)]
    if file := node["inline_data", "file_data"]:
        return [parts.file(file["data"].value, file["mime_type"].label, file["display_name"].label)]
    if text := node["text"] or node["audio_transcription"]["text"]:
        return [Text(text.text())]
    return [] if node["thought_signature"] or not node.keys() else None


def grounding(candidate: Node) -> list[Part]:
    """What the provider retrieved for a candidate. Of a web page it gives only the address."""
    found: list[Part] = []
    for chunk in candidate["grounding_metadata"]["grounding_chunks"].objects():
        source = chunk["retrieved_context", "maps", "web"]
        text = source["text"] or source["rag_chunk"]["text"]
        content = Text(text.text()) if text else Unread("web search results")
        found += parts.document([content], source["title"], source["uri", "document_name"])
    if candidate["url_context_metadata"]:
        found.append(Unread("a web page"))
    return [parts.result(candidate["id"], "grounding", dict.fromkeys(found))] if found else []


def citations(candidate: Node) -> list[Citation]:
    """One for each chunk of each grounded segment. Offsets count bytes, so only words are given."""
    metadata, found = candidate["grounding_metadata"], []
    chunks = metadata["grounding_chunks"].objects()
    for support in metadata["grounding_supports"].objects():
        indices = support["grounding_chunk_indices"]
        for chunk in (c for i, c in enumerate(chunks) if indices.is_list and i in indices.value):
            source = chunk["retrieved_context", "maps", "web"]
            quote = (source["text"] or source["rag_chunk"]["text"]).label
            name = source["uri", "document_name", "title"].label
            found.append(Citation(quote, name, words=support["segment"]["text"].label))
    return found


def _result(answer: Node, inner: Inner) -> Part:
    if not answer.is_object:
        raise answer.wrong('an object with "name" and "response"')
    response = answer["response"]
    # A response must be an object, so any other value is wrapped in one of these keys.
    is_wrapped = response.keys() in (["output"], ["result"])
    content = parts.record(response["output", "result"] if is_wrapped else response)
    name = answer["name", "tool_type"].label
    failed = bool(response["error"].value)
    return parts.result(answer["id"], name, [*content, *inner(answer["parts"])], failed=failed)
