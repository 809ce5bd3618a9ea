"""What a speaker does with a text. Evidence, signals, verdict and guard ask only here."""

import re
from typing import Literal

from halu_guard.text.assertions import asserted
from halu_guard.text.clauses import clauses, has_question_mark
from halu_guard.text.intent_model import probabilities

# data/speech_acts/README.md says what each means.
Intent = Literal[
    "question",
    "request",
    "refusal",
    "correction",
    "change",
    "dispute",
    "wish",
    "regret",
    "hearsay",
    "follow_up",
    "hedge",
    "addition",
    "directive",
    "open_ended",
]

_LIKELY = 0.5
# A cut after an abbreviation does no harm here.
_SENTENCE = re.compile(r"\S[^\n]{0,500}?(?:[.!?](?=\s)|[。！？]|$)|\S[^\n]{0,500}", re.M)


def expresses(text: str, *intents: Intent) -> bool:
    """Whether any sentence of the text shows any of these intents."""
    return any(_shows(one, intent) for one in _SENTENCE.findall(text) for intent in intents)


def only_declines(sentence: str) -> bool:
    """Whether it is a refusal that asserts nothing besides."""
    return expresses(sentence, "refusal") and not asserted(sentence)


def _shows(sentence: str, intent: Intent) -> bool:
    if intent == "request" and _shows(sentence, "question"):
        return True
    if intent == "question" and has_question_mark(sentence):
        return True
    parts = [sentence]
    # As `asserted` reads it, so that a reply which only declines is known to decline.
    if intent == "refusal":
        parts += [sentence[start:end] for start, end in clauses(sentence)]
    return any(probabilities(part)[intent] >= _LIKELY for part in parts)
