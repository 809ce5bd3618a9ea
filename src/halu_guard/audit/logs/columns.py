"""Which of a row's columns holds which part of an exchange."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from halu_guard.audit.logs.json_rows import loads
from halu_guard.schema.errors import InputError

# Each key's other names, best first. Among them are those of ragas, DeepEval and ShareGPT.
_NAMES = {
    "response": ("actual_output", "answer", "output", "completion"),
    "prompt": ("user_input", "input", "question", "query"),
    "sources": (
        *("retrieved_contexts", "retrieval_context", "contexts", "context"),
        *("documents", "source_documents", "source_nodes"),
    ),
    "history": ("chat_history",),
    "messages": ("conversations", "conversation", "turns", "contents", "request.messages"),
    "samples": (),
    "logprobs": (),
    "tool_calls": (),
    "tools": (),
    "id": (),
    # For a file with one message in each row.
    "role": (),
    "content": ("text", "message"),
    "conversation_id": ("session_id", "thread_id", "chat_id"),
}
# Columns that hold a reply among other things.
_OF_TRACES = {"outputs", "genai.output.messages"}
_ABSENT = object()


def fold(name: object) -> str:
    """A name without its letter case and spacing: "Actual Output" is `actualOutput`."""
    return re.sub(r"[\s_-]+", "", str(name)).casefold()


class Columns:
    """The known names, and the user's own: `{"response": "reply.text"}` is a column or a path."""

    def __init__(self, mapped: Mapping[str, str] | None = None) -> None:
        self.mapped = dict(mapped or {})
        for key in self.mapped:
            if key not in _NAMES:
                raise InputError(f'--map has no key "{key}". It has: {", ".join(_NAMES)}.')
        # A column that the user gave to one key is no other key's.
        taken = set(map(fold, self.mapped.values()))
        self._names = {
            key: [name for name in (key, *others) if fold(name) not in taken]
            for key, others in _NAMES.items()
        } | {key: [name] for key, name in self.mapped.items()}
        self._folded = {
            key: {fold(part) for name in names for part in (name, name.partition(".")[0])}
            for key, names in self._names.items()
        }

    def knows(self, name: str) -> bool:
        """Whether a column of this name is read."""
        return any(fold(name) in names for names in self._folded.values())

    def hold_replies(self, names: Iterable[str]) -> bool:
        """Whether a table with these columns can hold a reply."""
        folded = set(map(fold, names))
        keys = {key for key, known in self._folded.items() if known & folded}
        is_chat = keys >= {"role", "content"} or folded == {"userinput"}
        is_trace = "response" not in self.mapped and bool(folded & _OF_TRACES)
        return is_chat or is_trace or bool(keys & {"response", "messages", "tool_calls"})

    def find(self, row: Mapping[str, Any], key: str) -> Iterator[tuple[str, Any]]:
        """Each name and value that the row has for `key`, best first."""
        folded = {fold(name): value for name, value in reversed(list(row.items()))}
        for name in self._names[key]:
            value = row[name] if name in row else folded.get(fold(name), _ABSENT)
            if value is _ABSENT and "." in name:
                value = _follow(row, name.split("."))
            if value is not _ABSENT:
                yield name, value


def _follow(value: Any, path: list[str]) -> Any:
    for step in path:
        if isinstance(value, str):
            with suppress(ValueError, RecursionError):
                value = loads(value)
        if isinstance(value, Mapping):
            value = next((v for k, v in value.items() if fold(k) == fold(step)), _ABSENT)
        elif isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", step):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else _ABSENT
        else:
            return _ABSENT
    return value
