"""Translate LangChain's messages and documents into an exchange."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage


@dataclass
class Retrieval:
    """What the retrievers of one request were asked, and what they found."""

    query: str
    documents: list[Document] = field(default_factory=list)


def text_of(message: BaseMessage) -> str:
    """The text blocks, one per line; `.text` would run their sentences together."""
    if isinstance(message.content, str):
        return message.content
    return "\n".join(
        block if isinstance(block, str) else block["text"]
        for block in message.content
        if isinstance(block, str) or (block.get("type") == "text" and "text" in block)
    )


def context(messages: Sequence[BaseMessage], retrieval: Retrieval | None) -> dict[str, Any]:
    """The prompt, history and sources of an exchange, from what a model was sent."""
    history = [{"role": _role(message), "content": text_of(message)} for message in messages]
    prompt = history.pop()["content"] if history and history[-1]["role"] == "user" else None
    if retrieval is None:
        return {"prompt": prompt, "history": history}
    # A chain pastes its documents into a message. They count once, as sources.
    pasted = [document.page_content for document in retrieval.documents if document.page_content]
    if prompt is not None and any(text in prompt for text in pasted):
        prompt = retrieval.query
    for turn in history:
        for text in pasted if turn["role"] == "system" else ():
            turn["content"] = turn["content"].replace(text, "")
    sources = [{"text": d.page_content, "id": _identifier(d)} for d in retrieval.documents]
    return {"prompt": prompt, "history": history, "sources": sources}


def _role(message: BaseMessage) -> str:
    for kind, role in ((AIMessage, "assistant"), (SystemMessage, "system"), (ToolMessage, "tool")):
        if isinstance(message, kind):
            return role
    role = getattr(message, "role", "tool" if message.type == "function" else "user")
    return role if role in ("assistant", "system", "tool") else "user"


def _identifier(document: Document) -> str | None:
    identifier = document.metadata.get("source") or document.id
    return None if identifier is None else str(identifier)
