"""Write the guard's feedback in the form of the user's own messages."""

from collections.abc import Mapping, Sequence
from typing import Any

from halu_guard.guard.feedback import Feedback


def in_form_of(messages: Sequence[Any], feedback: Feedback) -> list[Any]:
    """OpenAI, Anthropic and LangChain take the feedback's own form, `role` and `content`."""
    like = next((one for one in reversed(messages) if _is_the_users(one)), None)
    return [_message(like, one["role"], one["content"]) for one in feedback]


def _message(like: Any, role: str, text: str) -> Any:
    parts, content = _field(like, "parts"), _field(like, "content")
    if _field(like, "blocks") is not None:  # LlamaIndex
        fields = {"role": role, "blocks": [{"block_type": "text", "text": text}]}
        return fields if isinstance(like, Mapping) else type(like)(**fields)
    if parts and _field(parts[0], "type"):  # OpenTelemetry
        return {"role": role, "parts": [{"type": "text", "content": text}]}
    if parts:  # Gemini, whose SDK takes dicts among its objects
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}
    if isinstance(content, list) and content and _is_bedrock_block(content[0]):
        return {"role": role, "content": [{"text": text}]}
    return {"role": role, "content": text}


def _is_the_users(message: object) -> bool:
    role = _field(message, "role")
    return bool(role == "user" or (role is None and _field(message, "parts")))


def _is_bedrock_block(block: object) -> bool:
    return isinstance(block, Mapping) and "type" not in block


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
