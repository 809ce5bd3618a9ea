"""Show an agent's callbacks and streams one call of the model, in place of drafts and samples."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.callbacks.manager import ahandle_event, handle_event
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult
from langchain_core.runnables.config import (
    ensure_config,
    get_callback_manager_for_config,
    var_child_runnable_config,
)
from langchain_core.tracers._streaming import _StreamingCallbackHandler, _V2StreamingCallbackHandler
from langgraph.constants import TAG_NOSTREAM

from halu_guard.plugin import GuardedCall, StreamMode, Token
from halu_guard_langchain.chunks import Chunks, Tokens, chunk_of
from halu_guard_langchain.messages import ANNOUNCED_TAG, GUARDED_TAG, tools_in, total_usage

# Each event that is relayed, with the attribute by which a handler opts out of it.
_EVENTS = {
    "on_chat_model_start": "ignore_chat_model",
    "on_llm_new_token": "ignore_llm",
    "on_llm_end": "ignore_llm",
    "on_llm_error": "ignore_llm",
    "on_custom_event": "ignore_custom_event",
}


class Event(NamedTuple):
    """A call of one method of every handler."""

    name: str
    args: tuple[Any, ...]
    run: dict[str, Any]


class _Tap(BaseCallbackHandler):
    run_inline = True
    raise_error = True

    def __init__(self, handle: Callable[..., object]) -> None:
        for name in _EVENTS:
            setattr(self, name, partial(handle, name))


class _AskingForTokens(BaseCallbackHandler, _StreamingCallbackHandler[Any]):
    """A model streams only if a handler of this kind is listening."""

    def tap_output_aiter(self, run_id: UUID, output: Any) -> Any:
        return output

    def tap_output_iter(self, run_id: UUID, output: Any) -> Any:
        return output


class Relay:
    """The model runs without the handlers, which are then told what the guard lets through.

    Tracers and meters that LangChain adds to every call by itself see each call, as it is paid for.
    `mode` is how the call releases text: as asked if anybody reads tokens, and else "hold".
    `tools` are those that the model was last offered, which middleware inside ours may change.
    """

    def __init__(
        self,
        call: GuardedCall[Any],
        model: BaseChatModel,
        mode: StreamMode,
        *,
        is_async: bool,
        is_answer: Callable[[str], bool],
    ) -> None:
        self._call, self._is_async, self._is_answer = call, is_async, is_answer
        self.tools: Any = None
        self._config = ensure_config()
        self._manager = get_callback_manager_for_config(self._config)
        handlers, own = self._manager.handlers, getattr(model, "callbacks", None)
        self.model = model.model_copy(update={"callbacks": None}) if own else model
        self._is_read = getattr(model, "streaming", None) is True or any(
            isinstance(one, _StreamingCallbackHandler | _V2StreamingCallbackHandler)
            for one in handlers
        )
        self.mode: StreamMode = mode if self._is_read else "hold"
        everywhere = {type(one) for one in CallbackManager.configure().handlers}
        self._meters = [one for one in handlers if type(one) in everywhere]
        # These read no chunks, so only the model itself can give them tokens as they come.
        self._direct = [
            one
            for one in handlers
            if self.mode == "pass" and isinstance(one, _V2StreamingCallbackHandler)
        ]
        self._told = [one for one in handlers if one not in (*self._meters, *self._direct)]
        self._told += [one for one in getattr(own, "handlers", own) or () if one not in handlers]
        tags = [*self._manager.tags, *(getattr(model, "tags", None) or ())]
        self._is_silenced = TAG_NOSTREAM in tags
        self._run: dict[str, Any] | None = None
        self._tokens, self._chunks = Tokens(is_continuation=False), Chunks()
        self._has_streamed = False
        self._id: str | None = None
        self._paid_for: list[BaseMessage] = []

    @contextmanager
    def hiding(self, *, is_sample: bool) -> Iterator[None]:
        """Around each call of the model."""
        handle = self._ahandle if self._is_async else self._handle
        handlers = [*self._meters, _Tap(partial(handle, is_sample))]
        if self._is_read and not is_sample:
            handlers += [*self._direct, _AskingForTokens()]
        manager = self._manager.copy()
        manager.set_handlers(handlers)
        manager.add_tags([GUARDED_TAG, ANNOUNCED_TAG])
        token = var_child_runnable_config.set(self._config | {"callbacks": manager})
        try:
            yield
        finally:
            var_child_runnable_config.reset(token)

    def tell(self, events: list[Event]) -> None:
        """Call the handlers."""
        for name, args, run in events:
            handle_event(self._told, name, _EVENTS[name], *args, **run)

    async def atell(self, events: list[Event]) -> None:
        """`tell` for the event loop."""
        for name, args, run in events:
            await ahandle_event(self._told, name, _EVENTS[name], *args, **run)

    def released(self, token: Token) -> list[Event]:
        """A reply of which nothing went out early goes out whole in the end."""
        if not (self.mode == "pass" or self._call.is_continuing):
            return []
        return [event for chunk in self._chunks.write(token) for event in self._sent(chunk)]

    def ended(
        self, message: BaseMessage, metadata: dict[str, Any]
    ) -> tuple[BaseMessage, list[Event]]:
        """The message gets the stream's id, so that LangGraph does not send it a second time."""
        usage, events = total_usage(self._paid_for), []
        if self._id:
            events = self._sent(self._chunks.last(message, metadata, usage))
        elif self._has_streamed:
            events = self._sent(_as_chunk(message, usage))
        message = message.model_copy(update={"id": self._id or message.id or str(uuid4())})
        whole = ChatGeneration(message=message.model_copy(update={"usage_metadata": usage}))
        return message, events + self._event("on_llm_end", LLMResult(generations=[[whole]]))

    def failed(self, error: BaseException) -> list[Event]:
        """The call ends with an error."""
        return self._event("on_llm_error", error)

    def _handle(self, is_sample: bool, name: str, /, *args: Any, **run: Any) -> None:
        self.tell(self._heard(Event(name, args, run), is_sample=is_sample))

    async def _ahandle(self, is_sample: bool, name: str, /, *args: Any, **run: Any) -> None:
        await self.atell(self._heard(Event(name, args, run), is_sample=is_sample))

    def _heard(self, event: Event, *, is_sample: bool) -> list[Event]:
        name, args, run = event
        if name == "on_custom_event":
            return [event]
        # A middleware inside ours marks so the calls that it makes for its own ends.
        if TAG_NOSTREAM in (run.get("tags") or ()) and not self._is_silenced:
            return [Event(name, args, run | {"parent_run_id": self._manager.parent_run_id})]
        if name == "on_llm_end":
            self._paid_for += [getattr(one, "message", one) for one in args[0].generations[0][:1]]
        elif name == "on_chat_model_start" and not is_sample:
            return self._started(event)
        elif isinstance(chunk := run.get("chunk"), ChatGenerationChunk) and not is_sample:
            self._has_streamed = True
            tokens = [one for heard in self._tokens.read(chunk) for one in self._call.hear(heard)]
            return [event for token in tokens for event in self.released(token)]
        return []

    def _started(self, event: Event) -> list[Event]:
        # A middleware inside ours may call the model again after an error.
        self._call.begin()
        self._tokens = Tokens(is_continuation=self._call.is_continuing, is_answer=self._is_answer)
        self.tools = tools_in(event.run.get("invocation_params") or {})
        if self._run is not None:
            return []
        # LangGraph then streams a held reply from the state, as other middleware has left it.
        tags = [*(event.run.get("tags") or ()), *[TAG_NOSTREAM] * (self.mode == "hold")]
        parent = self._manager.parent_run_id
        self._run = {"run_id": event.run["run_id"], "parent_run_id": parent, "tags": tags}
        return [Event(event.name, event.args, event.run | self._run)]

    def _sent(self, chunk: ChatGenerationChunk) -> list[Event]:
        self._id = self._id or chunk.message.id or str(uuid4())
        chunk = ChatGenerationChunk(message=chunk.message.model_copy(update={"id": self._id}))
        return self._event("on_llm_new_token", chunk.message.content, chunk=chunk)

    def _event(self, name: str, value: Any, **more: Any) -> list[Event]:
        return [] if self._run is None else [Event(name, (value,), self._run | more)]


def _as_chunk(message: BaseMessage, usage: Any) -> ChatGenerationChunk:
    calls = [
        {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": place}
        for place, call in enumerate(getattr(message, "tool_calls", ()))
    ]
    return chunk_of(
        message.content,
        id=message.id,
        additional_kwargs=message.additional_kwargs,
        response_metadata=message.response_metadata,
        tool_call_chunks=calls,
        usage_metadata=usage,
        chunk_position="last",
    )
