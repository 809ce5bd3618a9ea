"""From a model's name or folder to its files, which are whole or else a `ModelError`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from halu_guard.models import hub
from halu_guard.models.failures import why_unavailable
from halu_guard.models.folders import files_in, folder_hash, needed_files, require_whole
from halu_guard.schema.errors import ModelError, first_line

Loaded = TypeVar("Loaded")

_log = logging.getLogger("halu_guard")


def version_of(job: str, name: str) -> str:
    """Tells the model that is now behind a name or in a folder from any other."""
    with _explaining(job, name):
        if (folder := Path(name)).is_dir():
            return folder_hash(folder, needed_files(files_in(folder)))
        return hub.commit_of(name)


def from_files(job: str, name: str, load: Callable[[Path], Loaded]) -> Loaded:
    """Call `load` with the model's folder. It should raise if it finds anything lacking."""
    with _explaining(job, name):
        if Path(name).is_dir():
            require_whole(Path(name))
            return load(Path(name))
        if folder := hub.unlisted_snapshot(name):
            try:
                require_whole(folder)
                return load(folder)
            except ModelError:
                raise
            except Exception as error:
                _log.debug("%s is completed from the hub: %s", name, first_line(error))
        return load(hub.whole_snapshot(name))


def from_hub(job: str, name: str) -> Path:
    """The folder of a model that no test of ours can tell to be whole without the hub's list."""
    with _explaining(job, name):
        return hub.whole_snapshot(name)


@contextmanager
def _explaining(job: str, name: str) -> Iterator[None]:
    is_folder = Path(name).is_dir()
    if not is_folder and name.startswith((".", "/", "~")):
        raise ModelError(
            f'The {job} model folder "{name}" does not exist. '
            "Give the folder that holds its config.json, or its name on huggingface.co."
        )
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # transformers and the hub raise a dozen unrelated types
        if is_folder:
            raise ModelError(
                f'The folder "{name}" does not hold a usable {job} model: {first_line(error)}. '
                "Save one there with transformers' save_pretrained, tokenizer included."
            ) from error
        raise ModelError(f'The {job} model "{name}" {why_unavailable(name, error)}') from error
