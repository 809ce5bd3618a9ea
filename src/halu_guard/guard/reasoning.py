"""A model's reasoning in its reply: a `<think>` block, or all before a lone `</think>`."""

import re

from halu_guard.text.markdown import reasoning
from halu_guard.text.markdown import without_reasoning as without_reasoning


def reasoning_blanked(text: str) -> str:
    """`without_reasoning` with every offset kept."""
    for start, end in reasoning(text):
        text = text[:start] + re.sub(r"[^\n]", " ", text[start:end]) + text[end:]
    return text


def unopened_end(text: str) -> int:
    """Where reasoning ends that has no opening tag, or 0. Until then it looked like the answer."""
    found = reasoning(text)
    is_unopened = found and found[0][0] == 0 and not text.lstrip().lower().startswith("<think")
    return found[0][1] if is_unopened else 0
