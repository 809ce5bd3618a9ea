"""A message's content: each block goes to the first format that knows it.

Frameworks and gateways pass one provider's blocks on inside another's messages, so a format is
never chosen for a whole message.
"""

import re
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from halu_guard.schema.formats import (
    anthropic,
    bedrock,
    cohere,
    gemini,
    langchain,
    llama_index,
    openai,
    opentelemetry,
    parts,
    responses,
)
from halu_guard.schema.formats.joining import joined
from halu_guard.schema.formats.node import Node
from halu_guard.schema.formats.parts import Parts
from halu_guard.schema.messages import Part, Text, Unread

# Where two formats share a type's name, the one that tells its own by another field is first.
_FORMATS = (
    *(opentelemetry.block, cohere.block, bedrock.block, langchain.block),
    *(anthropic.block, openai.block, responses.block, gemini.block),
)
_OUR_OWN: TypeAdapter[Part] = TypeAdapter(Annotated[Part, Field(discriminator="kind")])


def read_content(content: Node) -> list[Part]:
    """The parts of a text or of a list of blocks."""
    if content.is_text:
        return [Text(content.value)]
    if content and not content.is_list:
        raise content.wrong("a text or a list of blocks")
    return joined([part for block in content.items() for part in read_block(block)])


def read_output(output: Node) -> list[Part]:
    """The parts of what a tool returned: a text, blocks, or a record of its own."""
    if output.is_list and all(map(_is_block, output.items())):
        return read_content(output)
    if output.is_object and _is_block(output) and (known := _known(output)) is not None:
        return joined(known)
    if not any(one.type for one in output.objects()):
        return parts.record(output)
    items = output.items()
    return joined(
        [p for one in items for p in (read_block(one) if _is_block(one) else parts.record(one))]
    )


def read_block(block: Node) -> Parts:
    """The parts of one block. One of an unknown type is `Unread`, and keeps any text it has."""
    if block.is_text:
        return [Text(block.value)]
    if not block.is_object:
        raise block.wrong('a text or a block such as {"type": "text", "text": "..."}')
    block = langchain.unwrapped(block) if block.type == "non_standard" else block
    if (known := _known(block)) is not None:
        return known
    name = block["type", "block_type"].label or next(iter(block.keys()), "")
    what = (
        f'the unknown type "{name}"' if re.fullmatch(r"[\w.-]{1,60}", name) else "an unknown type"
    )
    text = [Text(block["text"].value)] if block["text"].is_text else []
    return [*text, Unread(f"a block of {what}")]


def _known(block: Node) -> Parts | None:
    if block["block_type"]:
        return llama_index.block(block, read_output)
    if block["kind"] and not block.type:
        try:
            return [_OUR_OWN.validate_python(block.value)]
        except ValidationError:
            return None
    return next(
        (found for read in _FORMATS if (found := read(block, read_output)) is not None), None
    )


def _is_block(node: Node) -> bool:
    """Of objects without a type, a block has one key; a tool's record may have a "text" too."""
    if node.is_text or node["type", "block_type"]:
        return True
    return (len(node.keys()) == 1 or "kind" in node) and _known(node) is not None
