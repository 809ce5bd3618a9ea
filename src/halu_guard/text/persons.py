"""Who "I" and "you" are: both sides of a conversation are put in the assistant's voice."""

import re

_SWAPS = {
    "i am": "you are",
    "i was": "you were",
    "i'm": "you're",
    "i": "you",
    "me": "you",
    "my": "your",
    "mine": "yours",
    "myself": "yourself",
    "we": "you",
    "our": "your",
    "ours": "yours",
    "you are": "I am",
    "you were": "I was",
    "you're": "I'm",
    "you": "I",
    "your": "my",
    "yours": "mine",
    "yourself": "myself",
}
_PRONOUN = re.compile(rf"\b(?:{'|'.join(sorted(_SWAPS, key=len, reverse=True))})\b(?!\.\w)", re.I)
_BEFORE_AN_OBJECT = re.compile(r"\b(?:to|for|with|of|from|about|thank|tell|told|ask|asked) $", re.I)
_CHINESE_SWAPS = str.maketrans("我你您", "你我我")
_PERSONS = {
    "speaker": re.compile(r"\b(?:i|me|my|mine|myself|we|our)\b(?!\.\w)|我", re.I),
    "listener": re.compile(r"\b(?:you|your|yours|yourself)\b|[你您]", re.I),
}


def from_other_side(sentence: str) -> str:
    """What was said to the assistant, as the assistant would say it."""

    def swapped(match: re.Match[str]) -> str:
        word = _SWAPS.get(match[0].lower(), match[0])
        before = match.string[max(match.start() - 8, 0) : match.start()]
        if word == "I" and _BEFORE_AN_OBJECT.search(before):
            return "me"
        return word[0].upper() + word[1:] if match.start() == 0 else word

    return _PRONOUN.sub(swapped, sentence.replace("’", "'")).translate(_CHINESE_SWAPS)


def persons(sentence: str) -> frozenset[str]:
    """Which of "speaker" and "listener" a sentence is about."""
    return frozenset(name for name, pattern in _PERSONS.items() if pattern.search(sentence))
