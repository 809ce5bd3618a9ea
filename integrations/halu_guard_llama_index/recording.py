"""Find the LLM call that wrote an engine's answer, so that it alone can be made again.

Running the engine again would also run whatever tools it calls.
"""

from collections.abc import Iterator
from contextlib import aclosing, closing, contextmanager
from contextvars import ContextVar
from inspect import BoundArguments
from typing import Any

from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.events.llm import (
    LLMChatEndEvent,
    LLMChatInProgressEvent,
    LLMCompletionEndEvent,
    LLMCompletionInProgressEvent,
)
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from llama_index.core.llms import ChatMessage, ChatResponse, CompletionResponse

from halu_guard_llama_index.llm_call import LLMCall
from halu_guard_llama_index.streams import AsyncTokens, Tokens
from halu_guard_llama_index.watching import install, unwatched

_METHODS = [f"{a}{s}{m}" for a in ("", "a") for s in ("", "stream_") for m in ("chat", "complete")]

_active: ContextVar["Recording | None"] = ContextVar("recording", default=None)


class Recording:
    """The LLM calls of one run of an engine, by the id of their span."""

    def __init__(self) -> None:
        self.calls: dict[str, LLMCall] = {}
        self.inner_spans: set[str] = set()
        install(_Calls, _StreamEnds)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Around the engine. Threads and tasks that it starts are recorded too."""
        token = _active.set(self)
        try:
            with unwatched():
                yield
        finally:
            _active.reset(token)

    def reading(self, tokens: Tokens) -> Tokens:
        """An engine may call its LLM only when its stream is read."""
        with closing(tokens):
            while True:
                with self.active():
                    token = next(tokens, None)
                if token is None:
                    return
                yield token

    async def areading(self, tokens: AsyncTokens) -> AsyncTokens:
        """`reading` for the event loop."""
        async with aclosing(tokens):
            while True:
                with self.active():
                    token = await anext(tokens, None)
                if token is None:
                    return
                yield token

    def writer_of(self, answer: str) -> LLMCall | None:
        """None if the engine changed the LLM's words: a new reply would miss that change."""
        for call in reversed(list(self.calls.values())):
            is_open = call.output is None and call.is_streamed
            if is_open or (call.output is not None and call.output.strip() == answer.strip()):
                return call
        return None


@contextmanager
def unrecorded() -> Iterator[None]:
    """Around a call of ours, which must not pass for that of an engine further out."""
    token = _active.set(None)
    try:
        yield
    finally:
        _active.reset(token)


class _Calls(NullSpanHandler):
    @classmethod
    def class_name(cls) -> str:
        return "HaluGuardCalls"

    def span_enter(
        self, id_: str, bound_args: BoundArguments, instance: Any = None, *_: Any, **span: Any
    ) -> None:
        method = id_.partition("-")[0].rpartition(".")[2]
        recording = _active.get()
        if recording is None or not isinstance(instance, BaseLLM) or method not in _METHODS:
            return
        parent = span.get("parent_id")
        if parent in recording.calls or parent in recording.inner_spans:
            recording.inner_spans.add(id_)  # One method of the LLM is written with another.
            return
        named = bound_args.kwargs
        (sent,) = bound_args.args[:1] or [named.get("messages") or named["prompt"]]
        messages = [ChatMessage(sent)] if isinstance(sent, str) else list(sent)
        is_async, is_streamed = method.startswith("a"), "stream" in method
        recording.calls[id_] = LLMCall(instance, messages, is_async, is_streamed)

    def span_exit(
        self, id_: str, bound_args: BoundArguments, instance: Any = None, *_: Any, **span: Any
    ) -> None:
        if (recording := _active.get()) and (call := recording.calls.get(id_)):
            result = span.get("result")
            call.output = _text(result)
            if isinstance(result, ChatResponse | CompletionResponse):
                call.raw = [result.raw]


class _StreamEnds(BaseEventHandler):
    @classmethod
    def class_name(cls) -> str:
        return "HaluGuardStreamEnds"

    def handle(self, event: Any, **kwargs: Any) -> None:
        recording = _active.get()
        if recording and recording.calls:
            *_, call = recording.calls.values()
            if call.is_streamed and isinstance(event, LLMChatEndEvent | LLMCompletionEndEvent):
                call.output = _text(event.response)
            is_chunk = isinstance(event, LLMChatInProgressEvent | LLMCompletionInProgressEvent)
            # A chunk is announced by each method that hands it on.
            if is_chunk and not (call.raw and call.raw[-1] is event.response.raw):
                call.raw.append(event.response.raw)


def _text(response: object) -> str | None:
    if isinstance(response, ChatResponse):
        return response.message.content or ""
    return response.text if isinstance(response, CompletionResponse) else None
