"""One turn of a chat engine: its run on a scratch memory, its later drafts, and its commit."""

from collections.abc import Sequence
from contextlib import aclosing
from typing import Any, get_args

from llama_index.core.base.response.schema import RESPONSE_TYPE
from llama_index.core.chat_engine.types import AgentChatResponse, StreamingAgentChatResponse
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory
from llama_index.core.schema import NodeWithScore

from halu_guard.plugin import (
    AsyncWriting,
    Draft,
    Feedback,
    GuardedCall,
    Known,
    Policy,
    Writing,
    awriting,
    writing,
)
from halu_guard_llama_index import streams
from halu_guard_llama_index.convert import answered, as_instructions, as_sources, without_report
from halu_guard_llama_index.llm_call import LLMCall, with_logprobs
from halu_guard_llama_index.preparing import announcing
from halu_guard_llama_index.recording import Recording
from halu_guard_llama_index.scratch import ScratchMemory

_TEMPLATES = ("_context_template", "_context_prompt_template")


class Turn:
    """Run `engine` once under `recording`, and set `first`. Later drafts come from its LLM alone.

    `given` is the history that the caller passed, which replaces the one that is `stored`.
    """

    first: Any

    def __init__(
        self,
        stock: Any,
        policy: Policy,
        message: str,
        given: list[ChatMessage] | None,
        stored: list[ChatMessage],
    ) -> None:
        self._stock, self._message = stock, message
        self._memory: BaseMemory = stock._memory
        self._given = None if given is None else list(map(without_report, given))
        self._history = stored if self._given is None else self._given
        self._scratch = ScratchMemory(self._memory, self._given)
        self._writer: LLMCall | None = None
        self.call: GuardedCall[str] = GuardedCall(policy, has_tools=False)
        self.recording = Recording()
        self.engine = announcing(stock, lambda nodes: self.call.expect(self._known(nodes)))
        self.engine._memory = self._scratch
        self.call.expect(None if hasattr(stock, "_retriever") else self._known([]))

    def write(self, feedback: Feedback) -> Writing[str]:
        """One attempt."""
        if self._writer:
            yield from self._writer.write(feedback)
        elif isinstance(self.first, StreamingAgentChatResponse):
            self.call.expect(self._known_by_now(self.recording.writer_of("")))
            yield from writing(self.recording.reading(streams.of_chat(self.first)), self._draft)
        else:
            yield self._draft(self.first.response)

    async def awrite(self, feedback: Feedback) -> AsyncWriting[str]:
        """`write` for the event loop."""
        if self._writer:
            attempt = self._writer.awrite(feedback)
        elif isinstance(self.first, StreamingAgentChatResponse):
            self.call.expect(self._known_by_now(self.recording.writer_of("")))
            attempt = awriting(
                self.recording.areading(self.first.async_response_gen()), self._draft
            )
        else:
            yield self._draft(self.first.response)
            return
        async with aclosing(attempt):
            async for written in attempt:
                yield written

    def delivered(self) -> AgentChatResponse:
        """The chosen attempt with its report, once the call has ended."""
        first, delivery = self.first, self.call.delivery
        is_first = delivery.text == self.call.result.attempts[0].text
        return AgentChatResponse(
            response=delivery.text if delivery.is_changed else delivery.draft.payload,
            sources=[one for one in first.sources if is_first or not _is_answer(one)],
            source_nodes=_nodes(first),
            metadata=(getattr(first, "metadata", None) or {}) | delivery.metadata,
        )

    def commit(self, reply: str) -> None:
        """Store the turn in the user's memory."""
        if self._given is not None:
            self._memory.set(self._given)
        self._memory.put_messages(self._accepted(reply))

    async def acommit(self, reply: str) -> None:
        """`commit` for the event loop."""
        if self._given is not None:
            await self._memory.aset(self._given)
        await self._memory.aput_messages(self._accepted(reply))

    def _draft(self, text: str) -> Draft[str]:
        self._writer = self.recording.writer_of(text)
        known = with_logprobs(self._known_by_now(self._writer), self._writer)
        return Draft(text, answered(text), known, can_repeat=self._writer is not None)

    def _known_by_now(self, writer: LLMCall | None) -> Known:
        """An engine may show its tools' results to its LLM, in its memory, or among its sources."""
        outputs = [
            ChatMessage(one.content, role="tool")
            for one in self.first.sources
            if one.tool_name != "retriever" and not _is_answer(one)
        ]
        shown = _tool_use(writer.messages if writer else []) or _tool_use(self._scratch.added)
        return self._known(_nodes(self.first), shown or outputs)

    def _known(self, nodes: list[NodeWithScore], tool_use: Sequence[ChatMessage] = ()) -> Known:
        stock = self._stock
        opening = [
            *(getattr(stock, "_prefix_messages", None) or ()),
            *as_instructions(filter(None, (getattr(stock, name, None) for name in _TEMPLATES))),
        ]
        if system := getattr(stock, "_system_prompt", None):
            opening.append(ChatMessage(system, role="system"))
        history = [*opening, *self._scratch.recalled, *self._history]
        sources = as_sources(nodes) if nodes or hasattr(stock, "_retriever") else None
        if tool_use:
            return {
                "history": [*history, ChatMessage(self._message), *tool_use],
                "sources": sources,
            }
        return {"prompt": self._message, "history": history, "sources": sources}

    def _accepted(self, reply: str) -> list[ChatMessage]:
        # No report here: some LLM clients send a message's extra fields to the provider.
        answer = ChatMessage(reply, role="assistant")
        return [ChatMessage(self._message), *_tool_use(self._scratch.added), answer]


def _tool_use(messages: list[ChatMessage]) -> list[ChatMessage]:
    """What follows the user's last message, up to the last result of a tool."""
    roles = [message.role for message in messages]
    start = max((place + 1 for place, role in enumerate(roles) if role == "user"), default=0)
    end = max((place + 1 for place, role in enumerate(roles) if role == "tool"), default=0)
    return messages[start:end]


def _is_answer(output: Any) -> bool:
    """A query engine's output is the first draft itself, and no evidence for it."""
    return isinstance(output.raw_output, get_args(RESPONSE_TYPE))


def _nodes(response: Any) -> list[NodeWithScore]:
    # An engine that streams from a query engine leaves the nodes in that one's response.
    return response.source_nodes or [
        node for one in response.sources for node in getattr(one.raw_output, "source_nodes", ())
    ]
