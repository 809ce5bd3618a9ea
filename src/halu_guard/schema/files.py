"""Write an output file: never over an input or another's file, and whole or not at all."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from halu_guard.schema.errors import InputError, first_line

Kind = Literal[
    "table", "page", "list of reports", "weights file", "network", "adapter", "model of speech acts"
]

_HEAD_BYTES = 4096
# How each of our files begins, in this release and in every earlier one.
_OPENINGS: dict[Kind, bytes] = {
    "table": rb'\xef\xbb\xbf"id","row","status","passed","score","kind","basis","prompt",'
    rb'"response","flagged_sentences","evidence","error","warnings"(,"not_checked")?\r\n',
    "page": rb"\s*<!DOCTYPE html>.*<title>[^<]* \xc2\xb7 halu-guard</title>",
    "list of reports": rb'\{"checksum": "[0-9a-f-]+", "id": ',
    "weights file": rb'\{"format_version":\d+,"preset":',
    "network": rb'.{8}\{"__metadata__":\{"halu_guard":',
    "adapter": rb'.{8}\{"__metadata__":\{(("format_version"|"model"):"[^"]*",?){2}\}',
    "model of speech acts": rb'.{8}\{"__metadata__":\{"speech_acts":',
}


def kind_of_file(path: Path) -> Kind | None:
    """Which of our files this is. None for any other, and for what is no ordinary file."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _kind_of(file.read(_HEAD_BYTES))
    return None


def _kind_of(head: bytes) -> Kind | None:
    return next((kind for kind, start in _OPENINGS.items() if re.match(start, head, re.S)), None)


def require_apart(path: Path, others: Iterable[Path | None]) -> None:
    """Refuse an output that is also one of the command's other files, by any name."""
    for other in filter(None, others):
        is_linked = path.is_file() and other.exists() and path.samefile(other)
        if is_linked or path.resolve() == other.resolve():
            raise InputError(f"{path} is named twice, and would be written over. Name another.")


def require_room(path: Path) -> None:
    """Fail before a long run, not after it."""
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(
            f"Cannot write {path}. Name a file in a folder that exists and is writable."
        )


def require_replaceable(path: Path, kind: Kind | None) -> None:
    """Refuse a path that holds anything but our own file of this kind."""
    require_room(path)
    if has_content(path) and (kind is None or kind_of_file(path) != kind):
        raise InputError(
            f"{path} exists and is no {kind or 'file'} as halu-guard writes it, so it is left as "
            "it is. Name another file, or delete this one."
        )


def has_content(path: Path) -> bool:
    """Whether replacing `path` would lose anything."""
    return path.is_file() and path.stat().st_size > 0


@contextmanager
def replacing(path: Path, kind: Kind | None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends without an error."""
    require_replaceable(path, kind)
    target = path.resolve()
    # Hidden, so that it is not read as a log if it lies among them.
    draft = target.with_name(f".halu-guard-{secrets.token_hex(8)}.part")
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as device:
                yield device
            return
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        require_replaceable(path, kind)  # A run may take hours.
        draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or first_line(error)}. "
            "Make room, or name another file."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: Path, content: bytes) -> None:
    """Write one of our files, in place of at most an older one of its kind."""
    with replacing(path, _kind_of(content[:_HEAD_BYTES])) as file:
        file.write(content)
