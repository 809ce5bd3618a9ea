"""One call of a guarded chat model: its drafts, and what is delivered in the end."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, closing
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langchain_core.messages.ai import UsageMetadata, add_usage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.outputs.chat_generation import merge_chat_generation_chunks

from halu_guard.guard.attempts import Policy
from halu_guard.guard.feedback import Feedback
from halu_guard.guard.run import AsyncWriting, Draft, Run, Writing
from halu_guard.schema.exchange import Exchange
from halu_guard_langchain.chunks import Chunks, Tokens, chunk_of
from halu_guard_langchain.messages import (
    SOURCES_KEY,
    configured_sources,
    context,
    delivered,
    logprobs_of,
    reply_text,
    uncached,
)

STRUCTURED_KEY = "halu_guard_structured"

_Run = Run[ChatGeneration]


class Call:
    """Drafts are written below the model's callbacks, so that no handler or stream sees them."""

    def __init__(
        self, model: BaseChatModel, policy: Policy, messages: list[BaseMessage], **options: Any
    ) -> None:
        self._model = model
        self._messages = messages
        self._is_structured = options.pop(STRUCTURED_KEY, False)
        self._policy = policy.for_structure() if self._is_structured else policy
        self._known = context(messages, options.pop(SOURCES_KEY, configured_sources()))
        Exchange.parse({"response": "", **self._known})  # Refuse bad sources before paying.
        self._options = options
        self._usage: list[UsageMetadata] = []

    def generate(self) -> ChatResult:
        """Each of the model's `n` generations is settled by itself."""
        runs = [self._start()]
        first = self._generated(self._model, [])
        runs += [Run(self._policy) for _ in first.generations[1:]]
        for run, own in zip(runs, first.generations, strict=True):

            def write(more: Feedback, own: ChatGeneration = own) -> Draft[ChatGeneration]:
                return self._draft(
                    self._generated(self._model, more).generations[0] if more else own
                )

            run.settle(write, self._sample)
        return self._result(first, runs)

    async def agenerate(self) -> ChatResult:
        """`generate` for the event loop."""
        runs = [self._start()]
        first = await self._agenerated(self._model, [])
        runs += [Run(self._policy) for _ in first.generations[1:]]
        for run, own in zip(runs, first.generations, strict=True):

            async def write(more: Feedback, own: ChatGeneration = own) -> Draft[ChatGeneration]:
                if more:
                    own = (await self._agenerated(self._model, more)).generations[0]
                return self._draft(own)

            await run.asettle(write, self._asample)
        return self._result(first, runs)

    def stream(self) -> Iterator[ChatGenerationChunk]:
        """The report and the token usage ride on the last chunk."""
        run, out = self._start(is_streamed=True), Chunks()

        def write(more: Feedback) -> Writing[ChatGeneration]:
            tokens, chunks = Tokens(is_continuation=bool(run.shown)), []
            if self._model.rate_limiter:
                self._model.rate_limiter.acquire(blocking=True)
            for chunk in self._model._stream(self._prompt(more), **self._options):
                chunks.append(_not_last(chunk))
                yield from tokens.read(chunks[-1])
            yield self._joined(chunks)

        with closing(run.stream(write, self._sample)) as released:
            for token in released:
                yield from out.write(token)
        yield out.last(run.payload.message, run.result, self._total())

    async def astream(self) -> AsyncIterator[ChatGenerationChunk]:
        """`stream` for the event loop."""
        run, out = self._start(is_streamed=True), Chunks()

        async def write(more: Feedback) -> AsyncWriting[ChatGeneration]:
            tokens, chunks = Tokens(is_continuation=bool(run.shown)), []
            if self._model.rate_limiter:
                await self._model.rate_limiter.aacquire(blocking=True)
            stream = self._model._astream(self._prompt(more), **self._options)
            async with aclosing(cast("Any", stream)):
                async for chunk in stream:
                    chunks.append(_not_last(chunk))
                    for token in tokens.read(chunks[-1]):
                        yield token
            yield self._joined(chunks)

        async with aclosing(run.astream(write, self._asample)) as released:
            async for token in released:
                for chunk in out.write(token):
                    yield chunk
        yield out.last(run.payload.message, run.result, self._total())

    def _start(self, *, is_streamed: bool = False) -> _Run:
        run: _Run = Run(self._policy, is_streamed=is_streamed)
        run.expect(self._known)
        return run

    def _prompt(self, feedback: Feedback) -> list[BaseMessage]:
        return [*self._messages, *convert_to_messages(feedback)]

    def _generated(self, model: BaseChatModel, feedback: Feedback) -> ChatResult:
        result = model._generate_with_cache(self._prompt(feedback), **self._options)
        self._count(result.generations[0].message)
        return result

    async def _agenerated(self, model: BaseChatModel, feedback: Feedback) -> ChatResult:
        result = await model._agenerate_with_cache(self._prompt(feedback), **self._options)
        self._count(result.generations[0].message)
        return result

    def _sample(self) -> str | None:
        return self._draft(self._generated(uncached(self._model), []).generations[0]).text

    async def _asample(self) -> str | None:
        return self._draft((await self._agenerated(uncached(self._model), [])).generations[0]).text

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

    def _joined(self, chunks: list[ChatGenerationChunk]) -> Draft[ChatGeneration]:
        whole = merge_chat_generation_chunks(chunks) or chunk_of("")
        self._count(whole.message)
        return self._draft(whole)

    def _result(self, first: ChatResult, runs: Sequence[_Run]) -> ChatResult:
        generations = []
        for run in runs:
            message = delivered(run.payload.message, run)
            if isinstance(message, AIMessage):
                message.usage_metadata = self._total()
            is_withheld = run.result and run.result.outcome == "fallback"
            info = None if is_withheld else run.payload.generation_info
            generations.append(ChatGeneration(message=message, generation_info=info))
        return ChatResult(generations=generations, llm_output=first.llm_output)


def _not_last(chunk: ChatGenerationChunk) -> ChatGenerationChunk:
    # LangChain merges these two later, but the check needs the log-probabilities now.
    metadata = (chunk.generation_info or {}) | chunk.message.response_metadata
    changes = {"chunk_position": None, "response_metadata": metadata}
    message = chunk.message.model_copy(update=changes)
    return ChatGenerationChunk(message=message, generation_info=chunk.generation_info)
