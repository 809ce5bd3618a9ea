"""Put a row's values under our own keys, in the shapes that `Exchange` takes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from halu_guard.audit.logs import batches, cells, documents, traces
from halu_guard.audit.logs.columns import Columns, fold
from halu_guard.audit.logs.conversations import is_conversation, system_prompt
from halu_guard.audit.logs.json_rows import loads
from halu_guard.audit.logs.offered import offered_tools
from halu_guard.schema.errors import InputError
from halu_guard.schema.formats import is_message, is_reply
from halu_guard.schema.limits import Limits

_SHAPES: dict[str, tuple[type, ...]] = {
    "prompt": (str, list),
    "sources": (str, list),
    "history": (list,),
    "messages": (list,),
    "samples": (list,),
    "logprobs": (list, dict),
    "tool_calls": (list, dict),
    "tools": (list, dict),
    "id": (str, int),
    "role": (str,),
    "content": (str,),
    "conversation_id": (str, int),
}
_LISTS = ("sources", "history", "messages", "samples", "logprobs")
# A log may have columns of these names that hold something else, such as a count.
_OF_TOOLS = ("tool_calls", "tools")
# The keys of a labelled row.
_LABELS = ("label", "spans", "group", "task", "split")


@dataclass(frozen=True)
class Fields:
    """Reads the rows of one file."""

    columns: Columns
    limits: Limits

    def of(self, row: Mapping[str, Any], *, is_table: bool = False) -> dict[str, Any]:
        """The row with our keys added. Its other keys stay, for whoever reads labels."""
        is_mapped = "response" in self.columns.mapped
        decode = partial(self._decoded, is_table=is_table)
        if is_message(row):
            opened = row
        elif is_mapped:  # The user has said where the reply stands.
            opened = traces.with_input(row, decode)
        else:
            opened = traces.opened(batches.opened(row), decode)
        fields = self.named(opened, row, is_table=is_table)
        if is_conversation(fields.get("prompt")):
            fields.setdefault("messages", fields.pop("prompt"))
        self._add_response(row if is_mapped else opened, fields, is_table)
        if is_table:
            for key in ("system", "systemInstruction", "config", "toolConfig", "extra"):
                if isinstance(cell := decode(fields.get(key)), list | dict):
                    fields[key] = cell
        # The Responses API gives the request's instructions back.
        reply = fields.get("response")
        if isinstance(reply, Mapping) and not system_prompt(fields) and system_prompt(reply):
            fields["system"] = system_prompt(reply)
        echoed = offered_tools(reply) if isinstance(reply, Mapping) else None
        tools = offered_tools(fields)
        if "tools" not in fields and (tools is not None or echoed):
            fields["tools"] = echoed if tools is None else tools
        if fields.get("tool_calls") and not is_message(row) and "messages" not in fields:
            fields.setdefault("response", "")
        return fields

    def named(
        self,
        row: Mapping[str, Any],
        as_written: Mapping[str, Any] | None = None,
        *,
        is_table: bool = False,
    ) -> dict[str, Any]:
        """The row with all our keys but `response`. A path of --map counts in `as_written`."""
        fields = self._labelled(row) if is_table else dict(row)
        for key in _SHAPES:
            fields.pop(key, None)
            holder = as_written if as_written and key in self.columns.mapped else row
            if (value := self._value(holder, key, is_table)) is not None:
                fields[key] = value
        if isinstance(fields.get("sources"), list):
            fields["sources"] = list(map(documents.source, fields["sources"]))
        return fields

    def _decoded(self, value: Any, is_table: bool) -> Any:
        """The list or object that a text holds, or else the value itself."""
        if not isinstance(value, str):
            return value
        with suppress(ValueError, RecursionError):
            if value.startswith(('"{', '"[')):  # Some exports encode a text of JSON again.
                value = str(loads(value))
            if is_table:
                return cells.unpack(value, "", self.limits)
            if value.lstrip().startswith(("{", "[")) and not self.limits.is_too_deep(value):
                return loads(value)
        return value

    def _labelled(self, row: Mapping[str, Any]) -> dict[str, Any]:
        fields: dict[str, Any] = {
            fold(name) if fold(name) in _LABELS else name: cell
            for name, cell in row.items()
            if not isinstance(cell, str) or cell.strip()
        }
        if isinstance(fields.get("label"), str):
            fields["label"] = cells.truth(fields["label"])
        for key in ("spans", "unlabelled_spans"):
            if isinstance(fields.get(key), str):
                fields[key] = cells.unpack(fields[key], key, self.limits)
        return fields

    def _value(self, row: Mapping[str, Any], key: str, is_table: bool) -> Any:
        for name, value in self.columns.find(row, key):
            is_own = (name == key and key not in _OF_TOOLS) or key in self.columns.mapped
            if is_table and isinstance(value, str) and not value.strip():
                if key == "content":
                    return value  # A tool call's row.
                continue
            if isinstance(value, str):
                value = self._unpacked(value, key, name, row, is_table)
            # Under another name, what has the wrong shape is some other thing.
            is_other = (key == "prompt" or name == "contents") and isinstance(value, list)
            is_other = is_other and not is_conversation(value)
            if is_own or (isinstance(value, _SHAPES[key]) and not is_other):
                return value
        return None

    def _unpacked(
        self, text: str, key: str, name: str, row: Mapping[str, Any], is_table: bool
    ) -> Any:
        if key == "prompt" and is_conversation(messages := self._decoded(text, is_table)):
            return messages
        if key in _OF_TOOLS:
            return self._decoded(text, is_table)
        if key not in _LISTS:
            return text
        # In JSON a text is one source, even if it is a JSON record.
        is_packed = is_table or name in ("history", "messages") or key in self.columns.mapped
        if name == "contents":
            return self._decoded(text, is_table)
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

    def _add_response(self, row: Mapping[str, Any], fields: dict[str, Any], is_table: bool) -> None:
        fields.pop("response", None)
        found = {
            name: decoded if is_reply(decoded := self._decoded(value, is_table)) else value
            for name, value in self.columns.find(row, "response")
        }
        if "response" in found or "response" in self.columns.mapped:
            found = dict(list(found.items())[:1])
        else:
            found = {n: v for n, v in found.items() if isinstance(v, str) or is_reply(v)}
        filled = {name: value for name, value in found.items() if value not in ("", None)}
        values = list((filled or ({} if "messages" in fields else found)).values())
        if any(value != values[0] for value in values[1:]):
            names = " and ".join(f'"{name}"' for name in filled)
            raise InputError(f"{names} could each be the reply. Choose with --map response=NAME.")
        if values:
            fields["response"] = values[0]
