"""The user's function, and what it has lately said."""

import inspect
import logging
import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from cachetools import TLRUCache

from halu_guard.schema.errors import HaluGuardError, InputError, ModelError, first_line, name_of
from halu_guard.schema.report import Evidence, Notice, Span
from halu_guard.schema.workers import within_share

Messages = list[dict[str, str]]
Reviewer = Callable[[Messages], str]
Ruling = Literal["supported", "contradicted", "unsupported", "no_claim"]

# Long enough for a stream and its retries. After a failure, the reviewer is soon tried again.
_SECONDS_FOR_ANSWERS = 600
_SECONDS_FOR_FAILURES = 30
_REMEMBERED_CLAIMS = 4096
# Of what a timeout has left, so that the detector's own verdict still comes in time.
_SHARE_OF_TIME = 0.8

_is_asking = ContextVar("halu_guard.reviewing", default=False)
_log = logging.getLogger("halu_guard")


@dataclass(frozen=True)
class Opinion:
    """What came of asking about one claim. Without a `ruling`, the detector's verdict stands.

    `evidence` are the reviewer's quotes as we found them, and `spans` the words that it faults.
    """

    ruling: Ruling | None = None
    evidence: list[Evidence] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    warning: Notice | None = None


class SecondOpinion:
    """One serves any number of threads. A pickled copy starts with nothing remembered."""

    def __init__(self, reviewer: Reviewer) -> None:
        if not callable(reviewer) or isinstance(reviewer, type):
            raise InputError(
                f'"reviewer" must be a function from messages to text, got {name_of(reviewer)}. '
                "Pass a framework's model through its plug-in's as_reviewer, and a server's "
                "address through OpenAIReviewer."
            )
        if any(map(inspect.iscoroutinefunction, (reviewer, type(reviewer).__call__))):
            raise InputError(
                '"reviewer" must not be async. Use your client\'s blocking call; it runs in a '
                "worker thread, not on the event loop."
            )
        self._reviewer = reviewer
        self._known: TLRUCache[str, Opinion] = TLRUCache(_REMEMBERED_CLAIMS, _expiry)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return SecondOpinion, (self._reviewer,)

    @property
    def is_asking(self) -> bool:
        """Whether this check is of a reviewer's own answer, since its LLM is guarded too."""
        return _is_asking.get()

    def ask(self, messages: Messages) -> str | Opinion:
        """The reviewer's answer, or else the opinion that says why there is none."""
        token = _is_asking.set(True)
        try:
            answer = within_share(_SHARE_OF_TIME, partial(self._reviewer, messages))
            if not isinstance(answer, str):
                raise ModelError(f"It must return a text, and returned {name_of(answer)}")
        except Exception as error:
            _log.debug("The reviewer failed", exc_info=True)
            message = f"The reviewer failed, so the detector's own verdict stands. {_cause(error)}."
            return Opinion(warning=Notice(code="reviewer_failed", message=message))
        finally:
            _is_asking.reset(token)
        return answer

    def recall(self, keys: Mapping[int, str]) -> dict[int, Opinion]:
        """For the places of the claims that it was asked about not long ago."""
        with self._lock:
            found = {place: self._known.get(key) for place, key in keys.items()}
        return {place: opinion for place, opinion in found.items() if opinion}

    def remember(self, opinions: Mapping[str, Opinion]) -> None:
        """Keep these by their claims' keys."""
        with self._lock:
            self._known.update(opinions)


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "It did not answer in time. Raise the timeout, or use a faster model"
    # Another library's message may quote a key or the evidence.
    is_ours = isinstance(error, HaluGuardError)
    return first_line(error) if is_ours else f"It raised {type(error).__name__}"


def _expiry(_: str, opinion: Opinion, now: float) -> float:
    has_failed = opinion.warning is not None and opinion.warning.code == "reviewer_failed"
    return now + (_SECONDS_FOR_FAILURES if has_failed else _SECONDS_FOR_ANSWERS)
