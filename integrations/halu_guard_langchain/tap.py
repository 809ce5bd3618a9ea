"""Listen to the model that an agent calls, and send released text to the agent's stream."""

from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk
from langgraph.graph.message import push_message

from halu_guard.guard.reply import Token
from halu_guard.guard.run import Run
from halu_guard_langchain.chunks import Chunks, Tokens


class Tap(BaseCallbackHandler):
    """It makes no model stream: it hears tokens only when somebody else asks for them."""

    run_inline = True
    raise_error = True

    def __init__(self, run: Run[Any]) -> None:
        self._run = run
        self._tokens = Tokens(is_continuation=False)
        self._chunks = Chunks()
        self._id: str | None = None

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        # A middleware inside ours may call the model again after an error.
        self._run.begin()
        self._tokens = Tokens(is_continuation=bool(self._run.shown))

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **run: Any) -> None:
        if isinstance(chunk, ChatGenerationChunk):
            for heard in self._tokens.read(chunk):
                for released in self._run.hear(heard):
                    self.send(released)

    def send(self, token: Token) -> None:
        """Unless sentences are released early, LangGraph streams the answer by itself."""
        for chunk in self._chunks.write(token) if self._run.shown else ():
            self._push(chunk.message.model_copy(update={"chunk_position": None}))

    def end(self, message: BaseMessage) -> BaseMessage:
        """End the stream's message, and give the state's its id, so that it is not sent twice."""
        if self._id is None:
            return message
        usage = getattr(message, "usage_metadata", None)
        self._push(self._chunks.last(message, self._run.result, usage).message)
        return message.model_copy(update={"id": self._id})

    def _push(self, chunk: BaseMessage) -> None:
        self._id = self._id or chunk.id or str(uuid4())
        push_message(chunk.model_copy(update={"id": self._id}), state_key=None)
