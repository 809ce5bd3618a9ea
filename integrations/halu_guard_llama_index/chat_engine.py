"""A chat engine that drafts on a scratch memory, and commits only the accepted turn."""

import copy
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, closing
from dataclasses import dataclass, field
from typing import Any

from llama_index.core.chat_engine.types import (
    AgentChatResponse,
    BaseChatEngine,
    StreamingAgentChatResponse,
)
from llama_index.core.llms import ChatMessage, ChatResponse
from llama_index.core.memory import BaseMemory

from halu_guard import Guard, GuardResult, InputError
from halu_guard.errors import name_of
from halu_guard.guard.attempts import Draft, Feedback
from halu_guard.guard.guard import policy_of
from halu_guard_llama_index import streams
from halu_guard_llama_index.convert import answered, as_history, as_messages, as_sources
from halu_guard_llama_index.scratch import ScratchMemory
from halu_guard_llama_index.watching import unwatched

_History = list[ChatMessage] | None


@dataclass
class GuardedChatStream(StreamingAgentChatResponse):
    """A streamed reply. `metadata` has the report once the stream has ended."""

    is_writing_to_memory: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)


class GuardedChatEngine(BaseChatEngine):
    """Stands in for `engine`. Each response has its report in `metadata["halu_guard"]`."""

    def __init__(self, engine: BaseChatEngine, guard: Guard | None = None) -> None:
        memory = getattr(engine, "_memory", None)
        if not isinstance(engine, BaseChatEngine) or not isinstance(memory, BaseMemory):
            raise InputError(
                f"GuardedChatEngine wraps a chat engine that keeps a `_memory`, as LlamaIndex's "
                f"own do; got {name_of(engine)}. Pass index.as_chat_engine(), or use Guard.run."
            )
        self._engine = engine
        self._memory = memory
        self._policy = policy_of(guard)

    @property
    def chat_history(self) -> list[ChatMessage]:
        """The wrapped engine's."""
        return self._engine.chat_history

    def reset(self) -> None:
        """Clear the wrapped engine's memory."""
        self._engine.reset()

    def chat(self, message: str, chat_history: _History = None) -> AgentChatResponse:
        """Have the engine answer until its reply passes."""
        turn = self._turn(message, chat_history, self._memory.get_all())

        def write(feedback: Feedback) -> Draft[Any]:
            with unwatched():
                return turn.draft(turn.engine(feedback).chat(message))

        response = _delivered(*self._policy.settle(write))
        turn.commit(response.response)
        return response

    async def achat(self, message: str, chat_history: _History = None) -> AgentChatResponse:
        """`chat` for the event loop."""
        turn = self._turn(message, chat_history, await self._memory.aget_all())

        async def write(feedback: Feedback) -> Draft[Any]:
            with unwatched():
                return turn.draft(await turn.engine(feedback).achat(message))

        response = _delivered(*await self._policy.asettle(write))
        await turn.acommit(response.response)
        return response

    def stream_chat(self, message: str, chat_history: _History = None) -> GuardedChatStream:
        """A reply that passes through is stored once it has been read to its end."""
        if self._policy.holds:
            stream = _held(self.chat(message, chat_history))
            stream.chat_stream = _deltas(streams.replay([stream.response]))
            return stream
        turn = self._turn(message, chat_history, self._memory.get_all())
        with unwatched():
            stock = turn.engine([]).stream_chat(message)
        stream = GuardedChatStream(sources=stock.sources, source_nodes=stock.source_nodes)

        def finish(text: str) -> None:
            stream.metadata.update(self._policy.judge(answered(text), turn.known(stock)).metadata)
            turn.commit(text.strip())

        stream.chat_stream = _deltas(streams.relay(stock.response_gen, finish))
        return stream

    async def astream_chat(self, message: str, chat_history: _History = None) -> GuardedChatStream:
        """`stream_chat` for the event loop."""
        if self._policy.holds:
            stream = _held(await self.achat(message, chat_history))
            stream.achat_stream = _adeltas(streams.areplay([stream.response]))
            return stream
        turn = self._turn(message, chat_history, await self._memory.aget_all())
        with unwatched():
            stock = await turn.engine([]).astream_chat(message)
        stream = GuardedChatStream(sources=stock.sources, source_nodes=stock.source_nodes)

        def finish(text: str) -> None:
            stream.metadata.update(self._policy.judge(answered(text), turn.known(stock)).metadata)
            stream.response = text.strip()

        async def tokens() -> streams.AsyncTokens:
            async with aclosing(streams.arelay(stock.async_response_gen(), finish)) as relayed:
                async for token in relayed:
                    yield token
            await turn.acommit(stream.response)

        stream.achat_stream = _adeltas(tokens())
        return stream

    def _turn(self, message: str, given: _History, stored: list[ChatMessage]) -> "_Turn":
        return _Turn(self._engine, self._memory, message, given, stored if given is None else given)


@dataclass(frozen=True)
class _Turn:
    """`given` is the history that the caller passed, which replaces the memory's."""

    stock: Any
    memory: BaseMemory
    message: str
    given: _History
    history: list[ChatMessage]
    # What the memory's blocks added to the prompt, as the drafts read it.
    recalled: list[ChatMessage] = field(default_factory=list)

    def engine(self, feedback: Feedback) -> Any:
        """The feedback goes into the history, so that nodes are still found by the question."""
        asked = {"role": "user", "content": self.message}
        rejected = [asked, *feedback, {"role": "assistant", "content": "Understood."}]
        engine = copy.copy(self.stock)
        extra = as_messages(rejected) if feedback else []
        engine._memory = ScratchMemory(self.memory, self.given, extra, self.recalled)
        return engine

    def known(self, response: Any) -> dict[str, Any]:
        opening = as_history(getattr(self.stock, "_prefix_messages", None) or [])
        if system := getattr(self.stock, "_system_prompt", None):
            opening.append({"role": "system", "content": system})
        # An engine that streams from a query engine leaves the nodes in that one's response.
        nodes = response.source_nodes or [
            node for one in response.sources for node in getattr(one.raw_output, "source_nodes", ())
        ]
        retrieves = bool(nodes) or hasattr(self.stock, "_retriever")
        return {
            "prompt": self.message,
            "history": [*opening, *as_history([*self.recalled, *self.history])],
            "sources": as_sources(nodes) if retrieves else None,
        }

    def draft(self, response: Any) -> Draft[Any]:
        return Draft(response, answered(response.response), self.known(response))

    def commit(self, reply: str) -> None:
        if self.given is not None:
            self.memory.set(list(self.given))
        self.memory.put_messages(self._accepted(reply))

    async def acommit(self, reply: str) -> None:
        if self.given is not None:
            await self.memory.aset(list(self.given))
        await self.memory.aput_messages(self._accepted(reply))

    def _accepted(self, reply: str) -> list[ChatMessage]:
        # No report here: some LLM clients send a message's extra fields to the provider.
        return [ChatMessage(self.message, role="user"), ChatMessage(reply, role="assistant")]


def _delivered(response: Any, result: GuardResult | None) -> AgentChatResponse:
    assert result is not None
    is_withheld = result.outcome == "fallback"
    return AgentChatResponse(
        response=result.text if is_withheld else response.response,
        # A query engine's output among these would hold the withheld reply.
        sources=[] if is_withheld else response.sources,
        source_nodes=response.source_nodes,
        metadata=(response.metadata or {}) | result.metadata,
    )


def _held(response: AgentChatResponse) -> GuardedChatStream:
    return GuardedChatStream(
        response=response.response,
        sources=response.sources,
        source_nodes=response.source_nodes,
        metadata=response.metadata or {},
    )


def _deltas(tokens: streams.Tokens) -> Generator[ChatResponse, None, None]:
    text = ""
    with closing(tokens):
        for token in tokens:
            text += token
            yield ChatResponse(message=ChatMessage(text, role="assistant"), delta=token)


async def _adeltas(tokens: streams.AsyncTokens) -> AsyncGenerator[ChatResponse, None]:
    text = ""
    async with aclosing(tokens):
        async for token in tokens:
            text += token
            yield ChatResponse(message=ChatMessage(text, role="assistant"), delta=token)
