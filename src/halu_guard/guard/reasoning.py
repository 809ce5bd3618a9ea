"""A model's reasoning in its reply: a `<think>` block, or all before a lone `</think>`."""

import re


def without_reasoning(text: str) -> str:
    """What the reply says to its reader."""
    from halu_guard.text import markdown  # This pulls in spaCy, which `import halu_guard` must not.

    return markdown.without_reasoning(text)


def reasoning_blanked(text: str) -> str:
    """`without_reasoning` with every offset kept."""
    for start, end in _found(text):
        text = text[:start] + re.sub(r"[^\n]", " ", text[start:end]) + text[end:]
    return text


def unopened_end(text: str) -> int:
    """Where reasoning ends that has no opening tag, or 0. Until then it looked like the answer."""
    found = _found(text)
    is_unopened = found and found[0][0] == 0 and not text.lstrip().lower().startswith("<think")
    return found[0][1] if is_unopened else 0


def _found(text: str) -> list[tuple[int, int]]:
    from halu_guard.text.markdown import reasoning  # This pulls in spaCy.

    return reasoning(text)
