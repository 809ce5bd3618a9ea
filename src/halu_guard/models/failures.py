"""Say why a model could not be had from the hub. The libraries' own messages bury the cause."""

import errno
import json
from pathlib import Path

from huggingface_hub import constants
from huggingface_hub.errors import LocalEntryNotFoundError
from safetensors import SafetensorError

from halu_guard.schema.errors import first_line

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def why_unavailable(name: str, error: BaseException) -> str:
    """The cause and the cure, as the rest of a sentence about the model."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    cache = Path(constants.HF_HUB_CACHE)
    folder = cache / f"models--{name.replace('/', '--')}"
    # The downloader that is written in Rust gives the system's words, but no number.
    if any(getattr(one, "errno", 0) in _NO_ROOM or "No space left" in str(one) for one in causes):
        return (
            f"could not be downloaded: the disk that holds {cache} is full. "
            "Make room, or set HF_HOME to another disk, and run `halu-guard download`."
        )
    if any(isinstance(one, SafetensorError | json.JSONDecodeError) for one in causes):
        return f"is damaged or cut short. Delete {folder}, and run `halu-guard download`."
    is_offline = constants.HF_HUB_OFFLINE or any(map(_is_of_the_network, causes))
    if is_offline:
        state = "is only partly downloaded" if _has_files(folder) else "is not downloaded"
        barrier = (
            "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else "the hub cannot be reached"
        )
        return (
            f"{state}, and {barrier}. "
            "Run `halu-guard download` while online, or name a folder that holds the model."
        )
    cure = f"If its download broke off, delete {folder}" if _has_files(folder) else "Check the name"
    return (
        f"could not be loaded: {first_line(error)}. "
        f"{cure}, and run `halu-guard download`; or name a folder that holds the model."
    )


def _is_of_the_network(error: BaseException) -> bool:
    # By name, since the hub's HTTP client differs between its releases.
    is_transport = any(kind.__name__ == "TransportError" for kind in type(error).__mro__)
    return is_transport or isinstance(error, ConnectionError | LocalEntryNotFoundError)


def _has_files(folder: Path) -> bool:
    return any(folder.glob("snapshots/*/*")) or any(folder.glob("blobs/*"))
