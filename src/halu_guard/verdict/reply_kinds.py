"""The kinds of reply that are calibrated apart, and how many labels each needs."""

from halu_guard.signals.registry import BUILT_IN

MIN_PER_LABEL = 15


def title_of(head: str, language: str) -> str:
    """Such as "Replies in Chinese with sources". `head` is the signal that judges them."""
    spoken = {"zh": " in Chinese", "other": " in other languages"}.get(language, "")
    return f"Replies{spoken} {BUILT_IN[head].replies if head else ''}".strip()
