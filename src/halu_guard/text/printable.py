"""Keep users' text from steering the terminal or the page that shows it."""

import re

# Control codes, marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: str) -> str:
    """Show each unsafe character as U+FFFD, which keeps every offset."""
    return _UNSAFE.sub("\ufffd", text.replace("\r", " "))
