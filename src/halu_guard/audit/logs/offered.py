"""Where a logged request keeps the tools that it offered."""

from collections.abc import Mapping
from typing import Any

from halu_guard.schema.formats.node import Node


def offered_tools(request: Mapping[str, Any]) -> list[Any] | None:
    """At its top, in Gemini's or Bedrock's settings, or in those that LangSmith records."""
    node = Node(request, "")
    holders = (node, node["config"], node["tool_config"], node["extra"]["invocation_params"])
    found = (holder["tools", "functions"] for holder in holders)
    return next((list(one.value) for one in found if one.is_list), None)
