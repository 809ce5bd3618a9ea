"""One turn of a chat engine: its drafts and samples on a scratch memory, and its commit."""

from dataclasses import dataclass, field
from typing import Any

from llama_index.core.chat_engine.types import AgentChatResponse, StreamingAgentChatResponse
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory
from llama_index.core.schema import NodeWithScore

from halu_guard.guard.feedback import Feedback
from halu_guard.guard.run import Draft, Run
from halu_guard_llama_index.convert import answered, as_history, as_messages, as_sources
from halu_guard_llama_index.preparing import announcing
from halu_guard_llama_index.scratch import ScratchMemory
from halu_guard_llama_index.watching import unwatched


@dataclass(frozen=True)
class Turn:
    """`given` is the history that the caller passed, which replaces the memory's."""

    stock: Any
    memory: BaseMemory
    message: str
    given: list[ChatMessage] | None
    history: list[ChatMessage]
    run: Run[Any]
    # What the memory's blocks added to the prompt, as the drafts read it.
    recalled: list[ChatMessage] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.run.expect(None if hasattr(self.stock, "_retriever") else self._known([]))

    def write(self, feedback: Feedback) -> Draft[Any]:
        """One attempt that is not streamed."""
        with unwatched():
            response = self._engine(feedback).chat(self.message)
        return self.draft(response, response.response)

    async def awrite(self, feedback: Feedback) -> Draft[Any]:
        """`write` for the event loop."""
        with unwatched():
            response = await self._engine(feedback).achat(self.message)
        return self.draft(response, response.response)

    def open(self, feedback: Feedback) -> StreamingAgentChatResponse:
        """Start one attempt that is streamed."""
        with unwatched():
            return self._opened(self._engine(feedback).stream_chat(self.message))

    async def aopen(self, feedback: Feedback) -> StreamingAgentChatResponse:
        """`open` for the event loop."""
        with unwatched():
            return self._opened(await self._engine(feedback).astream_chat(self.message))

    def sample(self) -> str | None:
        """One more reply to the question."""
        return self.write([]).text

    async def asample(self) -> str | None:
        """`sample` for the event loop."""
        return (await self.awrite([])).text

    def draft(self, response: Any, text: str) -> Draft[Any]:
        """For the guard to check."""
        return Draft(response, answered(text), self._known(_nodes(response)))

    def delivered(self) -> AgentChatResponse:
        """The chosen attempt with its report, once the run has ended."""
        response, result = self.run.payload, self.run.result
        assert result is not None
        is_withheld = result.outcome == "fallback"
        return AgentChatResponse(
            response=result.text if is_withheld else response.response,
            # A query engine's output among these would hold the withheld reply.
            sources=[] if is_withheld else response.sources,
            source_nodes=response.source_nodes,
            metadata=(getattr(response, "metadata", None) or {}) | result.metadata,
        )

    def commit(self, reply: str) -> None:
        """Store the turn in the user's memory."""
        if self.given is not None:
            self.memory.set(list(self.given))
        self.memory.put_messages(self._accepted(reply))

    async def acommit(self, reply: str) -> None:
        """`commit` for the event loop."""
        if self.given is not None:
            await self.memory.aset(list(self.given))
        await self.memory.aput_messages(self._accepted(reply))

    def _engine(self, feedback: Feedback) -> Any:
        """The feedback goes into the history, so that nodes are still found by the question."""
        asked = {"role": "user", "content": self.message}
        rejected = [asked, *feedback, {"role": "assistant", "content": "Understood."}]
        engine = announcing(self.stock, lambda nodes: self.run.expect(self._known(nodes)))
        extra = as_messages(rejected) if feedback else []
        engine._memory = ScratchMemory(self.memory, self.given, extra, self.recalled)
        return engine

    def _opened(self, stream: StreamingAgentChatResponse) -> StreamingAgentChatResponse:
        self.run.expect(self._known(_nodes(stream)))
        return stream

    def _known(self, nodes: list[NodeWithScore]) -> dict[str, Any]:
        opening = as_history(getattr(self.stock, "_prefix_messages", None) or [])
        if system := getattr(self.stock, "_system_prompt", None):
            opening.append({"role": "system", "content": system})
        retrieves = bool(nodes) or hasattr(self.stock, "_retriever")
        return {
            "prompt": self.message,
            "history": [*opening, *as_history([*self.recalled, *self.history])],
            "sources": as_sources(nodes) if retrieves else None,
        }

    def _accepted(self, reply: str) -> list[ChatMessage]:
        # No report here: some LLM clients send a message's extra fields to the provider.
        return [ChatMessage(self.message, role="user"), ChatMessage(reply, role="assistant")]


def _nodes(response: Any) -> list[NodeWithScore]:
    # An engine that streams from a query engine leaves the nodes in that one's response.
    return response.source_nodes or [
        node for one in response.sources for node in getattr(one.raw_output, "source_nodes", ())
    ]
