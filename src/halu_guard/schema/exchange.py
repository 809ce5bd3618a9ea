"""The input: a reply, and whatever is known of how it came about."""

import json
import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    field_validator,
    model_validator,
)

from halu_guard.schema.errors import InputError, describe, name_of
from halu_guard.schema.formats import (
    read_logprobs,
    read_messages,
    read_prompt,
    read_reply,
    read_tool_calls,
    read_tools,
)
from halu_guard.schema.messages import Citation, Message, Tool, ToolCall, ToolResult

_NAMING_KEY = re.compile(r"(?:source|title|url|uri|link|path|name|slug|(?:^|_)id)$", re.I)


class _Input(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", hide_input_in_errors=True)


Input = TypeVar("Input", bound=_Input)


def _validated(model: type[Input], fields: dict[str, Any]) -> Input:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError(describe(error)) from None
    except RecursionError:
        raise InputError("A source is nested too deeply. Pass its text.") from None


class Source(_Input):
    """A document or a JSON record that the reply should rest on."""

    text: str
    id: str | int | None = None
    metadata: Any = Field(default=None, exclude=True, repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        """What a reply may call it: its id, and the texts in its metadata that name it."""
        named = (self.id, *self.naming_metadata.values())
        return tuple(str(one) for one in named if one is not None)

    @property
    def naming_metadata(self) -> dict[str, str]:
        """The part of its metadata that names it, such as a title or an address."""
        fields = self.metadata.items() if isinstance(self.metadata, Mapping) else ()
        return {
            str(key): str(value)
            for key, value in fields
            if _NAMING_KEY.search(str(key)) and isinstance(value, str | int)
        }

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


class Exchange(_Input):
    """What one check reads. `sources=None` is no retrieval; `[]` is one that found nothing.

    Likewise `tools=None` leaves open what the model was offered, and `[]` says that it had no tool.
    `tool_calls` are those that the reply makes, and that have not run yet.
    `provider_citations` are the notes that came with a provider's reply.
    """

    response: str
    id: str | int | None = None
    prompt: str | None = None
    history: tuple[Message, ...] | None = None
    sources: tuple[Source, ...] | None = None
    samples: tuple[str, ...] | None = None
    logprobs: tuple[TokenLogprob, ...] | None = None
    tool_calls: tuple[ToolCall, ...] | None = None
    tools: tuple[Tool, ...] | None = None
    provider_citations: tuple[Citation, ...] | None = None

    _is_retry: bool = False
    _prompt: Message | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _from_any_format(
        cls, value: Any, validate: ModelWrapValidatorHandler["Exchange"]
    ) -> "Exchange":
        if not isinstance(value, Mapping):
            return validate(value)
        try:
            fields, prompt = _read(value)
        except InputError as error:
            raise ValueError(str(error).removesuffix(".")) from None
        exchange = validate(fields)
        exchange._prompt = prompt
        return exchange

    @field_validator("id", mode="before")
    @classmethod
    def _must_be_identifier(cls, value: object) -> object:
        if value is not None and not isinstance(value, str | int):
            raise ValueError("must be a text or a whole number")
        return value

    @field_validator("sources", "samples", mode="before")
    @classmethod
    def _must_be_list(cls, value: object, info: Any) -> object:
        if info.field_name == "sources" and isinstance(value, str):
            return [value]
        if isinstance(value, str | bytes | int | float | Mapping):
            raise ValueError(f"must be a list of texts, got {name_of(value)}")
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

    def as_retry(self) -> "Exchange":
        """The same, as a reply to a guard's feedback."""
        retry = self.model_copy()
        retry._is_retry = True
        return retry

    @property
    def is_retry(self) -> bool:
        """If so, the reply's apology is for its draft, and corrects no earlier turn."""
        return self._is_retry

    @property
    def prompt_message(self) -> Message | None:
        """`prompt` with its parts, such as a document or an image. Its `content` is `prompt`."""
        # A copy of the exchange may have been given another prompt.
        if self._prompt is not None and self._prompt.content == self.prompt:
            return self._prompt
        return None if self.prompt is None else Message.of("user", self.prompt)

    @property
    def question(self) -> str | None:
        """The user's words in this turn, whether they were given as `prompt` or in `history`."""
        if prompt := self.prompt_message:
            return prompt.text
        said: list[str] = []
        for message in reversed(self.history or ()):
            if message.role == "user":
                said.insert(0, message.text)
                if not message.tool_results:
                    break
        return "\n".join(said) if said else None

    @property
    def tool_results(self) -> list[int]:
        """The places in `history` of the messages that hold this turn's tool results.

        Words of the user beside a result do not open a new turn.
        """
        places: list[int] = []
        is_waiting = False
        for index, message in reversed(list(enumerate(self.history or ()))):
            is_answer = message.role == "assistant" and message.text
            if is_answer and not is_waiting and self.prompt is not None:
                break  # The assistant has answered since, and `prompt` opens a new turn.
            if message.tool_results:
                places.insert(0, index)
                is_waiting = is_waiting or message.role != "assistant"
            elif message.role == "user":
                break
        return places

    def call_of(self, result: ToolResult, index: int) -> ToolCall | None:
        """The call that a result in `history[index]` answers: by its id, else by name and order."""
        history = self.history or ()
        # How many results before it answer the same calls, as when one tool is called twice.
        earlier = 0
        for place in range(index, -1, -1):
            message = history[place]
            results = message.tool_results
            if place == index:
                results = list(takewhile(lambda one: one is not result, results))
            earlier += sum((r.call_id, r.name) == (result.call_id, result.name) for r in results)
            if calls := [call for call in message.tool_calls if result.answers(call)]:
                return calls[min(earlier, len(calls) - 1)]
            if result.call_id is None and message.role == "user" and not message.tool_results:
                break
        return None


def _read(given: Mapping[str, Any]) -> tuple[dict[str, Any], Message | None]:
    """The fields in our own forms, and the prompt's parts if it is more than a text."""
    fields = {**given, "logprobs": read_logprobs(given.get("logprobs"))}
    prompt, added = None, []
    if not isinstance(given.get("prompt"), str | None):
        prompt = read_prompt(given["prompt"])
        fields["prompt"] = prompt.content
        if prompt.tool_results:  # It goes on with a turn, and opens none.
            added, prompt, fields["prompt"] = [prompt], None, None
    if not isinstance(given.get("response"), str | None):
        reply = read_reply(given["response"])
        fields["response"] = reply.text
        fields["logprobs"] = fields["logprobs"] or reply.logprobs
        fields["provider_citations"] = reply.citations or None
        added += filter(None, [reply.evidence])
        fields["tool_calls"] = reply.tool_calls or None
    if given.get("tool_calls") is not None:
        fields["tool_calls"] = read_tool_calls(given["tool_calls"])
    if fields.get("tool_calls") and fields.get("response") is None:
        fields["response"] = ""
    if given.get("tools") is not None:
        fields["tools"] = read_tools(given["tools"])
    if given.get("history") is not None:
        fields["history"] = (*read_messages(given["history"], "history"), *added)
    elif added:
        fields["history"] = added
    return fields, prompt
