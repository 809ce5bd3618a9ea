"""A query engine that checks another's answers, and has flagged ones written again."""

import asyncio
from dataclasses import replace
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

from halu_guard import Guard, GuardResult, InputError
from halu_guard.errors import name_of
from halu_guard.guard.attempts import Draft, Feedback
from halu_guard.guard.guard import policy_of
from halu_guard_llama_index import streams
from halu_guard_llama_index.convert import answered, as_sources, text_of
from halu_guard_llama_index.watching import unwatched

# A response, and its tokens if it was a stream.
_Written = tuple[RESPONSE_TYPE, list[str]]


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
        with unwatched():
            first = self._engine.query(query_bundle)
        if isinstance(first, streams.Streamed) and not self._policy.holds:
            return self._passed_through(query_bundle, first)

        def write(feedback: Feedback) -> Draft[_Written]:
            response, query = first, _with(query_bundle, feedback)
            with unwatched():
                if feedback and self._keeps_nodes:
                    response = self._engine.synthesize(query, first.source_nodes)
                elif feedback:
                    response = self._engine.query(query)
            tokens = list(response.response_gen) if isinstance(response, StreamingResponse) else []
            return _draft(query_bundle, response, tokens)

        return _delivered(*self._policy.settle(write))

    async def _aquery(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        with unwatched():
            first = await self._engine.aquery(query_bundle)
        if isinstance(first, streams.Streamed) and not self._policy.holds:
            return self._passed_through(query_bundle, first)

        async def write(feedback: Feedback) -> Draft[_Written]:
            response, query, tokens = first, _with(query_bundle, feedback), []
            with unwatched():
                if feedback and self._keeps_nodes:
                    response = await self._engine.asynthesize(query, first.source_nodes)
                elif feedback:
                    response = await self._engine.aquery(query)
            if isinstance(response, AsyncStreamingResponse):
                tokens = [token async for token in response.response_gen]
            elif isinstance(response, StreamingResponse):
                tokens = await asyncio.to_thread(list, response.response_gen)
            return _draft(query_bundle, response, tokens)

        return _delivered(*await self._policy.asettle(write))

    @property
    def _keeps_nodes(self) -> bool:
        """Any other engine may do more than retrieve and synthesize, so it is queried anew."""
        return type(self._engine) is RetrieverQueryEngine

    def _passed_through(self, query: QueryBundle, stock: streams.Streamed) -> RESPONSE_TYPE:
        response = replace(stock, metadata=dict(stock.metadata or {}))

        def finish(text: str) -> None:
            result = self._policy.judge(answered(text), _known(query, response))
            response.metadata = (response.metadata or {}) | result.metadata

        streams.at_end(response, finish)
        return response


def _with(query: QueryBundle, feedback: Feedback) -> QueryBundle:
    """The feedback reaches the LLM with the question, while nodes are found by the question."""
    if not feedback:
        return query
    text = f"{query.query_str}\n\n{feedback[-1]['content']}"
    return replace(query, query_str=text, custom_embedding_strs=query.embedding_strs)


def _known(query: QueryBundle, response: RESPONSE_TYPE) -> dict[str, Any]:
    # An engine that shows no nodes, such as one over a database, gives nothing to compare with.
    return {"prompt": query.query_str, "sources": as_sources(response.source_nodes) or None}


def _draft(query: QueryBundle, response: RESPONSE_TYPE, tokens: list[str]) -> Draft[_Written]:
    is_stream = isinstance(response, streams.Streamed)
    text = answered("".join(tokens)) if is_stream else text_of(response)
    return Draft((response, tokens), text, _known(query, response))


def _delivered(written: _Written, result: GuardResult | None) -> RESPONSE_TYPE:
    assert result is not None
    response, tokens = written
    nodes, metadata = response.source_nodes, (response.metadata or {}) | result.metadata
    is_withheld = result.outcome == "fallback"
    if isinstance(response, Response | PydanticResponse):
        if is_withheld:
            return Response(result.text, nodes, metadata)
        return replace(response, metadata=metadata)
    tokens = [result.text] if is_withheld else tokens
    if isinstance(response, AsyncStreamingResponse):
        return AsyncStreamingResponse(streams.areplay(tokens), nodes, metadata, "".join(tokens))
    return StreamingResponse(streams.replay(tokens), nodes, metadata, "".join(tokens))
