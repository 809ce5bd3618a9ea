"""From a file's bytes to its rows: compression, encoding, and whether it is JSON or a table."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from halu_guard.audit.logs.columns import Columns
from halu_guard.audit.logs.json_rows import json_rows
from halu_guard.audit.logs.line import PIECE, Line
from halu_guard.audit.logs.tables import TITLE_LINES, find_header, table_rows
from halu_guard.schema.errors import InputError, first_line
from halu_guard.schema.limits import Limits

STDIN = Path("-")

_JSON, _TABLES = (".jsonl", ".ndjson", ".json"), (".csv", ".tsv")
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"PAR1": "a Parquet file",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"(\xb5/\xfd": "compressed with Zstandard",
    b"\xfd7zXZ": "compressed with xz",
    b"SQLite format": "an SQLite database",
}
# Latin-1 has the five bytes that Windows-1252 leaves undefined.
_LINE_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]


def read_lines(
    path: Path, columns: Columns | None = None, limits: Limits | None = None
) -> Iterator[Line]:
    """Every row of a file as it stands. If the file breaks off, the last row is that problem."""
    name = "standard input" if path == STDIN else str(path)
    last = None
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            text = _as_text(raw)
            stack.callback(text.detach)
            pieces = map(_decoded, iter(partial(text.readline, PIECE), ""))
            for last in _rows(pieces, _suffix(path), columns or Columns(), limits or Limits()):
                yield replace(last, where=f"{name}, {last.where}")
    except InputError as error:
        raise InputError(f"Cannot read {name}: {error}") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        advice = f"{cause}. Name a whole JSON Lines, JSON, CSV or TSV file."
        if last is None:
            raise InputError(f"Cannot read {name}: {advice}") from error
        where, problem = f"{name}, after {last.where}", f"the rest cannot be read: {advice}"
        yield Line(where, problem=problem, number=last.number + 1)


def log_files(folder: Path, skipped: Collection[Path] = ()) -> list[Path]:
    """The logs in and below a folder, by name. Hidden files and folders are left out."""
    own = {path.resolve() for path in skipped}
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if _suffix(path) in _JSON + _TABLES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
        and path.resolve() not in own
    ]
    if not files:
        endings = ", ".join(_JSON + _TABLES)
        raise InputError(f"{folder} holds no logs. End their names in {endings}.")
    return files


def _suffix(path: Path) -> str:
    """What is left of the ending without that of gzip, and the number or date of a rotated log."""
    endings = (ending.lower() for ending in reversed(path.suffixes))
    return next((one for one in endings if one != ".gz" and not one[1:2].isdigit()), "")


def _as_text(raw: Any) -> io.TextIOWrapper:
    if not hasattr(raw, "peek"):
        raw = io.BufferedReader(raw)
    if raw.peek(2).startswith(b"\x1f\x8b"):
        raw = gzip.GzipFile(fileobj=raw)
    head = raw.peek(16)
    for mark, kind in _OTHER_FORMATS.items():
        if head.startswith(mark):
            raise InputError(f"it is {kind}. Save it as JSON Lines or CSV.")
    encoding = json.detect_encoding(head)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    # Line breaks stay as they are, since offsets count in the text as it was given.
    return io.TextIOWrapper(raw, encoding=encoding, errors=errors, newline="")


def _decoded(piece: str) -> str:
    """Line by line, since logs are joined, damaged, or plain ASCII for longer than any sample."""
    raw = piece.encode(errors="surrogateescape")
    return UnicodeDammit(raw, known_definite_encodings=_LINE_ENCODINGS).unicode_markup or ""


def _rows(pieces: Iterator[str], suffix: str, columns: Columns, limits: Limits) -> Iterator[Line]:
    """What the file holds decides, and its name only where that leaves a doubt."""
    head: list[str] = []
    is_table, titles = suffix in _TABLES, 0
    for piece in pieces:
        head.append(piece)
        titles += bool(piece.strip())
        if piece.lstrip().startswith(("{", "[")) and (titles == 1 or not is_table):
            is_table = is_table and not piece.lstrip().startswith(('{"', '[{"'))
            break
        if suffix not in _JSON and find_header(piece, columns):
            is_table = True
            break
        if titles > TITLE_LINES or len(head) > PIECE or len(piece) == PIECE:
            break
    if not titles:
        is_table = False  # An empty file has no rows, and so needs no header.
    whole = chain(head, pieces)
    return table_rows(whole, columns, limits) if is_table else json_rows(whole, limits)
