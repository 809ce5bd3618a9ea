"""A line of a provider's batch results: the reply inside it, and the id that the user gave."""

from collections.abc import Mapping
from typing import Any

from halu_guard.schema.errors import InputError
from halu_guard.schema.formats.node import Node


def opened(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """The row with `id` and `response`, if it is a batch result; else the row itself."""
    node = Node(row, "")
    if not is_result(row):
        return row
    reply = (
        node["response"]["body"]  # OpenAI
        or node["result"]["message"]  # Anthropic
        or node["model_output"]  # Bedrock
        or node["response"]  # Gemini
    )
    has_failed = reply["error"] or node["response"]["status_code"].value not in (200, None)
    if has_failed or not reply.value:
        raise InputError("the provider's batch has no reply for this request. Send it again.")
    return {**row, "id": identifier(row), "response": reply.value}


def identifier(row: Mapping[str, Any]) -> object:
    """What the user called the request. OpenAI's `id` is one of its own."""
    return Node(row, "")["custom_id", "record_id", "id", "key"].value


def is_result(row: Mapping[str, Any]) -> bool:
    """Whether it has the keys of one."""
    node = Node(row, "")
    if "custom_id" in node and ("status_code" in node["response"] or node["result"].type):
        return True
    has_name = any(key in node for key in ("custom_id", "record_id", "key"))
    has_failed = node["error"].is_object and not node["response", "output", "answer", "messages"]
    has_reply = node["model_output"].is_object or "candidates" in node["response"]
    return has_name and (has_failed or has_reply)
