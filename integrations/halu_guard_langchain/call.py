"""One call of a guarded chat model: its drafts, and what is delivered in the end."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, closing
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, convert_to_messages
from langchain_core.messages.ai import UsageMetadata, add_usage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.outputs.chat_generation import merge_chat_generation_chunks

from halu_guard.exchange import Exchange
from halu_guard.guard.attempts import Draft, Feedback, Policy
from halu_guard.guard.result import GuardResult
from halu_guard_langchain.messages import (
    SOURCES_KEY,
    configured_sources,
    context,
    delivered,
    logprobs_of,
    reply_text,
)

STRUCTURED_KEY = "halu_guard_structured"

Chunks = list[ChatGenerationChunk]


class Call:
    """Drafts are written below the model's callbacks, so that no handler or stream sees them."""

    def __init__(
        self, model: BaseChatModel, policy: Policy, messages: list[BaseMessage], **options: Any
    ) -> None:
        self._model = model
        self._messages = messages
        self._is_structured = options.pop(STRUCTURED_KEY, False)
        self._policy = policy.without_fallback("raise") if self._is_structured else policy
        self._known = context(messages, options.pop(SOURCES_KEY, configured_sources()))
        Exchange.parse({"response": "", **self._known})  # Refuse bad sources before paying.
        self._options = options
        self._usage: list[UsageMetadata] = []

    def generate(self) -> ChatResult:
        """Each of the model's `n` generations is settled by itself."""
        first = self._generated([])
        settled = [
            self._policy.settle(
                lambda more, own=own: self._draft(  # type: ignore[misc]
                    self._generated(more).generations[0] if more else own
                )
            )
            for own in first.generations
        ]
        return self._result(first, settled)

    async def agenerate(self) -> ChatResult:
        """`generate` for the event loop."""
        first, settled = await self._agenerated([]), []
        for own in first.generations:

            async def write(more: Feedback, own: ChatGeneration = own) -> Draft[ChatGeneration]:
                return self._draft((await self._agenerated(more)).generations[0] if more else own)

            settled.append(await self._policy.asettle(write))
        return self._result(first, settled)

    def stream(self) -> Iterator[ChatGenerationChunk]:
        """The report rides on the last chunk."""
        if self._policy.holds:
            chosen = self._policy.settle(lambda more: self._joined(list(self._chunks(more))))
            yield from self._replay(*chosen)
            return
        chunks = []
        with closing(cast("Any", self._chunks([]))) as stream:
            for chunk in stream:
                chunks.append(chunk)
                yield chunk
        draft = self._joined(chunks)
        yield _last(*self._policy.passing_through().settle(lambda _: draft))

    async def astream(self) -> AsyncIterator[ChatGenerationChunk]:
        """`stream` for the event loop."""
        chunks: Chunks = []

        async def write(more: Feedback) -> Draft[Chunks]:
            return self._joined(chunks or [chunk async for chunk in self._achunks(more)])

        if self._policy.holds:
            for chunk in self._replay(*await self._policy.asettle(write)):
                yield chunk
            return
        async with aclosing(cast("Any", self._achunks([]))) as stream:
            async for chunk in stream:
                chunks.append(chunk)
                yield chunk
        yield _last(*await self._policy.passing_through().asettle(write))

    def _prompt(self, feedback: Feedback) -> list[BaseMessage]:
        return [*self._messages, *convert_to_messages(feedback)]

    def _generated(self, feedback: Feedback) -> ChatResult:
        result = self._model._generate_with_cache(self._prompt(feedback), **self._options)
        self._count(result.generations[0].message)
        return result

    async def _agenerated(self, feedback: Feedback) -> ChatResult:
        result = await self._model._agenerate_with_cache(self._prompt(feedback), **self._options)
        self._count(result.generations[0].message)
        return result

    def _chunks(self, feedback: Feedback) -> Iterator[ChatGenerationChunk]:
        if self._model.rate_limiter:
            self._model.rate_limiter.acquire(blocking=True)
        yield from map(_not_last, self._model._stream(self._prompt(feedback), **self._options))

    async def _achunks(self, feedback: Feedback) -> AsyncIterator[ChatGenerationChunk]:
        if self._model.rate_limiter:
            await self._model.rate_limiter.aacquire(blocking=True)
        async for chunk in self._model._astream(self._prompt(feedback), **self._options):
            yield _not_last(chunk)

    def _count(self, message: BaseMessage) -> None:
        self._usage += filter(None, [getattr(message, "usage_metadata", None)])

    def _total(self) -> UsageMetadata | None:
        total = None
        for usage in self._usage:
            total = add_usage(total, usage)
        return total

    def _draft(self, generation: ChatGeneration) -> Draft[ChatGeneration]:
        text = reply_text(generation.message, is_structured=self._is_structured)
        return Draft(generation, text, self._known | logprobs_of(generation.message))

    def _joined(self, chunks: Chunks) -> Draft[Chunks]:
        whole = merge_chat_generation_chunks(chunks) or _chunk("")
        self._count(whole.message)
        draft = self._draft(whole)
        return Draft(chunks, draft.text, draft.known)

    def _result(
        self, first: ChatResult, settled: Sequence[tuple[ChatGeneration, GuardResult | None]]
    ) -> ChatResult:
        generations = []
        for generation, result in settled:
            message = delivered(generation.message, result)
            if isinstance(message, AIMessage):
                message.usage_metadata = self._total()
            is_withheld = result and result.outcome == "fallback"
            info = None if is_withheld else generation.generation_info
            generations.append(ChatGeneration(message=message, generation_info=info))
        return ChatResult(generations=generations, llm_output=first.llm_output)

    def _replay(self, chunks: Chunks, result: GuardResult | None) -> Iterator[ChatGenerationChunk]:
        if result and result.outcome == "fallback":
            chunks = [_chunk(result.text)]
        for chunk in chunks:
            message = chunk.message.model_copy(update={"usage_metadata": None})
            yield ChatGenerationChunk(message=message, generation_info=chunk.generation_info)
        yield _last(chunks, result, self._total())


def _chunk(content: Any, **fields: Any) -> ChatGenerationChunk:
    return ChatGenerationChunk(message=AIMessageChunk(content=content, **fields))


def _not_last(chunk: ChatGenerationChunk) -> ChatGenerationChunk:
    # LangChain merges these two later, but the check needs the log-probabilities now.
    metadata = (chunk.generation_info or {}) | chunk.message.response_metadata
    changes = {"chunk_position": None, "response_metadata": metadata}
    message = chunk.message.model_copy(update=changes)
    return ChatGenerationChunk(message=message, generation_info=chunk.generation_info)


def _last(
    chunks: Chunks, result: GuardResult | None, usage: UsageMetadata | None = None
) -> ChatGenerationChunk:
    return _chunk(
        [] if chunks and isinstance(chunks[-1].message.content, list) else "",
        response_metadata=result.metadata if result else {},
        usage_metadata=usage,
        chunk_position="last",
    )
