"""What is LlamaIndex's own in an exchange: nodes, responses and prompt templates."""

from collections.abc import Iterable, Sequence
from typing import Any

from llama_index.core.base.response.schema import PydanticResponse
from llama_index.core.chat_engine.condense_plus_context import DEFAULT_CONTEXT_PROMPT_TEMPLATE
from llama_index.core.chat_engine.context import DEFAULT_CONTEXT_TEMPLATE
from llama_index.core.llms import ChatMessage
from llama_index.core.prompts import BasePromptTemplate
from llama_index.core.prompts.default_prompt_selectors import (
    DEFAULT_TEXT_QA_PROMPT_SEL,
    DEFAULT_TREE_SUMMARIZE_PROMPT_SEL,
)
from llama_index.core.schema import MetadataMode, NodeWithScore

from halu_guard.plugin import METADATA_KEY, Feedback

# What a synthesizer says in place of calling the LLM when there are no nodes.
_NO_ANSWER = "Empty Response"
_STOCK_TEMPLATES = (
    DEFAULT_CONTEXT_TEMPLATE,
    DEFAULT_CONTEXT_PROMPT_TEMPLATE,
    DEFAULT_TEXT_QA_PROMPT_SEL.get_template(),
    DEFAULT_TREE_SUMMARIZE_PROMPT_SEL.get_template(),
)


def as_messages(feedback: Feedback) -> list[ChatMessage]:
    """The guard's messages in LlamaIndex's format."""
    return [ChatMessage(role=one["role"], content=one["content"]) for one in feedback]


def as_sources(nodes: Sequence[NodeWithScore]) -> list[dict[str, str]]:
    """Each node as the LLM saw it, with its metadata."""
    return [
        {"text": one.node.get_content(metadata_mode=MetadataMode.LLM), "id": one.node.node_id}
        for one in nodes
    ]


def as_instructions(templates: Iterable[BasePromptTemplate]) -> list[ChatMessage]:
    """The templates that the user wrote, as system messages, since they may state facts."""
    return [
        ChatMessage("\n".join([text, *map(str, one.kwargs.values())]), role="system")
        for one in templates
        if (text := one.get_template()) not in _STOCK_TEMPLATES
    ]


def with_report(message: ChatMessage, metadata: dict[str, Any]) -> ChatMessage:
    """A copy, which is not to be stored: some LLM clients send extra fields to the provider."""
    return message.model_copy(update={"additional_kwargs": message.additional_kwargs | metadata})


def without_report(message: ChatMessage) -> ChatMessage:
    """For a reply of ours that comes back in a history."""
    extra = {key: one for key, one in message.additional_kwargs.items() if key != METADATA_KEY}
    return message.model_copy(update={"additional_kwargs": extra})


def answered(text: str) -> str:
    """The text to check; it is empty where no LLM wrote anything."""
    return "" if text == _NO_ANSWER else text


def text_of(response: Any) -> str:
    """The text to check of a response that is not streamed."""
    if isinstance(response, PydanticResponse) and response.response is not None:
        return response.response.model_dump_json()
    return answered(response.response or "")
