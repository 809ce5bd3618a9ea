"""OpenAI's Chat Completions, and the servers that follow it: blocks, and what stands beside."""

from halu_guard.schema.formats import parts
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Inner, Parts
from halu_guard.schema.messages import Citation, Part, Reasoning, Text, ToolCall, Unread

# These point at a file that the model wrote, and not at one that it read.
_FILES_MADE = ("file_path", "container_file_citation")


def block(node: Node, inner: Inner) -> Parts | None:
    """A block of a message's content. The Responses API and LangChain have these too."""
    match node.type:
        case "text" | "input_text" | "output_text":
            return [cited(node["text"].text(), node["annotations"])]
        case "refusal":
            return [Text(node["refusal"].text())]
        case "image_url" | "input_image" | "computer_screenshot":
            return [Unread("an image")]
        case "input_audio" | "output_audio" | "audio":
            transcript = node["transcript"]
            return [Text(transcript.text()) if transcript else Unread("audio")]
        case "file" | "input_file":
            file = node["file"] or node
            name, identifier = file["filename"].label, file["file_id"].label
            return [parts.file(file["file_data"].value, None, name, identifier)]
    return None


def cited(text: str, annotations: Node) -> Text:
    """A text with its annotations. One that gives no range is about the whole text."""
    citations = []
    for annotation in (one for one in annotations.objects() if one.type not in _FILES_MADE):
        note = annotation["url_citation"] or annotation
        extras = note["extras"] or note  # Where LangChain keeps a provider's own fields.
        point = extras["index"] if extras["file_id"] else note["start_index"]
        start, end = (note["start_index"] or point).value, (note["end_index"] or point).value
        if not (isinstance(start, int) and isinstance(end, int) and 0 <= start <= end <= len(text)):
            start, end = 0, len(text)
        source = (note["url", "filename", "file_id", "title"] or extras["source", "file_id"]).label
        quote = note["cited_text"].label
        citations.append(Citation(quote, source, start, end, parts.place(extras)))
    return Text(text, tuple(citations))


def reasoning(message: Node) -> list[Part]:
    """The thoughts that a message keeps outside its content."""
    thoughts = message["reasoning_content", "reasoning", "thinking", "tool_plan"]
    return [Reasoning(thoughts.value)] if thoughts.is_text and thoughts.value else []


def in_place_of_content(message: Node) -> list[Part]:
    """A refusal, or a spoken reply."""
    said = message["refusal"] or message["audio"]["transcript"]
    if said.is_text:
        return [Text(said.value)]
    return [Unread("audio")] if message["audio"].is_object else []


def calls(message: Node) -> list[ToolCall]:
    """The calls beside a message's content, as the frameworks keep them too."""
    found = [*message["tool_calls"].objects(), *message["invalid_tool_calls"].objects()]
    if not found and message["function_call"].is_object:
        found = [message["function_call"]]
    return [call(one) for one in found]


def call(node: Node) -> ToolCall:
    """One call, with its name and arguments in it or under `function`."""
    called = node["function", "custom"] or node
    name = called["name", "tool_name"].label
    arguments = called["arguments", "args", "input", "tool_kwargs", "parameters"]
    return parts.call(node["call_id", "id", "tool_id", "tool_call_id"], name, arguments)
