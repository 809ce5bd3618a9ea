"""All that the guard asks about the meaning of a reply, beside its report."""

from halu_guard.guard.reasoning import without_reasoning
from halu_guard.text.intent import expresses


def declines(reply: str) -> bool:
    """Whether it says that it cannot or will not answer."""
    return expresses(without_reasoning(reply), "refusal")


def asks_back(reply: str) -> bool:
    """Whether it ends in a question to the user."""
    return without_reasoning(reply).rstrip().endswith("?")


def corrects_itself(reply: str) -> bool:
    """Whether it takes back something that the assistant said earlier."""
    return expresses(without_reasoning(reply), "correction")
