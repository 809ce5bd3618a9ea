"""Model outputs by the model and its input: the latest in memory, and on request more on disk."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import diskcache
from cachetools import LRUCache
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from halu_guard.schema.errors import InputError, first_line

Arrays = dict[str, NDArray[Any]]
Key = TypeVar("Key", bound=str | tuple[str, ...])

# Raise this when a back end changes what it computes: older entries are then never read.
_VERSION = 2
_MEMORY_BYTES = 24 * 2**20
_DISK_BYTES = 8 * 2**30
# What Python spends on an entry, beside its numbers.
_ENTRY_BYTES = 700


class _Bytes(diskcache.Disk):  # type: ignore[misc]
    """diskcache's own would unpickle what another had put into the folder."""

    def store(self, value: bytes, read: bool, key: object = None) -> tuple[int, int, None, bytes]:
        return 0, diskcache.core.MODE_RAW, None, value

    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> bytes | None:
        return value if mode == diskcache.core.MODE_RAW and isinstance(value, bytes) else None

    def remove(self, file_path: str) -> None:
        """No entry has a file."""


class OutputCache:
    """Keeps hashes and numbers, never text. With it a retry pays only for what is new."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._recent: LRUCache[bytes, Arrays] = LRUCache(_MEMORY_BYTES, _size)
        self._disk: Any = None
        if folder is not None:
            with self._on_disk():
                # For its owner alone, since an embedding gives away much of its text.
                (own := folder / "model-outputs").mkdir(0o700, parents=True, exist_ok=True)
                self._disk = diskcache.Cache(own.absolute(), disk=_Bytes, size_limit=_DISK_BYTES)

    def fetch(
        self, model: str, inputs: Sequence[Key], compute: Callable[[list[Key]], list[Arrays]]
    ) -> list[Arrays]:
        """One output per input. `compute` sees each input that is not stored yet, once."""
        keys = {
            item: hashlib.sha256(json.dumps([_VERSION, model, item]).encode()).digest()
            for item in inputs
        }
        with self._lock:
            found = {item: self._recent[key] for item, key in keys.items() if key in self._recent}
        found |= self._read({item: key for item, key in keys.items() if item not in found})
        if missing := [item for item in keys if item not in found]:
            found.update(zip(missing, compute(missing), strict=True))
            self._write({keys[item]: found[item] for item in missing})
        with self._lock:
            for item, output in found.items():
                if _size(output) <= _MEMORY_BYTES // 4:
                    self._recent[keys[item]] = output
        return [found[item] for item in inputs]

    def _read(self, keys: dict[Key, bytes]) -> dict[Key, Arrays]:
        if self._disk is None:
            return {}
        with self._on_disk():
            stored = {item: self._disk.get(key) for item, key in keys.items()}
            return {item: load(value) for item, value in stored.items() if value}

    def _write(self, outputs: dict[bytes, Arrays]) -> None:
        if self._disk is not None:
            # In one transaction the file would not shrink, and so pruning would empty it.
            with self._on_disk():
                for key, output in outputs.items():
                    self._disk.set(key, save(output), retry=True)

    @contextmanager
    def _on_disk(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, SafetensorError) as error:
            raise InputError(
                f"Cannot use {self._folder} as a cache: {first_line(error)}. "
                "Name a folder that can be written to and has room, or delete this one."
            ) from error
        finally:
            # An SQLite connection must not be open when the process forks.
            if self._disk is not None:
                self._disk.close()


def _size(output: Arrays) -> int:
    return _ENTRY_BYTES + sum(array.nbytes for array in output.values())
