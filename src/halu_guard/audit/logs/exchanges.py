"""From a file or a folder of logs to the exchanges in it, in order."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from halu_guard.audit.logs import batches, conversations, traces
from halu_guard.audit.logs.columns import Columns
from halu_guard.audit.logs.fields import Fields
from halu_guard.audit.logs.files import STDIN, log_files, read_lines
from halu_guard.audit.logs.json_rows import loads
from halu_guard.audit.logs.line import Line
from halu_guard.schema.errors import InputError
from halu_guard.schema.formats import is_message, read_messages, read_reply
from halu_guard.schema.limits import Limits

# A name given to --map must turn up within this many rows; else it is taken to be misspelt.
_MAPPED_WITHIN = 1000


def read_exchanges(
    path: Path,
    columns: Columns | None = None,
    limits: Limits | None = None,
    *,
    skipped: Collection[Path] = (),
) -> Iterator[Line]:
    """One line per reply, whose value has the keys of `Exchange` and the row's others.

    In a folder, `skipped` files are left out, and a row without an id is named for its place.
    """
    fields = Fields(columns or Columns(), limits or Limits())
    if path == STDIN or not path.is_dir():
        yield from _of_file(path, path.name, fields)
        return
    for file in log_files(path, skipped):
        name = file.relative_to(path).as_posix()
        try:
            for line in _of_file(file, name, fields):
                row = line.value or {}
                if isinstance(row, dict) and row.get("id") is None:
                    line = replace(line, value=row | {"id": f"{name}:{line.number}"})
                yield line
        except InputError as error:
            problem = str(error).removeprefix(f"Cannot read {file}: ")
            yield Line(str(file), {"id": name}, problem)


def _of_file(path: Path, name: str, fields: Fields) -> Iterator[Line]:
    lines = _with_mapped(read_lines(path, fields.columns, fields.limits), fields)
    inner = (row for line in lines for row in _unwrapped(line, fields.columns))
    rows = (_keyed(row, fields) for row in inner if not _is_other_step(row, fields.columns))
    for line in conversations.joined(rows, fields.limits):
        row = line.value
        try:
            if line.problem or not isinstance(row, dict):
                yield line
            elif "response" in row:
                yield replace(line, value=_exchange(row))
            elif "messages" in row:
                row_name = f"{name}:{line.number}"
                yield from conversations.turns(line, row_name, fields.limits, fields.named)
            else:
                raise InputError(_without_reply(row))
        except InputError as error:
            yield replace(line, problem=str(error))


def _exchange(row: dict[str, Any]) -> dict[str, Any]:
    """A row with one reply, which becomes a text, and the messages that it answers."""
    if row["response"] is None and not row.get("tool_calls"):
        return row
    reply = read_reply("" if row["response"] is None else row["response"])
    history = row.get("history")
    if history is None and isinstance(row.get("messages"), list):
        history = row["messages"]
        # Some logs have the reply among the messages too.
        if history and is_message(history[-1]):
            last = read_messages(history)[-1]
            if (last.role, last.text) == ("assistant", reply.text):
                history = history[:-1]
                reply = replace(reply, message=last) if isinstance(row["response"], str) else reply
    if history is None and not isinstance(row["response"], str):
        history = conversations.with_system(row, []) or None
    else:
        history = conversations.with_system(row, history)
    given = {key: row[key] for key in ("logprobs", "tool_calls") if key in row}
    return row | conversations.reply_fields(reply, history) | given


def _is_other_step(line: Line, columns: Columns) -> bool:
    is_row = isinstance(line.value, dict) and "response" not in columns.mapped
    return is_row and traces.is_other_step(line.value)


def _with_mapped(lines: Iterator[Line], fields: Fields) -> Iterator[Line]:
    """A misspelt column of sources would let every reply go by without its evidence."""
    columns, unseen = fields.columns, set(fields.columns.mapped)
    held: list[Line] = []
    while unseen and len(held) < _MAPPED_WITHIN and (line := next(lines, None)):
        held.append(line)
        for row in (one.value for one in _unwrapped(line, columns)):
            if isinstance(row, dict):
                unseen = {key for key in unseen if not any(columns.find(row, key))}
    if unseen and held:
        name = columns.mapped[min(unseen)]
        raise InputError(
            f'None of the first {len(held)} row(s) has "{name}", which --map names. '
            "Check its spelling."
        )
    yield from held
    yield from lines


def _unwrapped(line: Line, columns: Columns) -> Iterator[Line]:
    """The rows inside a chat store or an envelope such as {"data": [...]}; else the line itself."""
    value = line.value
    if isinstance(value, str) and value.startswith('{"store"'):
        with suppress(ValueError, RecursionError):  # Older chat stores are JSON inside JSON.
            value = loads(value)
    inner: list[Any] = []
    if conversations.is_conversation(value) and not is_message(value):
        line = replace(line, value={"messages": value})
    elif isinstance(value, dict) and not _holds_reply(value, columns):
        lists = [v for v in value.values() if isinstance(v, list) and v]
        lists = [one for one in lists if _holds_reply(one[0], columns)]
        if isinstance(value.get("store"), dict):
            inner = [{"id": key, "messages": chat} for key, chat in value["store"].items() if chat]
        elif len(lists) == 1 and not is_message(value):
            inner = lists[0]
    for place, row in enumerate(inner, 1):
        yield Line(f"{line.where}, item {place}", row, number=place)
    if not inner:
        yield line


def _holds_reply(row: object, columns: Columns) -> bool:
    if not isinstance(row, dict):
        return False
    is_named = any(any(columns.find(row, key)) for key in ("response", "messages"))
    is_named = is_named or (bool(row.get("tool_calls")) and not is_message(row))
    return is_named or batches.is_result(row) or traces.holds_output(row)


def _keyed(line: Line, fields: Fields) -> Line:
    if not isinstance(line.value, dict):
        return line
    try:
        return replace(line, value=fields.of(line.value, is_table=line.is_table))
    except InputError as error:
        named = {"id": batches.identifier(line.value)} if batches.is_result(line.value) else {}
        return replace(line, value=line.value | named, problem=str(error))


def _without_reply(row: Mapping[str, Any]) -> str:
    names = [key for key in row if re.fullmatch(r"[\w.]{1,30}", key)][:12]
    return '"response" is missing. Add it, or name its key with --map response=NAME' + (
        f"; the row has: {', '.join(names)}." if names else "."
    )
