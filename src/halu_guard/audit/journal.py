"""The file of reports that a stopped run resumes from.

Each line is a report with one more key, a checksum in two parts: of its row and the detector's
options, and of the weights in force. So the file itself tells how far a run came, and whether it
was this one.
"""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from halu_guard.audit.checking import Checked, Checker
from halu_guard.audit.logs import Line
from halu_guard.schema.errors import InputError
from halu_guard.schema.report import Report

_OPENING = b'{"checksum": "'
_WEIGHTS = re.compile(re.escape(_OPENING) + rb'[0-9a-f]{16}-?([0-9a-f]*)"')


def resumed(
    path: Path, options: object, weights: str, check: Checker, lines: Iterator[Line]
) -> Checked:
    """Every line with its report: those that `path` holds, then new ones, which are added to it."""
    with _opened(path) as file:
        for number, stored in enumerate(_whole_lines(file, path), 1):
            if (made := _WEIGHTS.match(stored)) and made[1] != weights.encode():
                raise _stale(path)
            line = next(lines, None)
            report = None if line is None else _report(stored, _checksum(line, options))
            if line is None or report is None:
                row = line.where if line else "a row of this input"
                raise _not_ours(path, f"its line {number} is not the report on {row} as it is now")
            yield line, report
        # With nothing left to do, neither a model nor Ray starts.
        if first := next(lines, None):
            for line, report in check(chain([first], lines)):
                entry = {"checksum": f"{_checksum(line, options)}-{weights}", **report.model_dump()}
                with _writing(path):
                    file.write(json.dumps(entry).encode() + b"\n")
                    file.flush()
                yield line, report
        with _writing(path):
            os.fsync(file.fileno())


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot resume from {path}. Give --out an ordinary file, or use --json.")
    is_new = not path.exists()
    with _writing(path):
        file = path.open("a+b")
    try:
        _lock(file, path)
        file.seek(0)
        try:
            yield file
        finally:
            with suppress(OSError):
                if is_new and not path.stat().st_size:
                    path.unlink()  # Among logs, an empty file would be taken for one.
    finally:
        with suppress(OSError):  # What is still unwritten has been complained of.
            file.close()


def _lock(file: BinaryIO, path: Path) -> None:
    """Two runs would double the rows. The lock ends with the process, however that ends."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is writing {path}. Wait, or name another.") from None
        except OSError:
            return  # Some network file systems have no locks.


def _whole_lines(file: BinaryIO, path: Path) -> Iterator[bytes]:
    """A last line that was cut off is removed, if it is one of ours."""
    end = 0
    for stored in file:
        if stored.endswith(b"\n"):
            end += len(stored)
            yield stored
        # After a power cut, the end of a file may be zeros.
        elif _OPENING.startswith(stored.rstrip(b"\0")[: len(_OPENING)]):
            with _writing(path):
                file.truncate(end)
        else:
            raise _not_ours(path, "it does not end in a report")


def _checksum(line: Line, options: object) -> str:
    content = json.dumps([line.value, line.problem, options], default=str)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def _report(stored: bytes, checksum: str) -> Report | None:
    if stored.startswith(_OPENING + checksum.encode()):
        with suppress(ValueError):
            return Report.model_validate(json.loads(stored))
    return None


def _stale(path: Path) -> InputError:
    return InputError(
        f"Cannot resume from {path}: its reports come from another release of halu-guard, or from "
        "other models or weights than are now in force. The file is left as it is, and "
        "`halu-guard eval --reports` still reads it. To check afresh, give --out a new file, or "
        "delete this one."
    )


def _not_ours(path: Path, cause: str) -> InputError:
    return InputError(
        f"Cannot resume from {path}: {cause}, with these options. The file is left as it is. "
        "Delete it to start again, or give --out another. To recheck only mended rows, put them "
        "in a file of their own."
    )


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Make room, or name a writable place. "
            "The reports so far are kept, and the same command resumes from them."
        ) from error
