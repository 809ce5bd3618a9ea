"""Retrieved documents as the frameworks write them down."""

from collections.abc import Mapping
from typing import Any

from halu_guard.schema.formats.langchain import unwrapped
from halu_guard.schema.formats.node import Node


def source(value: Any) -> Any:
    """LangChain's `Document` or LlamaIndex's node, as a text with its id; else the value itself."""
    fields = unwrapped(Node(value, "sources")).value
    if isinstance(fields, Mapping) and set(fields) <= {"node", "score", "class_name"}:
        fields = fields.get("node")
    if isinstance(fields, Mapping) and "page_content" in fields:
        return {"text": fields["page_content"], "id": fields.get("id")}
    if isinstance(fields, Mapping) and {"id_", "text"} <= set(fields):
        return {"text": fields["text"], "id": fields["id_"]}
    return value
