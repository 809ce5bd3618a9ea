"""A query engine that checks another's answers, and has flagged ones written again."""

from contextlib import aclosing
from dataclasses import replace
from functools import partial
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
from halu_guard.guard.attempts import Policy
from halu_guard.guard.feedback import Feedback
from halu_guard.guard.guard import policy_of
from halu_guard.guard.run import AsyncWriting, Draft, Run, Writing
from halu_guard.guard.threads import in_thread
from halu_guard.schema.errors import name_of
from halu_guard_llama_index import streams
from halu_guard_llama_index.convert import answered, as_sources, text_of
from halu_guard_llama_index.preparing import announcing
from halu_guard_llama_index.watching import unwatched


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
        call = _Call(self._engine, self._policy, query_bundle)
        with unwatched():
            call.start(call.engine.query(query_bundle))
        if isinstance(call.first, streams.Streamed) and self._policy.stream != "hold":
            return call.live()
        return call.delivered([token.text for token in call.run.stream(call.write, call.sample)])

    async def _aquery(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        call = _Call(self._engine, self._policy, query_bundle)
        with unwatched():
            call.start(await call.engine.aquery(query_bundle))
        if isinstance(call.first, streams.Streamed) and self._policy.stream != "hold":
            return call.live()
        released = call.run.astream(call.awrite, call.asample)
        return call.delivered([token.text async for token in released])


class _Call:
    """One query, with its attempts and samples."""

    first: RESPONSE_TYPE

    def __init__(self, engine: BaseQueryEngine, policy: Policy, query: QueryBundle) -> None:
        self._query = query
        # Any other engine may do more than retrieve and synthesize, so it is queried anew.
        self._keeps_nodes = type(engine) is RetrieverQueryEngine
        self.engine = announcing(engine, self._expect) if self._keeps_nodes else engine
        self.run: Run[RESPONSE_TYPE] = Run(policy)
        self.run.expect(None)

    def start(self, first: RESPONSE_TYPE) -> None:
        self.first = first
        if isinstance(first, streams.Streamed):
            self.run.read_as_stream()

    def write(self, feedback: Feedback) -> Writing[RESPONSE_TYPE]:
        response = self._again(feedback) if feedback else self.first
        if isinstance(response, StreamingResponse):
            self._expect(response.source_nodes)
            yield from streams.writing(response.response_gen, partial(self._draft, response))
        else:
            yield self._draft(response, text_of(response))

    async def awrite(self, feedback: Feedback) -> AsyncWriting[RESPONSE_TYPE]:
        response = await self._aagain(feedback) if feedback else self.first
        if not isinstance(response, streams.Streamed):
            yield self._draft(response, text_of(response))
            return
        self._expect(response.source_nodes)
        writing = streams.awriting(_atokens(response), partial(self._draft, response))
        async with aclosing(writing):
            async for written in writing:
                yield written

    def sample(self) -> str:
        response = self._again([])
        if isinstance(response, StreamingResponse):
            return answered("".join(response.response_gen))
        return text_of(response)

    async def asample(self) -> str:
        response = await self._aagain([])
        if isinstance(response, streams.Streamed):
            return answered("".join([token async for token in _atokens(response)]))
        return text_of(response)

    def live(self) -> RESPONSE_TYPE:
        """A stream that is settled while it is read."""
        nodes, metadata = self.first.source_nodes, dict(self.first.metadata or {})
        response: streams.Streamed

        def finish() -> None:
            response.response_txt = self.run.text
            response.source_nodes, response.metadata = self._settled()

        if isinstance(self.first, AsyncStreamingResponse):
            texts = streams.atexts(self.run.astream(self.awrite, self.asample), finish)
            response = AsyncStreamingResponse(texts, nodes, metadata)
        else:
            released = self.run.stream(self.write, self.sample)
            response = StreamingResponse(streams.texts(released, finish), nodes, metadata)
        return response

    def delivered(self, tokens: list[str]) -> RESPONSE_TYPE:
        """A response that is settled."""
        response, (nodes, metadata) = self.run.payload, self._settled()
        if isinstance(response, Response | PydanticResponse):
            if self.run.result and self.run.result.outcome == "fallback":
                return Response(self.run.text, nodes, metadata)
            return replace(response, metadata=metadata)
        if isinstance(response, AsyncStreamingResponse):
            return AsyncStreamingResponse(streams.areplay(tokens), nodes, metadata, self.run.text)
        return StreamingResponse(streams.replay(tokens), nodes, metadata, self.run.text)

    def _settled(self) -> tuple[list[NodeWithScore], dict[str, Any]]:
        response, result = self.run.payload, self.run.result
        assert result is not None
        return response.source_nodes, (response.metadata or {}) | result.metadata

    def _again(self, feedback: Feedback) -> Any:
        query = _with(self._query, feedback)
        with unwatched():
            if self._keeps_nodes:
                return self.engine.synthesize(query, self.first.source_nodes)
            return self.engine.query(query)

    async def _aagain(self, feedback: Feedback) -> Any:
        query = _with(self._query, feedback)
        with unwatched():
            if self._keeps_nodes:
                return await self.engine.asynthesize(query, self.first.source_nodes)
            return await self.engine.aquery(query)

    def _expect(self, nodes: list[NodeWithScore]) -> None:
        self.run.expect(self._known(nodes))

    def _known(self, nodes: list[NodeWithScore]) -> dict[str, Any]:
        # An engine that shows no nodes, such as one over a database, gives nothing to compare with.
        return {"prompt": self._query.query_str, "sources": as_sources(nodes) or None}

    def _draft(self, response: RESPONSE_TYPE, text: str) -> Draft[RESPONSE_TYPE]:
        return Draft(response, answered(text), self._known(response.source_nodes))


def _with(query: QueryBundle, feedback: Feedback) -> QueryBundle:
    """The feedback reaches the LLM with the question, while nodes are found by the question."""
    if not feedback:
        return query
    text = f"{query.query_str}\n\n{feedback[-1]['content']}"
    return replace(query, query_str=text, custom_embedding_strs=query.embedding_strs)


def _atokens(response: streams.Streamed) -> streams.AsyncTokens:
    if isinstance(response, AsyncStreamingResponse):
        return response.response_gen
    return in_thread(response.response_gen)
