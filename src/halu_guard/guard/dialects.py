"""Write the guard's feedback in the form of the user's own messages."""

from collections.abc import Mapping, Sequence
from typing import Any

from halu_guard.guard.feedback import Feedback


def in_form_of(messages: Sequence[Any], feedback: Feedback) -> list[Any]:
    """OpenAI, Anthropic and LangChain take the feedback's own form, `role` and `content`."""
    like = next((one for one in reversed(messages) if _field(one, "role") == "user"), None)
    return [_message(like, one["role"], one["content"]) for one in feedback]


def _message(like: Any, role: str, text: str) -> Any:
    parts, content = _field(like, "parts"), _field(like, "content")
    if _field(like, "blocks") is not None:  # LlamaIndex
        fields = {"role": role, "blocks": [{"block_type": "text", "text": text}]}
    elif parts and _field(parts[0], "type"):  # OpenTelemetry
        fields = {"role": role, "parts": [{"type": "text", "content": text}]}
    elif parts:  # Gemini
        fields = {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}
    elif isinstance(content, list) and content and _is_bedrock_block(content[0]):
        fields = {"role": role, "content": [{"text": text}]}
    else:
        return {"role": role, "content": text}
    return fields if isinstance(like, Mapping) else type(like)(**fields)


def _is_bedrock_block(block: object) -> bool:
    return isinstance(block, Mapping) and "type" not in block


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
