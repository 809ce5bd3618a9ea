"""Read messages and replies in any provider's form, as dicts or as an SDK's own objects."""

from collections.abc import Iterable, Mapping
from typing import Any

from halu_guard.schema.errors import InputError, name_of
from halu_guard.schema.messages import Message, Reply

_ROLES: dict[Any, Any] = {"developer": "system", "function": "tool"} | {
    role: role for role in ("system", "user", "assistant", "tool")
}
_IN_PLACE_OF_CONTENT = ("tool_calls", "function_call", "refusal", "audio")


def read_messages(messages: object, name: str = "messages") -> tuple[Message, ...]:
    """One `Message` per item. An `InputError` names the one at fault as `name[index]`."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise InputError(f'"{name}" must be a list of messages, got {name_of(messages)}.')
    return tuple(_message(one, f"{name}[{index}]") for index, one in enumerate(messages))


def read_reply(reply: object) -> Reply:
    """A text, a response object, a choice, a message or a list of blocks."""
    whole = reply if isinstance(reply, Mapping) else {"role": "assistant", "content": reply}
    return Reply(_message(whole, "response"))


def _message(value: object, where: str) -> Message:
    if isinstance(value, Message):
        return value
    if not isinstance(value, Mapping):
        raise InputError(f'"{where}" must be an object with "role" and "content".')
    if not isinstance(value.get("role"), str) or value["role"] not in _ROLES:
        raise InputError(f'"{where}.role" must be "system", "user", "assistant" or "tool".')
    if "content" not in value and not any(map(value.get, _IN_PLACE_OF_CONTENT)):
        raise InputError(f'"{where}.content" is missing; add it.')
    blocks = value.get("content")
    is_result = isinstance(blocks, list) and blocks and all(map(_is_result, blocks))
    return Message.of("tool" if is_result else _ROLES[value["role"]], _text(blocks, where))


def _is_result(block: object) -> bool:
    return isinstance(block, Mapping) and block.get("type") == "tool_result"


def _text(content: object, where: str) -> str:
    if isinstance(content, str | None):
        return content or ""
    if not isinstance(content, list):
        raise InputError(f'"{where}.content" must be a text or a list, got {name_of(content)}.')
    inner = [
        one.get("content" if _is_result(one) else "text") if isinstance(one, Mapping) else one
        for one in content
    ]
    return "\n".join(filter(None, (_text(one, where) for one in inner)))
