"""What a speaker does with a text. Evidence, signals, verdict and guard ask only here."""

from collections.abc import Callable
from typing import Literal

from halu_guard.text import cues, speech_acts

Intent = Literal[
    "question",
    "request",
    "refusal",
    "correction",
    "change",
    "revision",
    "dispute",
    "wish",
    "regret",
    "hearsay",
    "follow_up",
    "hedge",
    "addition",
    "directive",
    "open_ended",
]

_TESTS: dict[Intent, Callable[[str], object]] = {
    "question": speech_acts.is_question,
    "request": speech_acts.is_request,
    "refusal": speech_acts.declines,
    "correction": cues.CORRECTION.search,
    "change": cues.CHANGE.search,
    "revision": cues.REVISION.search,
    "dispute": cues.DISPUTE.search,
    "wish": cues.WISH.search,
    "regret": cues.REGRET.search,
    "hearsay": cues.HEARSAY.search,
    "follow_up": cues.FOLLOW_UP.match,
    "hedge": cues.HEDGE.search,
    "addition": cues.ADDITION.search,
    "directive": cues.DIRECTIVE.search,
    "open_ended": cues.OPEN_ENDED.search,
}


def expresses(text: str, *intents: Intent) -> bool:
    """Whether the text shows any of these intents."""
    return any(_TESTS[intent](text) for intent in intents)
