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
    tools_in,
    total_usage,
)

# Options of our own: the call is `with_structured_output`'s; the tools that only carry an answer.
STRUCTURED_KEY = "halu_guard_structured"
ANSWER_TOOLS_KEY = "halu_guard_answer_tools"

_Draft = Draft[ChatGeneration]
_Guarded = GuardedCall[ChatGeneration]
_Request = tuple[BaseChatModel, list[BaseMessage], dict[str, Any]]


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
        self._tools = tools_in((getattr(model, "model_kwargs", None) or {}) | options)
        sources = options.pop(SOURCES_KEY, configured_sources())
        self._known = known_from(
            messages, sources, None if self._every_call_answers else self._tools
        )
        # Refuse bad sources before paying. The tools are the provider's to refuse.
        Exchange.parse({"response": "", **self._known, "tools": None})
        self._options = options
        self._paid_for: list[BaseMessage] = []

    def generate(self) -> ChatResult:
        """Each of the model's `n` generations is settled by itself."""
        call = self._start()
        first = self._generated(self._request())

        def write(call: _Guarded, own: ChatGeneration, feedback: Feedback) -> _Draft:
            if feedback:
                own = self._generated(self._retry(call, feedback)).generations[0]
            return self._draft(own)

        deliveries: list[Delivery[ChatGeneration]] = []
        for own in first.generations:
            call = self._start() if deliveries else call
            deliveries.append(call.run(partial(write, call, own), self._sample))
        return self._result(first, deliveries)

    async def agenerate(self) -> ChatResult:
        """`generate` for the event loop."""
        call = self._start()
        first = await self._agenerated(self._request())

        async def write(call: _Guarded, own: ChatGeneration, feedback: Feedback) -> _Draft:
            if feedback:
                own = (await self._agenerated(self._retry(call, feedback))).generations[0]
            return self._draft(own)

        deliveries: list[Delivery[ChatGeneration]] = []
        for own in first.generations:
            call = self._start() if deliveries else call
            deliveries.append(await call.arun(partial(write, call, own), self._asample))
        return self._result(first, deliveries)

    def stream(self) -> Iterator[ChatGenerationChunk]:
        """The report and the token usage ride on the last chunk."""
        call, out = self._start(), Chunks()

        def write(feedback: Feedback) -> Writing[ChatGeneration]:
            tokens, chunks = self._tokens(call), []
            model, prompt, options = self._retry(call, feedback) if feedback else self._request()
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
            tokens, chunks = self._tokens(call), []
            model, prompt, options = self._retry(call, feedback) if feedback else self._request()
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
        call: _Guarded = GuardedCall(
            self._policy, has_tools=bool(self._tools), is_structured=self._is_structured
        )
        call.expect(self._known)
        return call

    def _tokens(self, call: _Guarded) -> Tokens:
        return Tokens(
            is_continuation=call.is_continuing,
            is_answer=lambda name: self._every_call_answers or name in self._answer_tools,
        )

    def _request(self) -> _Request:
        return self._model, list(self._messages), self._options

    def _retry(self, call: _Guarded, feedback: Feedback) -> _Request:
        # A caller that forces a call reads one from the reply, and would fail on a question.
        may_force_call = self._is_structured or call.is_retrying_calls
        options = options_for_words(self._options, may_force_call=may_force_call)
        prompt = [*self._messages, *convert_to_messages(feedback)]
        return model_for_words(self._model, is_sample=False), prompt, options

    def _sample_request(self) -> _Request:
        options = options_for_words(self._options, may_force_call=self._is_structured)
        return model_for_words(self._model, is_sample=True), list(self._messages), options

    def _generated(self, request: _Request) -> ChatResult:
        model, prompt, options = request
        result = model._generate_with_cache(prompt, **options)
        self._paid_for.append(result.generations[0].message)
        return result

    async def _agenerated(self, request: _Request) -> ChatResult:
        model, prompt, options = request
        result = await model._agenerate_with_cache(prompt, **options)
        self._paid_for.append(result.generations[0].message)
        return result

    def _sample(self) -> _Draft:
        return self._draft(self._generated(self._sample_request()).generations[0])

    async def _asample(self) -> _Draft:
        return self._draft((await self._agenerated(self._sample_request())).generations[0])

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
