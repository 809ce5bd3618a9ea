"""What a reply is checked against, and the message that is delivered in the end."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import UsageMetadata, add_usage
from langchain_core.runnables import RunnableConfig, ensure_config

from halu_guard.plugin import Delivery, Known

SOURCES_KEY = "halu_guard_sources"
# Marks a run whose reply a guard checks, so that the callback does not check it again.
GUARDED_TAG = "halu_guard"
# Marks a run whose report also comes as a custom event, so that the callback hands on only one.
ANNOUNCED_TAG = "halu_guard:event"


def configured_sources(config: RunnableConfig | None = None) -> Any:
    """What the run's config, or that of a run above it, names as sources."""
    return ensure_config(config).get("configurable", {}).get(SOURCES_KEY)


def known_from(messages: Sequence[BaseMessage], sources: Any = None, tools: Any = None) -> Known:
    """From what a model was sent, and the documents and tools that it was given."""
    if isinstance(sources, Document | Mapping):
        sources = [sources]
    if isinstance(sources, Sequence) and not isinstance(sources, str):
        sources = list(map(_source, sources))
    # An application that offers no tool may act by other means, so that is not `tools=[]`.
    return {"history": list(messages), "sources": sources, "tools": tools or None}


def tools_in(options: Mapping[str, Any]) -> Any:
    """The tools that the options of a model's call offer, in the provider's form."""
    return options.get("tools") or options.get("functions")


def is_text(block: str | Mapping[str, Any]) -> bool:
    """Whether a content block is part of the text."""
    return isinstance(block, str) or (block.get("type") == "text" and "text" in block)


def delivered(message: BaseMessage, delivery: Delivery[Any]) -> BaseMessage:
    """A copy of the chosen draft's message with its report; a cache may share the original."""
    if delivery.is_changed and delivery.has_calls:
        # Providers want a call's blocks and its signed reasoning back as they wrote them.
        kept = {k: v for k, v in message.response_metadata.items() if k != "logprobs"}
        content = _reworded(message.content, delivery.text)
        message = message.model_copy(update={"content": content, "response_metadata": kept})
    elif delivery.is_changed:
        kept = {k: v for k, v in message.response_metadata.items() if k == "model_name"}
        usage = getattr(message, "usage_metadata", None)
        message = AIMessage(
            delivery.text, name=message.name, response_metadata=kept, usage_metadata=usage
        )
    metadata = message.response_metadata | delivery.metadata
    return message.model_copy(update={"response_metadata": metadata})


def total_usage(messages: Sequence[BaseMessage]) -> UsageMetadata | None:
    """None if no message tells its own."""
    total = None
    for usage in filter(None, (getattr(one, "usage_metadata", None) for one in messages)):
        total = add_usage(total, usage)
    return total


def _reworded(content: str | list[Any], words: str) -> str | list[Any]:
    if isinstance(content, str):
        return words
    place = next((place for place, block in enumerate(content) if is_text(block)), 0)
    old = content[place] if content and isinstance(content[place], dict) else {}
    kept = {key: old[key] for key in ("id", "index") if key in old and is_text(old)}
    text = [{"type": "text", "text": words, **kept}] if words else []
    return [*content[:place], *text, *(one for one in content[place:] if not is_text(one))]


def _source(source: object) -> object:
    if not isinstance(source, Document):
        return source
    identifier = source.metadata.get("source") or source.id
    name = None if identifier is None else str(identifier)
    return {"text": source.page_content, "id": name, "metadata": source.metadata}
