"""One call of a guarded chat model: its drafts, and what is delivered in the end."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, closing
from functools import partial
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.outputs.chat_generation import merge_chat_generation_chunks

from halu_guard import Exchange
from halu_guard.plugin import (
    AsyncWriting,
    Delivery,
    Draft,
    Feedback,
    GuardedCall,
    Policy,
    StreamMode,
    Writing,
    options_for_words,
    read_draft,
)
from halu_guard_langchain.again import model_for_words
from halu_guard_langchain.chunks import Chunks, Tokens, chunk_of
from halu_guard_langchain.messages import (
    SOURCES_KEY,
    configured_sources,
    delivered,
    known_from,
    total_usage,
)

# Options of our own: the call is `with_structured_output`'s; the tools that only carry an answer.
STRUCTURED_KEY = "halu_guard_structured"
ANSWER_TOOLS_KEY = "halu_guard_answer_tools"

_Draft = Draft[ChatGeneration]
_Guarded = GuardedCall[ChatGeneration]


class Call:
    """Drafts are written below the model's callbacks, so that no handler or stream sees them."""

    def __init__(
        self, model: BaseChatModel, policy: Policy, messages: list[BaseMessage], **options: Any
    ) -> None:
        self._model, self._policy, self._messages = model, policy, messages
        self._answer_tools = options.pop(ANSWER_TOOLS_KEY, ())
        has_format = _asks_for_json(options)
        is_structured = options.pop(STRUCTURED_KEY, False)
        self._every_call_answers = is_structured and not has_format
        self._is_json = is_structured or has_format
        self._known = known_from(messages, options.pop(SOURCES_KEY, configured_sources()))
        Exchange.parse({"response": "", **self._known})  # Refuse bad sources before paying.
        self._options = options
        self._paid_for: list[BaseMessage] = []

    def generate(self) -> ChatResult:
        """Each of the model's `n` generations is settled by itself."""
        call = self._start()
        first = self._generated([])

        def write(own: ChatGeneration, feedback: Feedback) -> _Draft:
            return self._draft(self._generated(feedback).generations[0] if feedback else own)

        deliveries = [
            (self._start() if place else call).run(partial(write, own), self._sample)
            for place, own in enumerate(first.generations)
        ]
        return self._result(first, deliveries)

    async def agenerate(self) -> ChatResult:
        """`generate` for the event loop."""
        call = self._start()
        first = await self._agenerated([])

        async def write(own: ChatGeneration, more: Feedback) -> _Draft:
            return self._draft((await self._agenerated(more)).generations[0] if more else own)

        deliveries = [
            await (self._start() if place else call).arun(partial(write, own), self._asample)
            for place, own in enumerate(first.generations)
        ]
        return self._result(first, deliveries)

    def stream(self) -> Iterator[ChatGenerationChunk]:
        """The report and the token usage ride on the last chunk."""
        call, out = self._start(), Chunks()

        def write(feedback: Feedback) -> Writing[ChatGeneration]:
            tokens, chunks = Tokens(is_continuation=call.is_continuing), []
            model, prompt, options = self._request(feedback)
            if model.rate_limiter:
                model.rate_limiter.acquire(blocking=True)
            for chunk in model._stream(prompt, **options):
                chunks.append(_not_last(chunk))
                yield from tokens.read(chunks[-1])
            yield self._joined(chunks)

        with closing(call.stream(write, self._sample, self._mode)) as released:
            for token in released:
                yield from out.write(token)
        yield self._last(out, call.delivery)

    async def astream(self) -> AsyncIterator[ChatGenerationChunk]:
        """`stream` for the event loop."""
        call, out = self._start(), Chunks()

        async def write(feedback: Feedback) -> AsyncWriting[ChatGeneration]:
            tokens, chunks = Tokens(is_continuation=call.is_continuing), []
            model, prompt, options = self._request(feedback)
            if model.rate_limiter:
                await model.rate_limiter.aacquire(blocking=True)
            async with aclosing(cast("Any", model._astream(prompt, **options))) as stream:
                async for chunk in stream:
                    chunks.append(_not_last(chunk))
                    for token in tokens.read(chunks[-1]):
                        yield token
            yield self._joined(chunks)

        async with aclosing(call.astream(write, self._asample, self._mode)) as released:
            async for token in released:
                for chunk in out.write(token):
                    yield chunk
        yield self._last(out, call.delivery)

    @property
    def _is_structured(self) -> bool:
        return self._is_json or bool(self._answer_tools)

    @property
    def _mode(self) -> StreamMode:
        return self._policy.mode_for(is_structured=self._is_structured)

    def _start(self) -> _Guarded:
        options = (getattr(self._model, "model_kwargs", None) or {}) | self._options
        call: _Guarded = GuardedCall(
            self._policy, has_tools=bool(options.get("tools") or options.get("functions"))
        )
        call.expect(self._known)
        return call

    def _request(
        self, feedback: Feedback, *, is_sample: bool = False
    ) -> tuple[BaseChatModel, list[BaseMessage], dict[str, Any]]:
        prompt = [*self._messages, *convert_to_messages(feedback)]
        if not (feedback or is_sample):
            return self._model, prompt, self._options
        options = options_for_words(self._options, is_structured=self._is_structured)
        return model_for_words(self._model, is_sample=is_sample), prompt, options

    def _generated(self, feedback: Feedback, *, is_sample: bool = False) -> ChatResult:
        model, prompt, options = self._request(feedback, is_sample=is_sample)
        result = model._generate_with_cache(prompt, **options)
        self._paid_for.append(result.generations[0].message)
        return result

    async def _agenerated(self, feedback: Feedback, *, is_sample: bool = False) -> ChatResult:
        model, prompt, options = self._request(feedback, is_sample=is_sample)
        result = await model._agenerate_with_cache(prompt, **options)
        self._paid_for.append(result.generations[0].message)
        return result

    def _sample(self) -> _Draft:
        return self._draft(self._generated([], is_sample=True).generations[0])

    async def _asample(self) -> _Draft:
        return self._draft((await self._agenerated([], is_sample=True)).generations[0])

    def _draft(self, generation: ChatGeneration) -> _Draft:
        message, answers = generation.message, self._answer_tools
        if self._every_call_answers and isinstance(message, AIMessage):
            answers = [call["name"] for call in (*message.tool_calls, *message.invalid_tool_calls)]
        return read_draft(
            generation, message, self._known, answer_tools=answers, is_json=self._is_json
        )

    def _joined(self, chunks: list[ChatGenerationChunk]) -> _Draft:
        whole = merge_chat_generation_chunks(chunks) or chunk_of("")
        self._paid_for.append(whole.message)
        return self._draft(whole)

    def _last(self, out: Chunks, delivery: Delivery[ChatGeneration]) -> ChatGenerationChunk:
        chosen = delivery.draft.payload.message
        return out.last(chosen, delivery.metadata, total_usage(self._paid_for))

    def _result(
        self, first: ChatResult, deliveries: Sequence[Delivery[ChatGeneration]]
    ) -> ChatResult:
        generations = []
        for delivery in deliveries:
            message = delivered(delivery.draft.payload.message, delivery)
            if isinstance(message, AIMessage):
                message.usage_metadata = total_usage(self._paid_for)
            info = None if delivery.is_changed else delivery.draft.payload.generation_info
            generations.append(ChatGeneration(message=message, generation_info=info))
        return ChatResult(generations=generations, llm_output=first.llm_output)


def _asks_for_json(options: dict[str, Any]) -> bool:
    return options.get("response_format") not in (None, {"type": "text"})


def _not_last(chunk: ChatGenerationChunk) -> ChatGenerationChunk:
    # LangChain merges these two later, but the check needs the log-probabilities now.
    metadata = (chunk.generation_info or {}) | chunk.message.response_metadata
    changes = {"chunk_position": None, "response_metadata": metadata}
    message = chunk.message.model_copy(update=changes)
    return ChatGenerationChunk(message=message, generation_info=chunk.generation_info)
