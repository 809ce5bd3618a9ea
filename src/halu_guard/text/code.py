"""Tell program code from what else models put into a fence: prose, and lists of values."""

import re

# A call, an assignment, a tag, an option, a prompt, an operator, or the end of a statement.
_SYNTAX = re.compile(
    r"\w[(\[]|[={}]|</?\w+[ >]|\s--?[A-Za-z]|^\$ [a-z.]|^>>> |&&|::|\w\.\w+\.\w|;$"
)
_ADDRESS = re.compile(r"https?://\S*[\w/]|www\.\S*\w|@[\w.]*\w|(?<=[a-z])\(s\)")
_COMMENT = ("#", "//", "/*", "--", "%")
# SQL and Dockerfiles open with a word in capitals.
_OPENS_AS_SENTENCE = re.compile(r"\W*+[^\Wa-z_](?![A-Z]{2,} )")
_ENDS_AS_SENTENCE = re.compile(r" \S*?[\w%)][.!?][\"”]?$|[。！？]$")
_FIELD = re.compile(r"\w[\w ]*+: +[^\s{\[|>&].*")
_CODE_LINES = 1 / 3


def reads_as_prose(text: str, *, is_named_code: bool) -> bool:
    """If its fence names a programming language, only whole sentences overrule that."""
    lines = [_ADDRESS.sub("x", line.strip()) for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith(_COMMENT)]
    if not lines:
        return False
    coded = [bool(_SYNTAX.search(line)) for line in lines]
    opens = bool(_OPENS_AS_SENTENCE.match(lines[0]))
    if is_named_code:
        return opens and not any(coded) and bool(_ENDS_AS_SENTENCE.search(lines[-1]))
    is_sentence = bool(_ENDS_AS_SENTENCE.search(lines[0]))
    begins = (opens and is_sentence) if coded[0] else (opens or is_sentence)
    return begins and (sum(coded[1:]) <= _CODE_LINES * len(lines))


def is_list_of_fields(text: str) -> bool:
    """Whether every line is "key: value". Nested YAML is mostly a program's configuration."""
    lines = [line for line in text.splitlines() if line.strip()]
    return all(_FIELD.fullmatch(line) and not _SYNTAX.search(line) for line in lines)
