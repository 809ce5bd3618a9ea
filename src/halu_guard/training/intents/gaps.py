"""Fill the gaps of written lines, so that the model learns their frame and not their subject."""

import random
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from spacy.tokens import Doc, Span

GAP = re.compile(r"<(thing|task|whether|value|fact)>")
FILLERS = "fillers.toml"

_FINITE = frozenset({"VBZ", "VBD", "VBP", "MD"})
_MOST_WORDS = 12
# The written fillers are few, and in the words of an assistant.
_REPEATS = 12

Fillers = Mapping[str, Sequence[str]]


def gather_fillers(folder: Path, facts: Sequence[str], parsed: Iterable[Doc]) -> Fillers:
    """The written fillers, `facts`, and the noun phrases and infinitives of real sentences."""
    written = tomllib.loads((folder / FILLERS).read_text("utf-8"))
    found = {gap: lines.strip().splitlines() * _REPEATS for gap, lines in written.items()}
    for doc in parsed:
        for word in doc:
            end = word.right_edge.i + 1
            if word.dep_ in ("pobj", "dobj") and word.pos_ in ("NOUN", "PROPN"):
                found["thing"] += _if_it_states_nothing(doc[word.left_edge.i : end])
            elif word.tag_ == "VB" and word.lemma_ != "be" and word.i + 2 < end:
                found["task"] += _if_it_states_nothing(doc[word.i : end])
    return found | {"fact": [continued(fact.removesuffix(".")) for fact in facts]}


def filled(text: str, fillers: Fillers, chance: random.Random) -> str:
    """With a random filler in each gap."""
    return GAP.sub(lambda gap: filled(chance.choice(fillers[gap[1]]), fillers, chance), text)


def continued(text: str) -> str:
    """As it is written in the middle of a sentence."""
    return text if text.startswith(("I ", "I'")) else text[:1].lower() + text[1:]


def _if_it_states_nothing(phrase: Span) -> list[str]:
    text = phrase.text.rstrip(".")
    is_plain = len(phrase) <= _MOST_WORDS and re.fullmatch(r"[A-Za-z ,'-]+", text)
    return [continued(text)] if is_plain and not _FINITE & {word.tag_ for word in phrase} else []
