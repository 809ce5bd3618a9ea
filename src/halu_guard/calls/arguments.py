"""A call's single values, each with its path and with what the tool's schema says of it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from halu_guard.schema.messages import Tool, ToolCall

Path = tuple[str | int, ...]
Schema = Mapping[str, Any]


@dataclass(frozen=True)
class Leaf:
    """A value that holds no others. `schemas` are those that may apply to it or to its list."""

    tool: str
    path: Path
    value: Any
    schemas: tuple[Schema, ...] = ()

    @property
    def keys(self) -> list[str]:
        """The names in its path."""
        return [step for step in self.path if isinstance(step, str)]

    @property
    def description(self) -> str:
        """What the model was told of it."""
        told = (schema.get("description") for schema in self.schemas)
        return " ".join(text for text in told if isinstance(text, str))

    @property
    def text(self) -> str:
        """The value as it would be written, 5.0 as "5"."""
        return str(self.value).removesuffix(".0" * isinstance(self.value, float)).strip()


def written(path: Iterable[str | int]) -> str:
    """A path such as `items[0].id`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def leaves(call: ToolCall, tool: Tool | None) -> list[Leaf]:
    """In the order in which the model wrote them. An empty list or object is a leaf too."""
    root = (tool and tool.parameters) or {}

    def walk(value: Any, path: Path, own: list[Any], of_list: list[Schema]) -> Iterator[Leaf]:
        schemas = _expanded(own, root)
        if isinstance(value, dict) and value:
            for key, inner in value.items():
                below = [_at(one, "properties", key) for one in schemas]
                yield from walk(inner, (*path, str(key)), below, [])
        elif isinstance(value, list) and value:
            below = [one.get("items") for one in schemas]
            for place, inner in enumerate(value):
                yield from walk(inner, (*path, place), below, [*schemas, *of_list])
        elif path or value:
            yield Leaf(call.name, path, value, (*schemas, *of_list))

    return list(walk(call.arguments, (), [root], []))


def _expanded(schemas: list[Any], root: Schema) -> list[Schema]:
    """The schemas, their alternatives, and what they refer to within `root`."""
    found: dict[int, Schema] = {}
    waiting = list(schemas)
    while waiting:
        schema = waiting.pop(0)
        if not isinstance(schema, Mapping) or id(schema) in found:
            continue
        found[id(schema)] = schema
        for keyword in ("anyOf", "oneOf", "allOf"):
            waiting += schema[keyword] if isinstance(schema.get(keyword), list) else []
        if str(reference := schema.get("$ref")).startswith("#"):
            waiting.append(_at(root, *str(reference).split("/")[1:]))
    return list(found.values())


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
