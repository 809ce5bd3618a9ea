"""Cut a sentence into clauses, at punctuation and conjunctions."""

import re

_BREAK = re.compile(
    r"[;!:] | [-–—] |—|[，；：！]|(?<=[がで])、"
    r"|,? (?:but|although|though|because|however,?) "
    r"|, (?:and|so|as|since|aber|pero|mais|mas) "
    r"|, (?=(?:it|there|they) (?:is|are|was|were)\b|(?:would|do|can|shall|should) (?:you|i)\b)",
    re.I,
)
_OPENING = re.compile(r".{1,80}?(?:, |、)")
_THAT = re.compile(r"[^,]{1,40}? that ", re.I)


def clauses(sentence: str) -> list[tuple[int, int]]:
    """Their ranges, without what joins them."""
    edges = [0, *(edge for match in _BREAK.finditer(sentence) for edge in match.span())]
    return list(zip(edges[::2], [*edges[1::2], len(sentence)], strict=True))


def openings(clause: str) -> list[str]:
    """Its beginning up to the first comma, and up to the first "that"."""
    return [match[0] for pattern in (_OPENING, _THAT) if (match := pattern.match(clause))]


def has_question_mark(sentence: str) -> bool:
    """Whether one ends it."""
    return sentence.rstrip("\"'”’)*_! ").endswith(("?", "？"))
