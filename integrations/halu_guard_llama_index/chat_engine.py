"""A chat engine that drafts on a scratch memory, and commits only the accepted turn."""

from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from llama_index.core.chat_engine.types import (
    AgentChatResponse,
    BaseChatEngine,
    StreamingAgentChatResponse,
)
from llama_index.core.llms import ChatMessage, ChatResponse
from llama_index.core.memory import BaseMemory

from halu_guard import Guard, InputError
from halu_guard.guard.feedback import Feedback
from halu_guard.guard.guard import policy_of
from halu_guard.guard.run import AsyncWriting, Run, Writing
from halu_guard.schema.errors import name_of
from halu_guard_llama_index import streams
from halu_guard_llama_index.turn import Turn

_History = list[ChatMessage] | None
_POLL_SECONDS = 0.005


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
        turn = self._turn(message, chat_history, self._memory.get_all(), is_streamed=False)
        turn.run.settle(turn.write, turn.sample)
        response = turn.delivered()
        turn.commit(response.response)
        return response

    async def achat(self, message: str, chat_history: _History = None) -> AgentChatResponse:
        """`chat` for the event loop."""
        turn = self._turn(message, chat_history, await self._memory.aget_all(), is_streamed=False)
        await turn.run.asettle(turn.awrite, turn.asample)
        response = turn.delivered()
        await turn.acommit(response.response)
        return response

    def stream_chat(self, message: str, chat_history: _History = None) -> GuardedChatStream:
        """A reply that is not held is stored once it has been read to its end."""
        turn = self._turn(message, chat_history, self._memory.get_all(), is_streamed=True)
        first = turn.open([])
        stream = GuardedChatStream(sources=first.sources, source_nodes=first.source_nodes)

        def write(feedback: Feedback) -> Writing[Any]:
            stock = turn.open(feedback) if feedback else first
            return streams.writing(_tokens(stock), partial(turn.draft, stock))

        def finish() -> None:
            _settle(stream, turn)
            turn.commit(stream.response)

        texts = streams.texts(turn.run.stream(write, turn.sample), finish)
        stream.chat_stream = _deltas(streams.replay(list(texts)) if self._holds else texts)
        return stream

    async def astream_chat(self, message: str, chat_history: _History = None) -> GuardedChatStream:
        """`stream_chat` for the event loop."""
        turn = self._turn(message, chat_history, await self._memory.aget_all(), is_streamed=True)
        first = await turn.aopen([])
        stream = GuardedChatStream(sources=first.sources, source_nodes=first.source_nodes)

        async def write(feedback: Feedback) -> AsyncWriting[Any]:
            stock = await turn.aopen(feedback) if feedback else first
            writing = streams.awriting(stock.async_response_gen(), partial(turn.draft, stock))
            async with aclosing(writing):
                async for written in writing:
                    yield written

        async def read() -> streams.AsyncTokens:
            released = turn.run.astream(write, turn.asample)
            async with aclosing(streams.atexts(released, partial(_settle, stream, turn))) as texts:
                async for text in texts:
                    yield text
            await turn.acommit(stream.response)

        texts = streams.areplay([text async for text in read()]) if self._holds else read()
        stream.achat_stream = _adeltas(texts)
        return stream

    @property
    def _holds(self) -> bool:
        return self._policy.stream == "hold"

    def _turn(
        self, message: str, given: _History, stored: list[ChatMessage], *, is_streamed: bool
    ) -> Turn:
        run: Run[Any] = Run(self._policy, is_streamed=is_streamed)
        history = stored if given is None else given
        return Turn(self._engine, self._memory, message, given, history, run)


def _settle(stream: GuardedChatStream, turn: Turn) -> None:
    response = turn.delivered()
    stream.response = turn.run.text.strip()
    stream.sources, stream.source_nodes = response.sources, response.source_nodes
    stream.metadata.update(response.metadata or {})


def _tokens(stock: StreamingAgentChatResponse) -> streams.Tokens:
    """`response_gen` spins while it waits, which would take a core from the checks."""
    writer = stock.write_response_to_history_thread
    with closing(stock.response_gen) as tokens:
        while True:
            while writer and writer.is_alive() and stock.queue.empty():
                writer.join(_POLL_SECONDS)
            if (token := next(tokens, None)) is None:
                return
            yield token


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
