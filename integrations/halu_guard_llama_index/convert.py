"""Translate LlamaIndex's messages, nodes and responses into an exchange."""

from collections.abc import Sequence
from typing import Any

from llama_index.core.base.response.schema import PydanticResponse
from llama_index.core.llms import ChatMessage
from llama_index.core.schema import MetadataMode, NodeWithScore

from halu_guard.guard.feedback import Feedback

_ROLES = {"chatbot": "assistant", "model": "assistant"}
# What a synthesizer says in place of calling the LLM when there are no nodes.
_NO_ANSWER = "Empty Response"


def as_history(messages: Sequence[ChatMessage]) -> list[dict[str, str]]:
    """The messages in OpenAI's format."""
    return [
        {"role": _ROLES.get(m.role.value, m.role.value), "content": m.content or ""}
        for m in messages
    ]


def as_messages(feedback: Feedback) -> list[ChatMessage]:
    """The guard's messages in LlamaIndex's format."""
    return [ChatMessage(role=one["role"], content=one["content"]) for one in feedback]


def as_sources(nodes: Sequence[NodeWithScore]) -> list[dict[str, str]]:
    """Each node as the LLM saw it, with its metadata."""
    return [
        {"text": one.node.get_content(metadata_mode=MetadataMode.LLM), "id": one.node.node_id}
        for one in nodes
    ]


def answered(text: str) -> str:
    """The text to check; it is empty where no LLM wrote anything."""
    return "" if text == _NO_ANSWER else text


def text_of(response: Any) -> str:
    """The text of a response that is not streamed. A model's fields are read line by line."""
    if isinstance(response, PydanticResponse) and response.response is not None:
        from halu_guard.text.records import fields_as_text

        return fields_as_text(response.response.model_dump_json())
    return answered(response.response or "")
