"""Translate a model's chunks into the guard's tokens, and released tokens back into chunks."""

from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.base import merge_content
from langchain_core.outputs import ChatGenerationChunk

from halu_guard.guard.reply import Token
from halu_guard.guard.result import GuardResult
from halu_guard_langchain.messages import content_text, is_text

_BETWEEN_BLOCKS = object()


def chunk_of(content: Any, **fields: Any) -> ChatGenerationChunk:
    """A chunk of our own."""
    return ChatGenerationChunk(message=AIMessageChunk(content=content, **fields))


class Tokens:
    """Reads one reply, so that its tokens spell the text of its merged chunks.

    A continuation becomes part of another reply's message, so it keeps only its text, its tool
    calls and how it ended.
    """

    def __init__(self, *, is_continuation: bool) -> None:
        self._is_continuation = is_continuation
        self._content: Any = None
        self._length = 0

    def read(self, chunk: ChatGenerationChunk) -> list[Token]:
        """A token has one content block at most, so that it can be cut anywhere."""
        content = chunk.message.content
        if isinstance(content, str) or len(content) < 2:
            return self._read(chunk)
        parts = [chunk_of([block], id=chunk.message.id) for block in content[:-1]]
        return [t for part in (*parts, _with(chunk, content[-1:])) for t in self._read(part)]

    def _read(self, chunk: ChatGenerationChunk) -> list[Token]:
        content = chunk.message.content
        own = content_text(content)
        self._content = content if self._content is None else merge_content(self._content, content)
        added = content_text(self._content)[self._length :]
        self._length += len(added)
        if self._is_continuation:
            return [Token(added, _bare(chunk, added))]
        return [Token("\n", _BETWEEN_BLOCKS)] * (len(added) > len(own)) + [Token(own, chunk)]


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
        self, chosen: BaseMessage, result: GuardResult | None, usage: UsageMetadata | None
    ) -> ChatGenerationChunk:
        """It names the model if no released chunk did, since usage is counted by that name."""
        metadata = result.metadata if result else {}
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


def _with(chunk: ChatGenerationChunk, content: Any, **changes: Any) -> ChatGenerationChunk:
    message = chunk.message.model_copy(update={"content": content, **changes})
    return ChatGenerationChunk(message=message, generation_info=chunk.generation_info)


def _bare(chunk: ChatGenerationChunk, text: str) -> ChatGenerationChunk:
    metadata = {k: v for k, v in chunk.message.response_metadata.items() if k.endswith("_reason")}
    calls = getattr(chunk.message, "tool_call_chunks", [])
    return chunk_of(text, response_metadata=metadata, tool_call_chunks=calls)
