"""Translate a model's chunks into the guard's tokens, and released tokens back into chunks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.base import merge_content
from langchain_core.outputs import ChatGenerationChunk

from halu_guard.plugin import Token, words_of
from halu_guard_langchain.messages import is_text

_BETWEEN_BLOCKS = object()
_NO_TEXT = {"type": "reasoning", "reasoning": ""}


def chunk_of(content: Any, **fields: Any) -> ChatGenerationChunk:
    """A chunk of our own."""
    return ChatGenerationChunk(message=AIMessageChunk(content=content, **fields))


class Tokens:
    """Reads one reply, so that its tokens spell the text of its merged chunks.

    A continuation becomes part of another reply's message, so it keeps only its text, its calls
    and how it ended. A call of a tool that `is_answer` runs nothing, so it need not wait.
    """

    def __init__(
        self, *, is_continuation: bool, is_answer: Callable[[str], bool] = lambda _: False
    ) -> None:
        self._is_continuation, self._is_answer = is_continuation, is_answer
        self._is_answering = False
        self._content: Any = None
        self._length = 0

    def read(self, chunk: ChatGenerationChunk) -> list[Token]:
        """A token with text has one block and no call, so that it can be cut or dropped."""
        message = chunk.message
        pieces = [message.content]
        if isinstance(message.content, list) and message.content:
            pieces = [[block] for block in message.content]
        if _has_calls(message) and _words(pieces[-1]):
            pieces.append(message.content[:0])
        parts = [chunk_of(piece, id=message.id) for piece in pieces[:-1]]
        parts.append(_with(chunk, pieces[-1]) if parts else chunk)
        tokens = [token for part in parts for token in self._read(part)]
        if not self._runs_a_tool(message):
            return tokens
        # Any block after the last words may be the provider's own form of the call.
        start = max((place + 1 for place, one in enumerate(tokens) if one.text), default=0)
        return [*tokens[:start], *(replace(one, is_call=True) for one in tokens[start:])]

    def _runs_a_tool(self, message: BaseMessage) -> bool:
        """Only a call's first chunk has its name."""
        names = [one["name"] for one in getattr(message, "tool_call_chunks", ()) if one["name"]]
        if names:
            self._is_answering = all(map(self._is_answer, names))
        return _has_calls(message) and not self._is_answering

    def _read(self, chunk: ChatGenerationChunk) -> list[Token]:
        content = chunk.message.content
        own = _words(content)
        self._content = content if self._content is None else merge_content(self._content, content)
        gap = ""
        if own:
            whole = _words(self._content)
            gap = "\n" if len(whole) > self._length + len(own) else ""
            self._length = len(whole)
        if self._is_continuation:
            return [Token(gap + own, _bare(chunk, gap + own))]
        return [Token(gap, _BETWEEN_BLOCKS)] * len(gap) + [Token(own, chunk)]


class Chunks:
    """Writes the reader's message. Text that is not its first reply's joins its last text block."""

    def __init__(self) -> None:
        self._block: dict[str, Any] | None = None
        self._has_blocks = False
        self._is_named = False

    def write(self, token: Token) -> list[ChatGenerationChunk]:
        """Usage is left out, since the last chunk has that of all calls."""
        if token.item is _BETWEEN_BLOCKS:
            self._block = None
            return []
        chunk = token.item or chunk_of("")
        content = self._content(token, chunk.message.content)
        if token.part == "head":
            # Its log-probabilities would spell out the tail, which may be withheld.
            return [chunk_of(content, id=chunk.message.id)]
        self._is_named |= "model_name" in chunk.message.response_metadata
        return [_with(chunk, content, usage_metadata=None)]

    def last(
        self, chosen: BaseMessage, report: dict[str, Any], usage: UsageMetadata | None
    ) -> ChatGenerationChunk:
        """It names the model if no released chunk did, since usage is counted by that name."""
        metadata = dict(report)
        if not self._is_named and (name := chosen.response_metadata.get("model_name")):
            metadata["model_name"] = name
        fields = {"response_metadata": metadata, "usage_metadata": usage, "chunk_position": "last"}
        return chunk_of([] if self._has_blocks else "", **fields)

    def _content(self, token: Token, content: Any) -> Any:
        if isinstance(content, str):
            return (
                [self._block | {"text": token.text}] if self._block and token.text else token.text
            )
        self._has_blocks = True
        if not content or not is_text(block := content[0]):
            return content
        if isinstance(block, str):
            return [token.text]
        self._block = {key: block[key] for key in ("type", "index") if key in block}
        return [(self._block if token.part == "head" else block) | {"text": token.text}]


def _has_calls(message: BaseMessage) -> bool:
    calls = getattr(message, "tool_call_chunks", None)
    return bool(calls or message.additional_kwargs.get("function_call"))


def _words(content: str | list[Any]) -> str:
    """A block other than text may still be half written, and only parts the texts around it."""
    if isinstance(content, str):
        return content
    return words_of([one if is_text(one) else _NO_TEXT for one in content])


def _with(chunk: ChatGenerationChunk, content: Any, **changes: Any) -> ChatGenerationChunk:
    message = chunk.message.model_copy(update={"content": content, **changes})
    return ChatGenerationChunk(message=message, generation_info=chunk.generation_info)


def _bare(chunk: ChatGenerationChunk, text: str) -> ChatGenerationChunk:
    message = chunk.message
    metadata = {k: v for k, v in message.response_metadata.items() if k.endswith("_reason")}
    if not _has_calls(message):
        return chunk_of(text, response_metadata=metadata)
    # The call's own block could take the index of one that the reader has. LangChain's clients
    # write it anew from these two fields.
    return chunk_of(
        text,
        response_metadata=metadata,
        tool_call_chunks=getattr(message, "tool_call_chunks", []),
        additional_kwargs=message.additional_kwargs,
    )
