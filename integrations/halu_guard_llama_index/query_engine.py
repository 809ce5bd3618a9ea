"""A query engine that checks another's answers, and has flagged ones written again."""

import copy
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from types import MethodType
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.response.schema import (
    RESPONSE_TYPE,
    AsyncStreamingResponse,
    PydanticResponse,
    Response,
    StreamingResponse,
)
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import NodeWithScore, QueryBundle

from halu_guard import Guard, InputError
from halu_guard.plugin import (
    AsyncWriting,
    Draft,
    Feedback,
    GuardedCall,
    Known,
    Policy,
    Writing,
    awriting,
    feedback_as_text,
    in_thread,
    name_of,
    policy_of,
    writing,
)
from halu_guard_llama_index import streams
from halu_guard_llama_index.convert import answered, as_instructions, as_sources, text_of
from halu_guard_llama_index.llm_call import LLMCall, with_logprobs, without_own_tools
from halu_guard_llama_index.preparing import announcing
from halu_guard_llama_index.recording import Recording

_ANSWER_TEMPLATES = ("text_qa_template", ":summary_template")


class GuardedQueryEngine(BaseQueryEngine):
    """Stands in for `engine`. Each response has its report in `metadata["halu_guard"]`."""

    def __init__(self, engine: BaseQueryEngine, guard: Guard | None = None) -> None:
        if not isinstance(engine, BaseQueryEngine):
            raise InputError(
                f"GuardedQueryEngine wraps a query engine, got {name_of(engine)}. "
                "Pass index.as_query_engine()."
            )
        super().__init__(engine.callback_manager)
        self._engine = engine
        self._policy = policy_of(guard)

    def _get_prompt_modules(self) -> dict[str, Any]:
        return {"engine": self._engine}

    def retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        """The wrapped engine's nodes."""
        return self._engine.retrieve(query_bundle)

    def _query(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        query = _Query(self._engine, self._policy, query_bundle)
        with query.recording.active():
            query.first = query.engine.query(query_bundle)
        if isinstance(query.first, streams.Streamed) and self._policy.stream != "hold":
            return query.live()
        released = query.call.stream(query.write, mode="hold")
        return query.delivered([token.text for token in released])

    async def _aquery(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        query = _Query(self._engine, self._policy, query_bundle)
        with query.recording.active():
            query.first = await query.engine.aquery(query_bundle)
        if isinstance(query.first, streams.Streamed) and self._policy.stream != "hold":
            return query.live()
        released = query.call.astream(query.awrite, mode="hold")
        return query.delivered([token.text async for token in released])


class _Query:
    """The engine is queried once. Later drafts come from its synthesizer, or from its LLM."""

    first: RESPONSE_TYPE

    def __init__(self, engine: BaseQueryEngine, policy: Policy, query: QueryBundle) -> None:
        self._query = query
        # A subclass may do more than retrieve and synthesize.
        self._synthesizes = type(engine) is RetrieverQueryEngine
        self._instructions = as_instructions(
            one for name, one in engine.get_prompts().items() if name.endswith(_ANSWER_TEMPLATES)
        )
        self._is_first = True
        self._writer: LLMCall | None = None
        self.engine: Any = announcing(engine, self._expect) if self._synthesizes else engine
        self.recording = Recording()
        self.call: GuardedCall[Any] = GuardedCall(policy, has_tools=False)
        self.call.expect(None)

    def write(self, feedback: Feedback) -> Writing[Any]:
        if self._writer:
            yield from self._writer.write(feedback)
            return
        response = self.first
        if not self._is_first:
            with self.recording.active():
                response = self._synthesizer().synthesize(*self._again(feedback))
        if isinstance(response, StreamingResponse):
            self._expect(response.source_nodes)
            tokens = self.recording.reading(response.response_gen)
            yield from writing(tokens, partial(self._draft, response))
        else:
            yield self._draft(response, text_of(response))

    async def awrite(self, feedback: Feedback) -> AsyncWriting[Any]:
        if self._writer:
            attempt = self._writer.awrite(feedback)
        else:
            response = self.first
            if not self._is_first:
                with self.recording.active():
                    response = await self._synthesizer().asynthesize(*self._again(feedback))
            if not isinstance(response, streams.Streamed):
                yield self._draft(response, text_of(response))
                return
            self._expect(response.source_nodes)
            attempt = awriting(self._atokens(response), partial(self._draft, response))
        async with aclosing(attempt):
            async for written in attempt:
                yield written

    def live(self) -> RESPONSE_TYPE:
        """A stream that is settled while it is read."""
        nodes, metadata = self.first.source_nodes, dict(self.first.metadata or {})
        response: streams.Streamed

        def finish(text: str) -> None:
            response.response_txt, response.metadata = text, self._metadata()

        if isinstance(self.first, AsyncStreamingResponse):
            texts = streams.atexts(self.call.astream(self.awrite), finish)
            response = AsyncStreamingResponse(texts, nodes, metadata)
        else:
            released = self.call.stream(self.write)
            response = StreamingResponse(streams.texts(released, finish), nodes, metadata)
        return response

    def delivered(self, tokens: list[str]) -> RESPONSE_TYPE:
        """A response that is settled."""
        nodes, metadata, delivery = self.first.source_nodes, self._metadata(), self.call.delivery
        if isinstance(self.first, AsyncStreamingResponse):
            return AsyncStreamingResponse(streams.areplay(tokens), nodes, metadata, "".join(tokens))
        if isinstance(self.first, StreamingResponse):
            return StreamingResponse(streams.replay(tokens), nodes, metadata, "".join(tokens))
        response = delivery.draft.payload
        if isinstance(response, Response | PydanticResponse) and not delivery.is_changed:
            return replace(response, metadata=metadata)
        return Response(delivery.text, nodes, metadata)

    def _metadata(self) -> dict[str, Any]:
        return (self.first.metadata or {}) | self.call.delivery.metadata

    def _synthesizer(self) -> Any:
        stock = self.engine._response_synthesizer
        synthesizer = copy.copy(stock)
        synthesizer._llm = without_own_tools(stock._llm)
        # The default synthesizer keeps one of its own methods, which would use the stock LLM.
        for name, value in vars(stock).items():
            if isinstance(value, MethodType) and value.__self__ is stock:
                setattr(synthesizer, name, MethodType(value.__func__, synthesizer))
        return synthesizer

    def _again(self, feedback: Feedback) -> tuple[QueryBundle, list[NodeWithScore]]:
        """A synthesizer takes no messages, so the feedback follows the question."""
        text = "\n\n".join(filter(None, [self._query.query_str, feedback_as_text(feedback)]))
        return replace(self._query, query_str=text), self.first.source_nodes

    def _atokens(self, response: streams.Streamed) -> streams.AsyncTokens:
        if isinstance(response, AsyncStreamingResponse):
            return self.recording.areading(response.response_gen)
        return in_thread(self.recording.reading(response.response_gen))

    def _expect(self, nodes: list[NodeWithScore]) -> None:
        if self._is_first:
            self.call.expect(self._known(nodes, self.recording.writer_of("")))

    def _known(self, nodes: list[NodeWithScore], writer: LLMCall | None) -> Known:
        sources = as_sources(nodes) or None
        # What an engine's tools found is in no node, but in what its LLM was sent.
        if writer and (not nodes or any(message.role == "tool" for message in writer.messages)):
            return {"history": writer.messages, "sources": sources}
        return {"prompt": self._query.query_str, "history": self._instructions, "sources": sources}

    def _draft(self, response: RESPONSE_TYPE, text: str) -> Draft[Any]:
        writer, self._is_first = self.recording.writer_of(text), False
        if not (self._synthesizes or isinstance(response, PydanticResponse)):
            self._writer = writer
        return Draft(
            response,
            answered(text),
            with_logprobs(self._known(response.source_nodes, writer), writer),
            can_repeat=self._synthesizes or self._writer is not None,
        )
