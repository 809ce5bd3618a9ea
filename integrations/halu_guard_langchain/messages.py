"""Translate LangChain's messages and documents into an exchange."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config

from halu_guard.guard.run import Run

SOURCES_KEY = "halu_guard_sources"
# Marks a run whose reply a guard checks, so that the callback does not check it again.
GUARDED_TAG = "halu_guard"


def text_of(message: BaseMessage) -> str:
    """The text blocks, one per line; `.text` would run their sentences together."""
    return content_text(message.content)


def content_text(content: str | list[Any]) -> str:
    """`text_of` for a message's content."""
    if isinstance(content, str):
        return content
    return "\n".join(
        one if isinstance(one, str) else one["text"] for one in content if is_text(one)
    )


def is_text(block: str | Mapping[str, Any]) -> bool:
    """Whether a content block is part of the text."""
    return isinstance(block, str) or (block.get("type") == "text" and "text" in block)


def reply_text(message: BaseMessage, *, is_structured: bool = False) -> str | None:
    """None for a tool call. Structured output is read as one "key: value" line per field."""
    calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    if not is_structured:
        return None if calls or "function_call" in message.additional_kwargs else text_of(message)
    from halu_guard.text.records import fields_as_text

    arguments = json.dumps([call["args"] for call in calls], default=str, ensure_ascii=False)
    return fields_as_text(arguments if calls else text_of(message))


def as_history(messages: Sequence[BaseMessage]) -> list[dict[str, str]]:
    """The messages in OpenAI's format."""
    return [{"role": _role(message), "content": text_of(message)} for message in messages]


def configured_sources(config: RunnableConfig | None = None) -> Any:
    """What the run's config, or that of a run above it, names as sources."""
    return ensure_config(config).get("configurable", {}).get(SOURCES_KEY)


def context(
    messages: Sequence[BaseMessage], sources: Any = None, query: str | None = None
) -> dict[str, Any]:
    """The prompt, history and sources of an exchange, from what a model was sent.

    `query` is what a retriever was asked, and stands in for a prompt that its documents fill.
    """
    history = as_history(messages)
    prompt = history.pop()["content"] if history and history[-1]["role"] == "user" else None
    if isinstance(sources, Document | Mapping):
        sources = [sources]
    if not isinstance(sources, Sequence) or isinstance(sources, str):
        return {"prompt": prompt, "history": history, "sources": sources}
    # A chain pastes its documents into a message. They count once, as sources.
    texts = [one.page_content if isinstance(one, Document) else one for one in sources]
    for text in (text for text in texts if text and isinstance(text, str)):
        if prompt is not None and (text in prompt or repr(text) in prompt):
            prompt = query or prompt.replace(text, "").replace(repr(text), "")
        for turn in history:
            if turn["role"] == "system":
                turn["content"] = turn["content"].replace(text, "").replace(repr(text), "")
    return {"prompt": prompt, "history": history, "sources": list(map(_source, sources))}


def logprobs_of(message: BaseMessage) -> dict[str, Any]:
    """The provider's log-probabilities as a key of an exchange, if the user asked for them."""
    logprobs = message.response_metadata.get("logprobs")
    return {"logprobs": logprobs.get("content")} if isinstance(logprobs, dict) else {}


def delivered(message: BaseMessage, run: Run[Any]) -> BaseMessage:
    """A copy of the chosen message with its report; a cache may share the original."""
    is_withheld = run.result is not None and run.result.outcome == "fallback"
    if is_withheld or (run.shown and run.text != text_of(message)):
        # Log-probabilities and reasoning would spell out the reply that is withheld.
        kept = {k: v for k, v in message.response_metadata.items() if k == "model_name"}
        usage = getattr(message, "usage_metadata", None)
        calls = [] if is_withheld else getattr(message, "tool_calls", [])
        message = AIMessage(
            run.text,
            name=message.name,
            response_metadata=kept,
            usage_metadata=usage,
            tool_calls=calls,
        )
    metadata = message.response_metadata | (run.result.metadata if run.result else {})
    return message.model_copy(update={"response_metadata": metadata})


def uncached(model: BaseChatModel) -> BaseChatModel:
    """For samples: a cache would answer with the reply itself, or keep a sample as the reply."""
    if not isinstance(model, BaseChatModel) or model.cache is False:
        return model
    is_cached = model.cache is not None or get_llm_cache() is not None
    return model.model_copy(update={"cache": False}) if is_cached else model


def _role(message: BaseMessage) -> str:
    for kind, role in ((AIMessage, "assistant"), (SystemMessage, "system"), (ToolMessage, "tool")):
        if isinstance(message, kind):
            return role
    role = getattr(message, "role", "tool" if message.type == "function" else "user")
    return role if role in ("assistant", "system", "developer", "tool") else "user"


def _source(source: object) -> object:
    if not isinstance(source, Document):
        return source
    identifier = source.metadata.get("source") or source.id
    return {"text": source.page_content, "id": None if identifier is None else str(identifier)}
