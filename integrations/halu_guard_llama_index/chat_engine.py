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
from halu_guard.plugin import name_of, policy_of
from halu_guard_llama_index import streams
from halu_guard_llama_index.turn import Turn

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
        """Have the engine answer, and its LLM write again until the reply passes."""
        turn = Turn(self._engine, self._policy, message, chat_history, self._memory.get_all())
        with turn.recording.active():
            turn.first = turn.engine.chat(message)
        turn.call.run(turn.write)
        response = turn.delivered()
        turn.commit(response.response)
        return response

    async def achat(self, message: str, chat_history: _History = None) -> AgentChatResponse:
        """`chat` for the event loop."""
        stored = await self._memory.aget_all()
        turn = Turn(self._engine, self._policy, message, chat_history, stored)
        with turn.recording.active():
            turn.first = await turn.engine.achat(message)
        await turn.call.arun(turn.awrite)
        response = turn.delivered()
        await turn.acommit(response.response)
        return response

    def stream_chat(self, message: str, chat_history: _History = None) -> GuardedChatStream:
        """A reply that is not held is stored once it has been read to its end."""
        turn = Turn(self._engine, self._policy, message, chat_history, self._memory.get_all())
        with turn.recording.active():
            turn.first = turn.engine.stream_chat(message)
        stream = GuardedChatStream(sources=turn.first.sources, source_nodes=turn.first.source_nodes)

        def finish(text: str) -> None:
            _settle(stream, turn, text)
            turn.commit(stream.response)

        texts = streams.texts(turn.call.stream(turn.write), finish)
        stream.chat_stream = _deltas(streams.replay(list(texts)) if self._holds else texts)
        return stream

    async def astream_chat(self, message: str, chat_history: _History = None) -> GuardedChatStream:
        """`stream_chat` for the event loop."""
        stored = await self._memory.aget_all()
        turn = Turn(self._engine, self._policy, message, chat_history, stored)
        with turn.recording.active():
            turn.first = await turn.engine.astream_chat(message)
        stream = GuardedChatStream(sources=turn.first.sources, source_nodes=turn.first.source_nodes)

        async def read() -> streams.AsyncTokens:
            released = turn.call.astream(turn.awrite)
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


def _settle(stream: GuardedChatStream, turn: Turn, text: str) -> None:
    response = turn.delivered()
    stream.response = text.strip()
    stream.sources, stream.source_nodes = response.sources, response.source_nodes
    stream.metadata.update(response.metadata or {})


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
