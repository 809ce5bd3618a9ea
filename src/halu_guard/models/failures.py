"""Say why a model could not be had from the hub. The libraries' own messages bury the cause."""

import errno
from http import HTTPStatus

from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from halu_guard.models.folders import IncompleteError
from halu_guard.models.hub import cache_folder
from halu_guard.schema.errors import first_line

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_OR_A_FOLDER = "or name a folder that holds the model."


def why_unavailable(name: str, error: BaseException) -> str:
    """The cause and the cure, as the rest of a sentence about the model."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    # The downloader that is written in Rust gives the system's words, but no number.
    if any(getattr(one, "errno", 0) in _NO_ROOM or "No space left" in str(one) for one in causes):
        return (
            f"could not be downloaded: the disk that holds {constants.HF_HUB_CACHE} is full. "
            "Make room, or set HF_HOME to another disk, and run `halu-guard download`."
        )
    state = "is only partly downloaded" if has_files(name) else "is not downloaded"
    if isinstance(error, IncompleteError):
        state = f"is not whole: {error}"
    answers = (one.response.status_code for one in causes if isinstance(one, HfHubHTTPError))
    if status := next(answers, None):
        return f"{state}, and the hub answered with status {status}. {_cure(status)}"
    if any(map(_is_of_the_network, causes)):
        barrier = (
            "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else "the hub cannot be reached"
        )
        return f"{state}, and {barrier}. Run `halu-guard download` while online, {_OR_A_FOLDER}"
    return f"could not be loaded: {first_line(error)}. Check the name, {_OR_A_FOLDER}"


def has_files(name: str) -> bool:
    """Whether a download of the model was ever begun."""
    return any(cache_folder(name).glob("snapshots/*/*"))


def _cure(status: int) -> str:
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return "It had too many requests: wait or set HF_TOKEN, and run `halu-guard download`."
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return "The fault is the hub's: run `halu-guard download` later."
    return f"Check the name, set HF_TOKEN if the model is private or gated, {_OR_A_FOLDER}"


def _is_of_the_network(error: BaseException) -> bool:
    # By name, since the hub's HTTP client differs between its releases.
    is_transport = any(kind.__name__ == "TransportError" for kind in type(error).__mro__)
    return is_transport or isinstance(error, ConnectionError | LocalEntryNotFoundError)
