"""Put a row's values under our own keys, in the shapes that `Exchange` takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from halu_guard.audit.logs import cells, dialects
from halu_guard.audit.logs.columns import Columns, fold
from halu_guard.schema.errors import InputError
from halu_guard.schema.formats import read_messages
from halu_guard.schema.limits import Limits

_SHAPES: dict[str, tuple[type, ...]] = {
    "prompt": (str, list),
    "sources": (str, list),
    "history": (list,),
    "messages": (list,),
    "samples": (list,),
    "logprobs": (list, dict),
    "id": (str, int),
    "role": (str,),
    "content": (str,),
    "conversation_id": (str, int),
}
_LISTS = ("sources", "history", "messages", "samples", "logprobs")
# The keys of a labelled row.
_LABELS = ("label", "spans", "group", "task", "split")


@dataclass(frozen=True)
class Fields:
    """Reads the rows of one file."""

    columns: Columns
    limits: Limits

    def of(self, row: Mapping[str, Any], *, is_table: bool = False) -> dict[str, Any]:
        """The row with our keys added. Its other keys stay, for whoever reads labels."""
        fields = self._labelled(row) if is_table else dict(row)
        for key in _SHAPES:
            fields.pop(key, None)
            if (value := self._value(row, key, is_table)) is not None:
                fields[key] = value
        if isinstance(prompt := fields.get("prompt"), list) and dialects.is_conversation(prompt):
            fields.setdefault("messages", fields.pop("prompt"))
        self._add_response(row, fields)
        for key, convert in (("history", dialects.message), ("sources", dialects.source)):
            if isinstance(fields.get(key), list):
                fields[key] = list(map(convert, fields[key]))
        return fields

    def _labelled(self, row: Mapping[str, str]) -> dict[str, Any]:
        fields: dict[str, Any] = {
            fold(name) if fold(name) in _LABELS else name: cell
            for name, cell in row.items()
            if cell.strip()
        }
        if "label" in fields:
            fields["label"] = cells.truth(fields["label"])
        if "spans" in fields:
            fields["spans"] = cells.unpack(fields["spans"], "spans", self.limits)
        return fields

    def _value(self, row: Mapping[str, Any], key: str, is_table: bool) -> Any:
        for name, value in self.columns.find(row, key):
            is_own = name == key or key in self.columns.mapped
            if is_table and isinstance(value, str) and not value.strip():
                if key == "content":
                    return value  # A tool call's row.
                continue
            if isinstance(value, str):
                value = self._unpacked(value, key, name, row, is_table)
            # Under another name, what has the wrong shape is some other thing.
            is_other = key == "prompt" and isinstance(value, list)
            is_other = is_other and not dialects.is_conversation(value)
            if is_own or (isinstance(value, _SHAPES[key]) and not is_other):
                return value
        return None

    def _unpacked(
        self, text: str, key: str, name: str, row: Mapping[str, Any], is_table: bool
    ) -> Any:
        if key == "prompt" and is_table and text.startswith(('[{"', "[{'")):
            try:
                value = cells.unpack(text, name, self.limits)
            except InputError:
                return text
            return value if dialects.is_conversation(value) else text
        if key not in _LISTS:
            return text
        # In JSON a text is one source, even if it is a JSON record.
        is_packed = is_table or name in ("history", "messages") or key in self.columns.mapped
        value = cells.unpack(text, name, self.limits) if is_packed else text
        if key != "sources":
            return value
        if isinstance(value, list) and all(isinstance(one, str | dict) for one in value):
            return value
        is_deepeval = name in ("retrieval_context", "context") and "actual_output" in row
        parts = text.split("|")
        # DeepEval joins its texts with bare bars; a Markdown table has spaces around its own.
        is_joined = is_deepeval and all(part and part == part.strip(" ") for part in parts)
        return parts if is_joined else text

    def _add_response(self, row: Mapping[str, Any], fields: dict[str, Any]) -> None:
        fields.pop("response", None)
        found = dict(self.columns.find(row, "response"))
        if "response" in found or "response" in self.columns.mapped:
            found = dict(list(found.items())[:1])
        else:
            found = {n: v for n, v in found.items() if isinstance(v, str) or dialects.reply(v)}
        filled = {name: value for name, value in found.items() if value not in ("", None)}
        values = list((filled or ({} if "messages" in fields else found)).values())
        if any(value != values[0] for value in values[1:]):
            names = " and ".join(f'"{name}"' for name in filled)
            raise InputError(f"{names} could each be the reply. Choose with --map response=NAME.")
        if not values:
            return
        fields["response"] = values[0]
        if completion := dialects.reply(values[0]):
            fields["response"] = read_messages([completion[0]])[0].content
            if completion[1]:
                fields.setdefault("logprobs", completion[1])
