"""Read exchanges from a file or standard input, one JSON object per line, as a stream."""

import codecs
import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from halu_guard.errors import InputError, first_line

STDIN = Path("-")


@dataclass(frozen=True)
class Line:
    """A line's JSON value, or else the `problem` with it. `where` names the file and line."""

    where: str
    value: Any = None
    problem: str | None = None


def read_lines(path: Path) -> Iterator[Line]:
    """Every non-blank line, gzipped or not. One JSON array or indented object is read too."""
    name = "standard input" if path == STDIN else str(path)
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            text = _as_text(raw)
            stack.callback(text.detach)
            yield from _values(name, text)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise InputError(
            f"Cannot read {name}: {cause}. Name a whole JSON Lines file, or - for standard input."
        ) from error


def _as_text(raw: Any) -> io.TextIOWrapper:
    if not hasattr(raw, "peek"):
        raw = io.BufferedReader(raw)
    if raw.peek(2)[:2] == b"\x1f\x8b":
        raw = gzip.GzipFile(fileobj=raw)
    if raw.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return io.TextIOWrapper(raw, encoding="utf-16")
    # Bytes that are not UTF-8 are kept, so that they fail their own line and no other.
    return io.TextIOWrapper(raw, encoding="utf-8", errors="surrogateescape")


def _values(name: str, text: IO[str]) -> Iterator[Line]:
    cleaned = ((number, line.lstrip("\ufeff")) for number, line in enumerate(text, 1))
    lines: Iterator[tuple[int, str]] = ((number, line) for number, line in cleaned if line.strip())
    first = next(lines, None)
    if first is None:
        return
    lines = chain([first], lines)
    if first[1].strip() == "{" or first[1].lstrip().startswith("["):
        held = list(lines)
        whole = _parse(name, "".join(line for _, line in held))
        if whole.problem is None:
            items = whole.value if isinstance(whole.value, list) else [whole.value]
            yield from (Line(f"{name}, item {n}", item) for n, item in enumerate(items, 1))
            return
        lines = iter(held)
    yield from (_parse(f"{name}, line {number}", line) for number, line in lines)


def _parse(where: str, line: str) -> Line:
    try:
        line.encode()
        return Line(where, json.loads(line, strict=False))
    except UnicodeEncodeError:
        return Line(where, problem="the text is not UTF-8. Save the file as UTF-8.")
    except (ValueError, RecursionError) as error:
        cause = first_line(error)
        if isinstance(error, json.JSONDecodeError):
            cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        return Line(where, problem=f"not valid JSON ({cause}). Write one JSON object per line.")
