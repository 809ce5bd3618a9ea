"""One view of JSON and of an SDK's objects, which knows where in the input it stands."""

import dataclasses
import json
from collections.abc import Mapping
from enum import Enum
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from halu_guard.schema.errors import InputError, name_of

_camel = cache(to_camel)


class Node:
    """A value and its path, such as `history[2].content`. Null counts as missing."""

    def __init__(self, value: Any, path: str) -> None:
        self.value = value.value if isinstance(value, Enum) else value
        self.path = path
        fields = _fields(self.value)
        self.is_object = fields is not None
        self.fields = fields or {}

    def __bool__(self) -> bool:
        return self.value is not None

    def __contains__(self, name: str) -> bool:
        """Whether it has the key, even with a null."""
        return name in self.fields or _camel(name) in self.fields

    def __getitem__(self, names: str | tuple[str, ...]) -> "Node":
        """The first of these fields that is set. `tool_use` also finds `toolUse`."""
        names = (names,) if isinstance(names, str) else names
        for name in names:
            for key in (name, _camel(name)):
                if (value := self.fields.get(key)) is not None:
                    return Node(value, f"{self.path}.{key}")
        return Node(None, f"{self.path}.{names[0]}")

    @property
    def is_list(self) -> bool:
        """Whether it is a list or a tuple."""
        return isinstance(self.value, list | tuple)

    @property
    def is_text(self) -> bool:
        """Whether it is a string."""
        return isinstance(self.value, str)

    @property
    def label(self) -> str | None:
        """The value as a name or an id; None if it is neither."""
        return str(self.value) if isinstance(self.value, str | int) else None

    @property
    def type(self) -> str | None:
        """What a block or an item says that it is."""
        return self["type"].label

    def keys(self) -> list[str]:
        """The names of the fields that are set."""
        return [str(key) for key, value in self.fields.items() if value is not None]

    def text(self) -> str:
        """The value, which must be a text."""
        if not isinstance(self.value, str):
            raise self.wrong("a text")
        return self.value

    def items(self) -> list["Node"]:
        """The items of a list, which may be missing."""
        if self and not self.is_list:
            raise self.wrong("a list")
        return [Node(item, f"{self.path}[{at}]") for at, item in enumerate(self.value or ())]

    def objects(self) -> list["Node"]:
        """The objects in a list. For optional notes, whose form may be anyone's own."""
        return [item for item in self.items() if item.is_object] if self.is_list else []

    def as_text(self) -> str:
        """A text as it is, and any other value as JSON."""
        if isinstance(self.value, str | None):
            return self.value or ""
        try:
            return json.dumps(self.value, ensure_ascii=False, default=_plain)
        except (TypeError, ValueError):
            raise self.wrong("a text or JSON, with texts as its keys") from None

    def wrong(self, wanted: str) -> InputError:
        """The error for a value that is not what it must be. It quotes no text."""
        if not self:
            return InputError(f'"{self.path}" is missing; it must be {wanted}.')
        return InputError(f'"{self.path}" must be {wanted}, got {name_of(self.value)}.')


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """Stored fields only: an SDK's properties may warn, join blocks or fetch a file."""
    if isinstance(value, str | list | tuple | None | type):
        return None
    if isinstance(value, Mapping):
        return value
    if isinstance(value, BaseModel):
        return vars(value) | (value.model_extra or {})
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return getattr(value, "__dict__", None)


def _plain(value: Any) -> Any:
    is_record = isinstance(value, Mapping | BaseModel) or dataclasses.is_dataclass(value)
    fields = _fields(value) if is_record else None
    return str(value) if fields is None else dict(fields)
