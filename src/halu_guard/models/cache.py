"""Model outputs by the model and its input: the latest in memory, and on request all on disk."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from cachetools import LRUCache
from numpy.typing import NDArray
from safetensors.numpy import load, save

from halu_guard.schema.errors import InputError, first_line

Arrays = dict[str, NDArray[Any]]
Key = TypeVar("Key", bound=str | tuple[str, ...])

# Raise this when a back end changes what it computes: older entries are then never read.
_VERSION = 2
_MEMORY_BYTES = 24 * 2**20
# What Python spends on an entry, beside its numbers.
_ENTRY_BYTES = 700


class OutputCache:
    """Keeps hashes and numbers, never text. With it a retry pays only for what is new."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._recent: LRUCache[bytes, Arrays] = LRUCache(_MEMORY_BYTES, _size)
        self._database: sqlite3.Connection | None = None
        if folder is None:
            return
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(
                folder / "outputs.sqlite", timeout=60, check_same_thread=False
            )
            # This alone does not wait for a lock, and whoever holds that is setting the same mode.
            with suppress(sqlite3.OperationalError):
                self._database.execute("PRAGMA journal_mode = WAL")
            self._database.execute("PRAGMA synchronous = NORMAL")
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS outputs (key BLOB PRIMARY KEY, value BLOB)"
            )
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from error

    def fetch(
        self, model: str, inputs: Sequence[Key], compute: Callable[[list[Key]], list[Arrays]]
    ) -> list[Arrays]:
        """One output per input. `compute` sees each input that is not stored yet, once."""
        keys = {
            item: hashlib.sha256(json.dumps([_VERSION, model, item]).encode()).digest()
            for item in inputs
        }
        found = {item: value for item, key in keys.items() if (value := self._read(key))}
        if missing := [item for item in keys if item not in found]:
            found.update(zip(missing, compute(missing), strict=True))
            self._write({keys[item]: found[item] for item in missing})
        with self._lock:
            for item, output in found.items():
                if _size(output) <= _MEMORY_BYTES // 4:
                    self._recent[keys[item]] = output
        return [found[item] for item in inputs]

    def _read(self, key: bytes) -> Arrays | None:
        try:
            with self._lock:
                if key in self._recent or self._database is None:
                    return self._recent.get(key)
                query = "SELECT value FROM outputs WHERE key = ?"
                row = self._database.execute(query, (key,)).fetchone()
        except sqlite3.Error as error:
            raise self._unusable(error) from error
        return load(row[0]) if row else None

    def _write(self, outputs: dict[bytes, Arrays]) -> None:
        if self._database is None:
            return
        rows = [(key, save(value)) for key, value in outputs.items()]
        try:
            with self._lock, self._database:
                self._database.executemany("INSERT OR REPLACE INTO outputs VALUES (?, ?)", rows)
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> InputError:
        return InputError(
            f"Cannot use {self._folder} as a cache: {first_line(error)}. "
            "Name a folder that can be written to and has room, or delete this one."
        )


def _size(output: Arrays) -> int:
    return _ENTRY_BYTES + sum(array.nbytes for array in output.values())
