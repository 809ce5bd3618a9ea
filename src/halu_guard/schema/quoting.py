"""Put users' text into a prompt so that it stays data."""

import json


def quoted(value: object) -> str:
    """Quotations stand in one line of JSON, so that none can pass for an instruction of ours."""
    line = json.dumps(value, ensure_ascii=False, default=str)
    for character in "<\x85\u2028\u2029":  # A chat template's special tokens, and line breaks.
        line = line.replace(character, f"\\u{ord(character):04x}")
    return line
