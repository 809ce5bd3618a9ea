"""A message and its typed parts, whichever provider wrote it. `formats` reads them."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

Role = Literal["system", "user", "assistant", "tool"]

# Every claim that rests on a call quotes it, and its arguments may hold a whole file.
_LONGEST_CALL = 400


@dataclass(frozen=True)
class Citation:
    """A provider's note that `start:end` of a `Text` rests on `source`, which says `cited_text`.

    `place` counts the attached documents from 0. `words` are those that it is for, where the note
    travels apart from its text. One with an empty range is for what comes before it.
    """

    cited_text: str | None = None
    source: str | None = None
    start: int = 0
    end: int = 0
    place: int | None = None
    words: str | None = None


@dataclass(frozen=True)
class Text:
    """What the speaker said; inside a `ToolResult`, what the tool said, which may be JSON."""

    text: str
    citations: tuple[Citation, ...] = ()
    kind: Literal["text"] = field(default="text", kw_only=True, repr=False)


@dataclass(frozen=True)
class Document:
    """A text that was attached or retrieved. It is evidence, whoever's message holds it."""

    text: str
    title: str | None = None
    id: str | None = None
    kind: Literal["document"] = field(default="document", kw_only=True, repr=False)


@dataclass(frozen=True)
class Unread:
    """What may hold evidence but has no text for us. `what` is like "an image" or "a PDF"."""

    what: str
    kind: Literal["unread"] = field(default="unread", kw_only=True, repr=False)


@dataclass(frozen=True)
class Reasoning:
    """The model's thoughts. They are neither claims nor evidence."""

    text: str = ""
    kind: Literal["reasoning"] = field(default="reasoning", kw_only=True, repr=False)


@dataclass(frozen=True)
class ToolCall:
    """`arguments` is parsed JSON, or the model's own text where that is no JSON."""

    id: str | None
    name: str
    arguments: Any = field(default=None, hash=False)
    kind: Literal["tool_call"] = field(default="tool_call", kw_only=True, repr=False)

    @cached_property
    def text(self) -> str:
        """The call as people read it, such as `get_order(id="A-17")`. A long one is cut."""
        named = self.arguments if isinstance(self.arguments, dict) else {"": self.arguments}
        inside = ", ".join(
            f"{key}=" * bool(key) + json.dumps(value, ensure_ascii=False, default=str)
            for key, value in named.items()
            if key or value is not None
        )
        return f"{self.name}({inside[:_LONGEST_CALL]}{'…' * (len(inside) > _LONGEST_CALL)})"


@dataclass(frozen=True)
class Tool:
    """A tool on offer. `parameters` is the JSON Schema of its arguments, if one was given.

    `is_set` says that it stands for tools that are not listed, as an MCP server does.
    """

    name: str
    description: str = ""
    parameters: dict[str, Any] | None = field(default=None, hash=False)
    is_set: bool = False


@dataclass(frozen=True)
class ToolResult:
    """What a tool gave back. It may stand in a message of any role."""

    call_id: str | None = None
    name: str | None = None
    parts: tuple[Text | Document | Unread, ...] = ()
    failed: bool = False
    kind: Literal["tool_result"] = field(default="tool_result", kw_only=True, repr=False)

    @property
    def content(self) -> str:
        """The readable parts, one per line."""
        return _lines(part.text for part in self.parts if not isinstance(part, Unread))

    def answers(self, call: ToolCall) -> bool:
        """Whether it may be that call's result: by id, or by name where a format has no ids."""
        if self.call_id is not None and call.id is not None:
            return self.call_id == call.id
        return self.name in (None, call.name)


Part = Text | Document | ToolCall | ToolResult | Reasoning | Unread


class Placed(NamedTuple):
    """A part at `content[start:end]` of its message, and the tool result that it is a part of.

    The range of a call, of reasoning and of what is unread is empty.
    """

    part: Text | Document | ToolCall | Reasoning | Unread
    start: int
    end: int
    result: ToolResult | None = None


@dataclass(frozen=True)
class Message:
    """One item of the user's list of messages."""

    role: Role
    parts: tuple[Part, ...] = ()

    @classmethod
    def of(cls, role: Role, text: str) -> "Message":
        """The message whose content is a plain string."""
        return cls(role, (ToolResult(parts=(Text(text),)) if role == "tool" else Text(text),))

    @cached_property
    def content(self) -> str:
        """The text in which a report's offsets count: texts, documents and results, by lines."""
        return _lines(p.text for p, *_ in self.placed if isinstance(p, Text | Document))

    @cached_property
    def text(self) -> str:
        """The speaker's own words, without documents and tool results."""
        return _lines(part.text for part in self.parts if isinstance(part, Text))

    @cached_property
    def placed(self) -> tuple[Placed, ...]:
        """Each part with its range in `content`.

        A tool result gives its own parts instead, or one empty `Text` if it has none.
        """
        found, end = [], 0
        for part in self.parts:
            result = part if isinstance(part, ToolResult) else None
            for leaf in (part.parts or [Text("")]) if isinstance(part, ToolResult) else [part]:
                size = len(leaf.text) if isinstance(leaf, Text | Document) else 0
                start = end + 1 if end and size else end
                end = start + size
                found.append(Placed(leaf, start, end, result))
        return tuple(found)

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that it makes."""
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def tool_results(self) -> list[ToolResult]:
        """The results that it holds."""
        return [part for part in self.parts if isinstance(part, ToolResult)]


@dataclass(frozen=True)
class Reply:
    """What a model answered. `logprobs` has OpenAI's form: one mapping per token."""

    message: Message
    logprobs: list[Any] | None = None

    @property
    def text(self) -> str:
        """The words to check."""
        return self.message.text

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that the application is asked to run; not those that the provider ran."""
        waiting: list[ToolCall] = []
        for part in self.message.parts:
            if isinstance(part, ToolCall):
                waiting.append(part)
            elif isinstance(part, ToolResult):
                waiting = [call for call in waiting if not part.answers(call)]
        return waiting

    @property
    def citations(self) -> list[Citation]:
        """The provider's notes, with their offsets in `text`."""
        found, shift = [], 0
        for part in (one for one in self.message.parts if isinstance(one, Text) and one.text):
            for note in part.citations:
                start, end, words = note.start, note.end, part.text[note.start : note.end]
                found.append(replace(note, start=shift + start, end=shift + end, words=words))
            shift += len(part.text) + 1
        return found

    @property
    def evidence(self) -> Message | None:
        """What came with the reply, as a message before it: hosted tools' results, and quotes."""
        waiting = self.tool_calls
        parts: list[Part] = [
            # As a result, a quote belongs to this turn even where `prompt` comes after it.
            ToolResult(name="citations", parts=(part,)) if isinstance(part, Document) else part
            for part in self.message.parts
            if not isinstance(part, Text | Reasoning) and not any(part is one for one in waiting)
        ]
        return Message("assistant", tuple(parts)) if parts else None


def written(message: Message) -> dict[str, Any]:
    """A message as JSON, without the files that it may have had in it."""
    if message == Message.of(message.role, message.content):
        return {"role": message.role, "content": message.content}
    return asdict(message)


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))
