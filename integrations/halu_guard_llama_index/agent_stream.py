"""Keep an agent's drafts out of its event stream, and write there what the guard releases."""

from collections.abc import Callable
from typing import Any

from llama_index.core.agent.workflow import AgentInput, AgentStream

from halu_guard.plugin import Token


class Drafting:
    """Stands in for a step's context: its scratchpad is empty, and its tokens go to `on_token`."""

    is_running = True

    def __init__(self, context: Any, on_token: Callable[[AgentStream], None]) -> None:
        self._context = context
        self._on_token = on_token
        self.store = self
        self.chunks: list[object] = []

    async def get(self, key: str, default: Any = None) -> Any:
        """Nothing is stored here."""
        return default

    async def set(self, key: str, value: Any) -> None:
        """The accepted message is stored by the guard."""

    def write_event_to_stream(self, event: Any) -> None:
        """A draft's input would show the feedback."""
        if isinstance(event, AgentStream):
            self.chunks.append(event.raw)
            self._on_token(event)
        elif not isinstance(event, AgentInput):
            self._context.write_event_to_stream(event)


def tokens_of(event: AgentStream) -> list[Token]:
    """Words and calls go apart, since a call may be stopped after its words have gone out."""
    if not event.tool_calls:
        return [Token(event.delta, event)]
    if not event.delta:
        return [Token("", event, is_call=True)]
    words = event.model_copy(update={"tool_calls": [], "raw": None})
    call = event.model_copy(update={"delta": ""})
    return [Token(event.delta, words), Token("", call, is_call=True)]


class Sender:
    """Writes released tokens to the stream, each with the text that was released up to it."""

    def __init__(self, context: Any, name: str) -> None:
        self._context = context
        self._name = name
        self._text = ""

    def send(self, token: Token) -> None:
        """The LLM's own event goes out only if it shows no other words than the reader's."""
        self._text += token.text
        event = token.item
        if event is None or token.part != "whole" or event.response != self._text:
            event = AgentStream(
                delta=token.text,
                response=self._text,
                current_agent_name=self._name,
                tool_calls=event.tool_calls if event else [],
                thinking_delta=event.thinking_delta if event and not token.text else None,
            )
        self._context.write_event_to_stream(event)
