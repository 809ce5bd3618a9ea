"""An exchange as the keys of a row: all that a check reads, and nothing else of the log."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from halu_guard.schema.exchange import Exchange, Source
from halu_guard.schema.messages import Message, Reasoning, written


def input_fields(exchange: Exchange) -> dict[str, object]:
    """Checking them gives the same report. The id is left out, since it may be a line's number."""
    prompt = exchange.prompt_message
    is_plain = prompt is None or prompt == Message.of("user", prompt.content)
    fields: dict[str, object] = {
        "history": _each(_message, exchange.history),
        "prompt": exchange.prompt if is_plain else prompt and _message(prompt),
        "sources": _each(_source, exchange.sources),
        "samples": _each(str, exchange.samples),
        "tools": _each(asdict, exchange.tools),
        "response": exchange.response,
        "tool_calls": _each(asdict, exchange.tool_calls),
    }
    # These stay tuples, which are stored whole: no other reply shares their many small items.
    fields |= exchange.model_dump(include={"logprobs", "provider_citations"})
    return {key: value for key, value in fields.items() if value is not None}


def naming_fields(exchange: Exchange, row: object) -> dict[str, object]:
    """The id, and the task by which `eval` splits its figures."""
    task = row.get("task") if isinstance(row, Mapping) else None
    fields = {"id": exchange.id, "task": task if isinstance(task, str) else None}
    return {key: value for key, value in fields.items() if value is not None}


def _each(write: Callable[[Any], object], items: Iterable[object] | None) -> list[object] | None:
    return None if items is None else list(map(write, items))


def _message(message: Message) -> dict[str, object]:
    """No check reads a block of reasoning, so its words stay out of the page."""
    parts = (Reasoning() if isinstance(part, Reasoning) else part for part in message.parts)
    return written(replace(message, parts=tuple(parts)))


def _source(source: Source) -> object:
    """Of its metadata, a check reads only what a citation may call it."""
    names = source.naming_metadata
    if source.id is None and not names:
        return source.text
    return {"text": source.text, "id": source.id} | ({"metadata": names} if names else {})
