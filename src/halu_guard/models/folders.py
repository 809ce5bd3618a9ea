"""The files of a model: which of them count, their hashes, and whether any is lacking."""

import hashlib
import json
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path, PurePosixPath

_OF_EMBEDDERS = ("modules.json", "config_sentence_transformers.json", "sentence_*_config.json")
_SETTINGS_AND_WORDS = (
    *("config.json", "generation_config.json", "adapter_config.json"),
    *_OF_EMBEDDERS,
    *("*tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "*vocab*", "merges.txt"),
    *("*.model", "*.spm", "*.codes", "*.tiktoken"),
)
# In transformers' order of preference.
_WEIGHTS = (
    ("model.safetensors",),
    ("model.safetensors.index.json", "model*-of-*.safetensors"),
    ("pytorch_model.bin",),
    ("pytorch_model.bin.index.json", "pytorch_model-*-of-*.bin"),
    ("adapter_model.safetensors",),
)


class IncompleteError(Exception):
    """A file of a model is missing or damaged. The message says which."""


def needed_files(paths: Collection[str]) -> list[str]:
    """Those that loading reads: no model card, and the weights in one format only."""
    if "config.cfg" in paths:  # A spaCy pipeline, beside which the hub has its wheel.
        return sorted(path for path in paths if not path.endswith((".whl", ".md")))
    needed: list[str] = []
    files = [PurePosixPath(path) for path in paths]
    # sentence-transformers keeps its modules in numbered folders.
    for folder in {file.parent for file in files}:
        if not folder.parts or folder.parts[0].partition("_")[0].isdigit():
            names = [file.name for file in files if file.parent == folder]
            weights = next((found for kind in _WEIGHTS if (found := _among(names, kind))), [])
            needed += [str(folder / name) for name in _among(names, _SETTINGS_AND_WORDS) + weights]
    return sorted(needed)


def _among(names: Iterable[str], patterns: Collection[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, one) for one in patterns)]


def files_in(folder: Path) -> list[str]:
    """Every file in and below a folder, as a path from there."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in found)


def folder_hash(folder: Path, paths: Iterable[str]) -> str:
    """Of these files' names and contents, wherever the folder lies."""
    hashes = {path: file_hash(folder / path) for path in paths}
    return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()


def file_hash(path: Path, *, as_git: bool = False) -> str:
    """Its SHA-256, or its name in git. A file is read again only if it has changed."""
    about = path.stat()
    stamp = (about.st_ino, about.st_mtime_ns, about.st_ctime_ns)
    return _hash(path.resolve(), as_git, about.st_size, *stamp)


@lru_cache(1024)
def _hash(path: Path, as_git: bool, size: int, *_stamp: int) -> str:
    start = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False) if as_git else hashlib.sha256()
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest()


def require_whole(folder: Path) -> None:
    """For a folder with no listing: find the faults that the libraries would pass over."""
    paths = needed_files(files_in(folder))
    for path in _among(paths, ["*.json"]):
        try:
            json.loads((folder / path).read_bytes())
        except ValueError:
            raise IncompleteError(f"its {path} is damaged") from None
    required = ["tokenizer_config.json"] if "config.json" in paths else []
    if _among(paths, _OF_EMBEDDERS):
        required.append("modules.json")
        if "config.json" in paths and not _among(paths, ["sentence_*_config.json"]):
            required.append("sentence_bert_config.json")
    for path in required:
        if path not in paths:
            raise IncompleteError(f"it has no {path}")
