"""Make a call of an LLM again, for a retry or a sample, with no tool on offer."""

from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, closing
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.llms import ChatMessage, ChatResponse

from halu_guard.plugin import (
    AsyncWriting,
    Draft,
    Feedback,
    Known,
    Token,
    Writing,
    in_thread,
    logprobs_in,
    read_draft,
    settings_for_words,
)
from halu_guard_llama_index.convert import as_messages

LLM = TypeVar("LLM", bound=BaseLLM)


def with_logprobs(known: Known, writer: "LLMCall | None") -> Known:
    """LlamaIndex's own `logprobs` do not say which token was written, and streams have none."""
    return {**known, "logprobs": logprobs_in(writer.raw if writer else ())}


def without_own_tools(llm: LLM) -> LLM:
    """Such a tool would have acted before the guard could drop its call."""
    changes = settings_for_words(llm)
    if isinstance(inner := getattr(llm, "llm", None), BaseLLM):  # As in `as_structured_llm`.
        changes["llm"] = without_own_tools(inner)
    return llm.model_copy(update=changes) if changes else llm


@dataclass
class LLMCall:
    """What an engine sent to its LLM, and how. The payload of its drafts is their text."""

    llm: BaseLLM
    messages: list[ChatMessage]
    is_async: bool
    is_streamed: bool
    output: str | None = None
    # The provider's response to the engine's own call, or the chunks of its stream.
    raw: list[object] = field(default_factory=list)

    def write(self, feedback: Feedback) -> Writing[Any]:
        """One attempt."""
        parts = []
        with closing(self._responses(feedback)) as responses:
            for response in responses:
                parts.append(response)
                yield Token(self._text(response))
        yield self._draft(parts)

    async def awrite(self, feedback: Feedback) -> AsyncWriting[Any]:
        """`write` for the event loop."""
        parts = []
        source = (
            self._aresponses(feedback) if self.is_async else in_thread(self._responses(feedback))
        )
        async with aclosing(source) as responses:
            async for response in responses:
                parts.append(response)
                yield Token(self._text(response))
        yield self._draft(parts)

    def _responses(self, feedback: Feedback) -> Generator[ChatResponse, None, None]:
        llm, prompt = without_own_tools(self.llm), [*self.messages, *as_messages(feedback)]
        yield from llm.stream_chat(prompt) if self.is_streamed else [llm.chat(prompt)]

    async def _aresponses(self, feedback: Feedback) -> AsyncGenerator[ChatResponse, None]:
        llm, prompt = without_own_tools(self.llm), [*self.messages, *as_messages(feedback)]
        if not self.is_streamed:
            yield await llm.achat(prompt)
            return
        async with aclosing(await llm.astream_chat(prompt)) as responses:
            async for response in responses:
                yield response

    def _text(self, response: ChatResponse) -> str:
        return (response.delta if self.is_streamed else response.message.content) or ""

    def _draft(self, parts: list[ChatResponse]) -> Draft[str]:
        text = "".join(map(self._text, parts))
        draft = read_draft(text, parts[-1].message if parts else "", {})
        logprobs = logprobs_in(part.raw for part in parts)
        return replace(draft, text=text, known={**draft.known, "logprobs": logprobs})
