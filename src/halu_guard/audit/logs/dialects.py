"""Messages, replies and documents as other libraries write them down.

What is in no known dialect is left as it is, for `Exchange` to accept or refuse.
"""

from collections.abc import Mapping
from typing import Any

_ROLES = {
    "system": ("system", "developer"),
    "user": ("user", "human"),
    "assistant": ("assistant", "ai", "gpt", "chatgpt", "bard", "bing", "bot", "chatbot", "model"),
    "tool": ("tool", "function", "observation", "function_response"),
}
_ROLE_OF = {name: role for role, names in _ROLES.items() for name in names}
_CONTENTS = ("content", "value", "blocks", "parts")


def message(value: Any) -> Any:
    """A message of ShareGPT, LangChain, LlamaIndex, ragas or Gemini, in OpenAI's format."""
    if isinstance(value, list) and len(value) == 2 and _role(value[0]):
        value = {"role": value[0], "content": value[1]}
    value = _unwrapped(value)
    if not isinstance(value, Mapping):
        return value
    name = next((value[key] for key in ("role", "from", "type") if value.get(key)), None)
    if name == "function_call":  # ShareGPT's tool call says nothing to the user.
        return {"role": "assistant", "content": ""}
    fields = dict(value)
    if name is not None:
        fields["role"] = _role(name) or name
    if key := next((key for key in _CONTENTS if key in value), None):
        content = fields.pop(key)
        if key in ("blocks", "parts") and isinstance(content, list):
            content = [_block(block) for block in content]
        fields["content"] = content
    return fields


def is_message(value: Any) -> bool:
    """Whether it has a known role, and content or a tool call."""
    fields = message(value)
    if not isinstance(fields, Mapping) or not _role(fields.get("role")):
        return False
    return "content" in fields or "tool_calls" in fields


def is_conversation(value: Any) -> bool:
    """Whether it is a list that starts with a message."""
    return isinstance(value, list) and bool(value) and is_message(value[0])


def reply(value: Any) -> tuple[Any, Any] | None:
    """The message and log-probabilities of a chat completion, or of the assistant's message."""
    logprobs = None
    if isinstance(value, Mapping) and isinstance(choices := value.get("choices"), list):
        if not choices or not isinstance(choices[0], Mapping):
            return None
        value, logprobs = choices[0].get("message"), choices[0].get("logprobs")
    if isinstance(value, Mapping) and is_message(value) and message(value)["role"] == "assistant":
        return message(value), logprobs
    return None


def source(value: Any) -> Any:
    """LangChain's `Document` or LlamaIndex's node, as a text with its id."""
    fields = _unwrapped(value)
    if isinstance(fields, Mapping) and set(fields) <= {"node", "score", "class_name"}:
        fields = fields.get("node")
    if isinstance(fields, Mapping) and "page_content" in fields:
        return {"text": fields["page_content"], "id": fields.get("id")}
    if isinstance(fields, Mapping) and {"id_", "text"} <= set(fields):
        return {"text": fields["text"], "id": fields["id_"]}
    return value


def _role(name: object) -> str | None:
    if not isinstance(name, str):
        return None
    return _ROLE_OF.get(name.strip().lower().removesuffix("chunk").removesuffix("message"))


def _unwrapped(value: Any) -> Any:
    """The fields inside what LangChain's `dumpd` and `messages_to_dict` write."""
    if not isinstance(value, Mapping):
        return value
    if "lc" in value and isinstance(value.get("kwargs"), Mapping):
        path = value.get("id")
        return {"type": path[-1] if isinstance(path, list) and path else None, **value["kwargs"]}
    if set(value) == {"type", "data"} and isinstance(value["data"], Mapping):
        return {"type": value["type"], **value["data"]}
    return value


def _block(block: Any) -> Any:
    """Only text is read: no image, tool call or thought."""
    if not isinstance(block, Mapping):
        return block
    is_text = block.get("block_type", "text") == "text" and not block.get("thought")
    return block.get("text", "") if is_text else ""
