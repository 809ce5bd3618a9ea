"""One hash of all that decides a verdict, beside the row and the options."""

import hashlib
import json
from collections.abc import Mapping
from importlib import metadata
from importlib.resources import files as package_files
from pathlib import Path

from halu_guard.models.folders import file_hash, files_in, folder_hash
from halu_guard.models.store import version_of

_PACKAGE = Path(str(package_files("halu_guard")))
_SPACY = ("en_core_web_sm", "zh_core_web_sm")


def weights_in_force(files: Mapping[str, Path], models: Mapping[str, str]) -> str:
    """Of the whole package, with its weights and pinned models, and of what the user put in."""
    shipped = [path for path in files_in(_PACKAGE) if not path.endswith(".pyc")]
    versions = [
        folder_hash(_PACKAGE, shipped),
        {option: _content(path) for option, path in files.items()},
        {job: version_of(job, name) for job, name in models.items()},
        [sorted({one.version for one in metadata.distributions(name=name)}) for name in _SPACY],
    ]
    return hashlib.sha256(json.dumps(versions).encode()).hexdigest()[:16]


def _content(path: Path) -> str | None:
    """None for what is missing, which the detector refuses in its own words."""
    if path.is_dir():
        return folder_hash(path, files_in(path))
    return file_hash(path) if path.is_file() else None
