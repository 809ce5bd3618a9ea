"""Turn a JSON record into statements that an NLI model can read, each with its offsets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from halu_guard.text.sentences import all_sentences
from halu_guard.text.trees import Node, key_words, read_trees
from halu_guard.text.words import spaced

_CLOCK_RANGE = re.compile(r"(\d\d?):(\d\d?) ?- ?(\d\d?):(\d\d?)")
_NAME_KEYS = ("name", "title")
_PROSE_WORDS = 12


@dataclass(frozen=True)
class Statement:
    """A sentence of a source, or a field of a record in words.

    A field has its `key` in words, and a `state` of "yes", "no" or "null" unless it holds a
    `value`. Fields of one object share `record`, the offset at which it opens.
    """

    start: int
    end: int
    wording: str
    key: str = ""
    state: str = ""
    value: str = ""
    record: int = 0


@dataclass(frozen=True)
class _Field:
    path: tuple[str, ...]
    node: Node
    value: Any
    owner: str
    record: int


def statements(text: str) -> list[Statement]:
    """A record's fields, or the sentences of any other text."""
    return record_statements(text) or [
        Statement(start, end, " ".join(spaced(text[start:end]).split()))
        for start, end in all_sentences(text)
    ]


def record_statements(text: str) -> list[Statement] | None:
    """The statements of a JSON object, array or JSON Lines text; None for any other text."""
    trees = read_trees(text)
    if trees is None:
        return None
    fields = [field for tree in trees for field in _fields(tree, (), "", tree.start)]
    if len({field.owner for field in fields}) == 1:
        # A name tells records apart; with one record it would only drown each field's own words.
        fields = [replace(field, owner="") for field in fields]
    return list(_merged(text, fields))


def _fields(node: Node, path: tuple[str, ...], owner: str, record: int) -> Iterator[_Field]:
    values = [child.value for child in node.children]
    if node.form == "object" and values:
        names = (child.value for child in node.children if child.key.lower() in _NAME_KEYS)
        owner = next((name for name in names if isinstance(name, str) and len(name) < 80), owner)
        record = node.value_start
    elif not values or _is_short_list(values):
        yield _Field(path, node, node.value if node.form == "scalar" else values, owner, record)
        return
    for child in node.children:
        yield from _fields(child, (*path, child.key) if child.key else path, owner, record)


def _is_short_list(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values) and len("".join(values)) < 200


def _merged(text: str, fields: list[_Field]) -> Iterator[Statement]:
    """Sibling fields in a row with one value, such as the same hours each day, are said once."""
    index = 0
    while index < len(fields):
        field, last = fields[index], index
        while last + 1 < len(fields) and last - index < 6 and _repeats(field, fields[last + 1]):
            last += 1
        yield from _statements(text, fields[index : last + 1])
        index = last + 1


def _repeats(field: _Field, other: _Field) -> bool:
    return (
        isinstance(field.value, str)
        and len(field.value) < 40
        and len(field.path) > 1
        and (field.value, field.path[:-1], field.owner)
        == (other.value, other.path[:-1], other.owner)
        and field.path != other.path
    )


def _statements(text: str, run: list[_Field]) -> Iterator[Statement]:
    field = run[0]
    value = field.value
    key = ", ".join(key_words(member.path[-1]) for member in run if member.path)
    # The outermost key of a nested field is mostly a wrapper, such as "data" or "attributes".
    parent = key_words(field.path[-2]) if len(field.path) > 1 else ""
    if parent in ("attributes", "data", "properties", "result", "results", "fields"):
        parent = ""
    label = key if parent.split()[:1] == key.split()[:1] else f"{parent} {key}".strip()
    if isinstance(value, str) and len(value.split()) > _PROSE_WORDS:
        yield from _prose(text, field, label)
        return
    state = ""
    if value is None or value in ("", "-", [], {}):
        said, state = "unknown", "null"
    elif isinstance(value, bool):
        said = state = "yes" if value else "no"
    else:
        said = ", ".join(value) if isinstance(value, list) else _with_clock_times(str(value))
        state = {"no": "no", "none": "no", "false": "no", "true": "yes"}.get(said.lower(), "")
    owner = f"{field.owner}, " if field.owner and field.owner != value else ""
    wording = f"{owner}{label}: {said}." if label else f"{owner}{said}."
    wording, held = " ".join(spaced(wording).split()), "" if state else spaced(said)
    yield Statement(field.node.start, run[-1].node.end, wording, label, state, held, field.record)


def _prose(text: str, field: _Field, label: str) -> Iterator[Statement]:
    """Each sentence of a long string, located through the string's escapes."""
    places = field.node.offsets(text)
    for start, end in all_sentences(field.value):
        said = " ".join(field.value[start:end].split())
        yield Statement(places[start], places[end], f"{label}: {said}" if label else said)


def _with_clock_times(value: str) -> str:
    """Write "9:0-17:30" as replies do; NLI models do not convert from the 24-hour clock."""
    match = _CLOCK_RANGE.fullmatch(value)
    if match is None:
        return value
    numbers = list(map(int, match.groups()))
    return " to ".join(
        f"{(hour - 1) % 12 + 1}:{minute:02} {'AM' if hour % 24 < 12 else 'PM'}"
        for hour, minute in (numbers[:2], numbers[2:])
    )
