"""The input: a reply, and whatever is known of how it came about."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from halu_guard.errors import InputError, describe, name_of


class _Input(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", hide_input_in_errors=True)


class Message(_Input):
    """One turn of history in OpenAI's format. The texts of content blocks are joined by lines."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""

    @field_validator("role", mode="before")
    @classmethod
    def _developer_is_system(cls, role: object) -> object:
        return "system" if role == "developer" else role

    @field_validator("content", mode="before")
    @classmethod
    def _join_blocks(cls, content: object) -> object:
        if content is None:
            return ""
        if not isinstance(content, list):
            return content
        texts = [block.get("text") if isinstance(block, Mapping) else block for block in content]
        return "\n".join(text for text in texts if isinstance(text, str))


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
        return {"text": json.dumps(dict(value), ensure_ascii=False, default=str)}


class TopLogprob(_Input):
    """A token that the provider's model weighed at one place."""

    logprob: float = Field(le=1e-3)


class TokenLogprob(TopLogprob):
    """A token that the provider's model wrote, as in OpenAI's `logprobs.content`."""

    token: str
    bytes: tuple[int, ...] | None = None
    top_logprobs: tuple[TopLogprob, ...] = ()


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
        try:
            return cls.model_validate(dict(value))
        except ValidationError as error:
            raise InputError(describe(error)) from None

    @property
    def question(self) -> str | None:
        """The user's last turn, whether it was given as `prompt` or left in `history`."""
        if self.prompt is not None:
            return self.prompt
        return next((m.content for m in reversed(self.history or ()) if m.role == "user"), None)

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
