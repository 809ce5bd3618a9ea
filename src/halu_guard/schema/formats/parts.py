"""What the readers of all formats build their parts with."""

import base64
import json
import mimetypes
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from halu_guard.schema.formats.node import Node
from halu_guard.schema.messages import Citation, Document, Part, Text, ToolCall, ToolResult, Unread


@dataclass(frozen=True)
class Quote:
    """What a provider quotes from a web page or a PDF, which we cannot read ourselves."""

    document: Document


Parts = Sequence[Part | Quote]
# Reads the content inside a block: a tool's result, or a document made of blocks.
Inner = Callable[[Node], Sequence[Part]]

_MEDIA = {"image": "an image", "audio": "audio", "video": "a video", "pdf": "a PDF"}
_TEXT_TYPES = ("text", "json", "xml", "yaml")


def call(identifier: Node, name: str | None, arguments: Node) -> ToolCall:
    """A call whose arguments may be the text of their JSON."""
    value = arguments.value
    if arguments:
        try:
            value = json.loads(arguments.as_text())
        except (ValueError, RecursionError):
            value = value if arguments.is_text else None
    return ToolCall(identifier.label, name or "", value)


def result(
    identifier: Node, name: str | None, parts: Iterable[Part], *, failed: bool = False
) -> ToolResult:
    """A result that holds all that is evidence among `parts`, in results too."""
    kept: list[Text | Document | Unread] = []
    for part in parts:
        if isinstance(part, ToolResult):
            kept += part.parts
            failed = failed or part.failed
        elif isinstance(part, Text | Document | Unread):
            kept.append(part)
    return ToolResult(identifier.label, name, tuple(kept), failed)


def has_failed(node: Node) -> bool:
    """Whether a result says so, in any provider's way."""
    return node["is_error"].value is True or node["status"].label in ("error", "failed")


def place(citation: Node) -> int | None:
    """Which of the attached documents a citation points at."""
    index = citation["document_index"].value
    return index if isinstance(index, int) else None


def with_citations(found: Sequence[Part], notes: Iterable[Citation]) -> list[Part]:
    """Give each note to the text that has its `words`, at its `start` if they stand there."""
    noted = list(found)
    for note in notes:
        for at, part in enumerate(noted):
            if isinstance(part, Text) and note.words and note.words in part.text:
                is_there = note.start >= 0 and part.text.startswith(note.words, note.start)
                start = note.start if is_there else part.text.index(note.words)
                placed = replace(note, start=start, end=start + len(note.words), words=None)
                noted[at] = replace(part, citations=(*part.citations, placed))
                break
    return noted


def record(value: Node) -> list[Part]:
    """What a tool returned as a value and not as blocks."""
    return [Text(value.as_text())] if value else []


def document(parts: Sequence[Part], title: Node, identifier: Node) -> list[Part]:
    """One document of all the text in `parts`, and then what is unread in them."""
    text = "\n".join(part.text for part in parts if isinstance(part, Text | Document))
    unread = [part for part in parts if isinstance(part, Unread)]
    return [Document(text, title.label, identifier.label), *unread] if text else [*unread]


def file(
    data: object, media_type: str | None, title: str | None = None, identifier: str | None = None
) -> Document | Unread:
    """A text file that is in the message, as bytes, base64 or a data URL; any other is unread.

    No path is opened and no address is fetched, since a log may name any.
    """
    if isinstance(data, str) and data.startswith("data:"):
        header, _, data = data.removeprefix("data:").partition(",")
        media_type, data = header, data if header.endswith(";base64") else None
    media_type = (media_type or mimetypes.guess_type(title or "")[0] or "").lower()
    what = next((name for word, name in _MEDIA.items() if word in media_type), None)
    if what or (media_type and not any(word in media_type for word in _TEXT_TYPES)):
        return Unread(what or "a file")
    try:
        raw = base64.urlsafe_b64decode(data) if isinstance(data, str) else data
        text = raw.decode("utf-8-sig") if isinstance(raw, bytes) else ""
    except ValueError:
        text = ""
    if text.startswith("%PDF"):
        return Unread("a PDF")
    return Document(text, title, identifier) if text and "\0" not in text else Unread("a file")
