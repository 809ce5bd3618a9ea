"""The input: a reply, and whatever is known of how it came about."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from halu_guard.schema.errors import InputError, describe, name_of

Role = Literal["system", "user", "assistant", "tool"]

_OTHER_NAMES_FOR_ROLES = {"developer": "system", "function": "tool"}
_IN_PLACE_OF_CONTENT = ("tool_calls", "function_call", "refusal", "audio")


class _Input(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", hide_input_in_errors=True)


Input = TypeVar("Input", bound=_Input)


def _validated(model: type[Input], fields: dict[str, Any]) -> Input:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError(describe(error)) from None
    except RecursionError:
        raise InputError("A source or a message is nested too deeply. Pass its text.") from None


class Message(_Input):
    """One turn of history in OpenAI's format. The texts of content blocks are joined by lines."""

    role: Role
    content: str

    @model_validator(mode="before")
    @classmethod
    def _from_any_dialect(cls, value: object) -> object:
        if isinstance(value, cls):
            return value
        if not isinstance(value, Mapping):
            raise ValueError(f'must be an object with "role" and "content", got {name_of(value)}')
        fields = dict(value)
        if isinstance(role := fields.get("role"), str):
            fields["role"] = _OTHER_NAMES_FOR_ROLES.get(role, role)
        if any(fields.get(key) for key in _IN_PLACE_OF_CONTENT):
            fields.setdefault("content", None)
        blocks = fields.get("content")
        # Anthropic's format sends a tool's result back in a user message.
        if isinstance(blocks, list) and blocks and all(map(_is_tool_result, blocks)):
            fields["role"] = "tool"
        return fields

    @field_validator("content", mode="before")
    @classmethod
    def _join_blocks(cls, content: object) -> object:
        return _joined(content) if content is None or isinstance(content, list) else content


def _is_tool_result(block: object) -> bool:
    return isinstance(block, Mapping) and block.get("type") == "tool_result"


def _joined(blocks: list[Any] | None) -> str:
    texts = []
    text: object
    for place, block in enumerate(blocks or ()):
        if _is_tool_result(block):
            inner = block.get("content")
            text = _joined(inner) if isinstance(inner, list | None) else inner
        elif isinstance(block, Mapping) and block.get("type", "text") != "text":
            text = block.get("text", "")  # An image or a tool call has none.
        else:
            text = block.get("text") if isinstance(block, Mapping) else block
        if not isinstance(text, str):
            raise ValueError(f'block {place} must be a text or {{"type": "text", "text": "..."}}')
        texts.append(text)
    return "\n".join(filter(None, texts))


@dataclass(frozen=True)
class Turn:
    """A message with text, and where it stands in the exchange."""

    origin: Literal["history", "prompt", "response"]
    index: int
    role: Role
    text: str


class Source(_Input):
    """A document or a JSON record that the reply should rest on."""

    text: str
    id: str | int | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text_or_record(cls, value: object) -> object:
        if isinstance(value, str):
            return {"text": value}
        if not isinstance(value, Mapping):
            raise ValueError(f"must be a text or a dict, got {name_of(value)}; pass its text")
        if "text" in value and set(value) <= {"text", "id", "score", "metadata"}:
            return value
        try:
            return {"text": json.dumps(dict(value), ensure_ascii=False, default=str)}
        except TypeError:
            raise ValueError("must have texts or numbers as its keys") from None


class TopLogprob(_Input):
    """A token that the provider's model weighed at one place."""

    logprob: float = Field(le=1e-3)


class TokenLogprob(TopLogprob):
    """A token that the provider's model wrote, as in OpenAI's `logprobs.content`."""

    token: str
    bytes: tuple[int, ...] | None = None
    top_logprobs: tuple[TopLogprob, ...] = ()


class _Conversation(_Input):
    messages: tuple[Message, ...]


def parse_messages(messages: object) -> tuple[Message, ...]:
    """Validate a conversation. An error names the place of the message at fault."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise InputError(f'"messages" must be a list of messages, got {name_of(messages)}.')
    return _validated(_Conversation, {"messages": list(messages)}).messages


class Exchange(_Input):
    """What one check reads. `sources=None` is no retrieval; `[]` is one that found nothing."""

    response: str
    id: str | int | None = None
    prompt: str | None = None
    history: tuple[Message, ...] | None = None
    sources: tuple[Source, ...] | None = None
    samples: tuple[str, ...] | None = None
    logprobs: tuple[TokenLogprob, ...] | None = None

    @field_validator("id", mode="before")
    @classmethod
    def _must_be_identifier(cls, value: object) -> object:
        if value is not None and not isinstance(value, str | int):
            raise ValueError("must be a text or a whole number")
        return value

    @field_validator("history", "sources", "samples", "logprobs", mode="before")
    @classmethod
    def _must_be_list(cls, value: object, info: Any) -> object:
        if info.field_name == "sources" and isinstance(value, str):
            return [value]
        if info.field_name == "logprobs" and isinstance(value, Mapping) and "content" in value:
            value = value["content"]
        if isinstance(value, str | bytes | int | float | Mapping):
            items = {"history": "messages", "logprobs": "tokens"}.get(info.field_name, "texts")
            raise ValueError(f"must be a list of {items}, got {name_of(value)}")
        return value

    @classmethod
    def parse(cls, value: object) -> "Exchange":
        """Validate a mapping with the keys above, ignoring any others."""
        if isinstance(value, cls):
            return value
        if not isinstance(value, Mapping):
            raise InputError(
                f'An exchange must be an object such as {{"response": "..."}}, '
                f"got {name_of(value)}."
            )
        return _validated(cls, dict(value))

    @property
    def question(self) -> str | None:
        """The user's last turn, whether it was given as `prompt` or left in `history`."""
        if self.prompt is not None:
            return self.prompt
        return next((m.content for m in reversed(self.history or ()) if m.role == "user"), None)

    @property
    def turns(self) -> list[Turn]:
        """What was said before the reply, oldest first, with the prompt in it once."""
        turns = [
            Turn("history", index, message.role, message.content)
            for index, message in enumerate(self.history or ())
            if message.content.strip()
        ]
        spoken = [turn for turn in turns if turn.role in ("user", "assistant")][-1:]
        is_repeated = any(turn.role == "user" and turn.text == self.prompt for turn in spoken)
        if self.prompt and self.prompt.strip() and not is_repeated:
            turns.append(Turn("prompt", 0, "user", self.prompt))
        return turns

    @property
    def has_sources(self) -> bool:
        """Whether this turn has sources, even an empty list of them, or tool results."""
        return self.sources is not None or bool(self.tool_results)

    @property
    def tool_results(self) -> list[int]:
        """The places in `history` of the tool results that came after the user's last turn."""
        places: list[int] = []
        for index, message in reversed(list(enumerate(self.history or ()))):
            if message.role == "user":
                break
            if message.role == "tool":
                places.insert(0, index)
            elif not places and message.content and self.prompt is not None:
                break  # The assistant has answered since, and `prompt` opens a new turn.
        return places


class Retry(Exchange):
    """A reply to a guard's feedback. Its apology is for the draft, and excuses no earlier turn."""
