"""All that the guard asks about the meaning of a reply, beside its report."""

from halu_guard.guard.reasoning import without_reasoning
from halu_guard.text import cues, speech_acts


def declines(reply: str) -> bool:
    """Whether it says that it cannot or will not answer."""
    return speech_acts.declines(without_reasoning(reply))


def asks_back(reply: str) -> bool:
    """Whether it ends in a question to the user."""
    return without_reasoning(reply).rstrip().endswith("?")


def corrects_itself(reply: str) -> bool:
    """Whether it takes back something that the assistant said earlier."""
    return bool(cues.CORRECTION.search(without_reasoning(reply)))
