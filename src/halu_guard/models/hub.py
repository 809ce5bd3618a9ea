"""Models from huggingface.co: at a known commit, with every file compared with its hash.

The hub's client takes any file that is in its cache for whole, and transformers takes a missing
one for optional. Nothing here asks the hub while the cache holds the whole model.
"""

import json
import re
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from huggingface_hub import HfApi, constants, hf_hub_download, snapshot_download
from huggingface_hub.hf_api import RepoFile

from halu_guard.models.folders import IncompleteError, file_hash, files_in, needed_files

# The default models. scripts/pin_model.py adds one, or moves it to another commit.
PINS = Path(__file__).with_name("pins.json")

_COMMIT = re.compile("[0-9a-f]{40}")
_HASH = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_GIT_HASH_LENGTH = 40


@dataclass(frozen=True)
class Listing:
    """The files that a model needs at a commit, each with the hash that the hub gives for it."""

    commit: str
    files: dict[str, str]


@cache
def pins() -> dict[str, Listing]:
    """The commits that the shipped weights were fitted to, by the model's name."""
    return {name: Listing(**pin) for name, pin in json.loads(PINS.read_bytes()).items()}


def cache_folder(name: str) -> Path:
    """Where the hub's client keeps a model."""
    return Path(constants.HF_HUB_CACHE).expanduser() / f"models--{name.replace('/', '--')}"


def commit_of(name: str) -> str:
    """The pinned commit; else the one that was downloaded; else the hub's newest."""
    if name in pins():
        return pins()[name].commit
    main = cache_folder(name) / "refs" / "main"
    if main.is_file() and _COMMIT.fullmatch(commit := main.read_text(errors="replace")):
        return commit
    return Path(snapshot_download(name, allow_patterns="config*")).name


def unlisted_snapshot(name: str) -> Path | None:
    """A download of another program's, if none of its files is damaged. Some may be missing."""
    commit = commit_of(name)
    if _known_listing(name, commit):
        return None
    folder = cache_folder(name) / "snapshots" / commit
    # The cache links each file to a copy that is named for its hash.
    links = (folder / path for path in needed_files(files_in(folder)))
    hashes = {link: link.readlink().name for link in links if link.is_symlink()}
    is_sound = all(_matches(link, one) for link, one in hashes.items() if _HASH.fullmatch(one))
    return folder if is_sound else None


def ask_listing(name: str, commit: str) -> Listing:
    """What the hub lists."""
    hashes = {
        file.path: file.lfs.sha256 if file.lfs else file.blob_id
        for file in HfApi().list_repo_tree(name, revision=commit, recursive=True)
        if isinstance(file, RepoFile)
    }
    return Listing(commit, {path: hashes[path] for path in needed_files(hashes)})


def whole_snapshot(name: str) -> Path:
    """The model's folder, once each file that was missing or damaged has been downloaded."""
    commit = commit_of(name)
    listing, folder = _known_listing(name, commit), cache_folder(name) / "snapshots" / commit
    if listing is None:
        listing = ask_listing(name, commit)
        _listing_file(name, commit).write_text(json.dumps(asdict(listing)))
    for path, expected in listing.files.items():
        file = folder / path
        if not file.is_file():
            hf_hub_download(name, path, revision=listing.commit)
        # Even now it may be a link to a damaged file that the cache had under the same hash.
        if not _matches(file, expected):
            try:
                hf_hub_download(name, path, revision=listing.commit, force_download=True)
            except Exception as error:  # The hub raises a dozen unrelated types.
                raise IncompleteError(f"its {path} is damaged") from error
            if not _matches(file, expected):
                raise IncompleteError(f"the {path} that the hub sent is not the one that it lists")
    return folder


def _matches(file: Path, expected: str) -> bool:
    return file_hash(file, as_git=len(expected) == _GIT_HASH_LENGTH) == expected


def _known_listing(name: str, commit: str) -> Listing | None:
    if name in pins():
        return pins()[name]
    try:
        return Listing(**json.loads(_listing_file(name, commit).read_bytes()))
    except (OSError, ValueError):
        return None


def _listing_file(name: str, commit: str) -> Path:
    return cache_folder(name) / f"halu-guard-{commit}.json"
