"""Signs that a model is saying what it has no way to know, when nothing can be compared."""

import re

from halu_guard.annotate.claims import Claim
from halu_guard.text.intent import expresses
from halu_guard.text.quantities import find_quantities

_ADDRESS = re.compile(r"https?://|www\.")
_OF_TODAY = re.compile(
    r"\b(?:latest|newest|current(?:ly)?|recent(?:ly)?|today|tonight|tomorrow|yesterday|upcoming|"
    r"(?:this|last|next) (?:week|month|year)|right now|nearest|near me|trending)\b",
    re.I,
)
_OF_A_PERSON = re.compile(r"\b(?:he|him|his|she|her)\b", re.I)
# A reply with such a word in every third claim is wholly about a person.
_CLAIMS_PER_PRONOUN = 3


def exposures(reply: str, question: str | None, claims: list[Claim]) -> list[dict[str, float]]:
    """Each claim's features."""
    question = question or ""
    personal = sum(bool(_OF_A_PERSON.search(claim.text)) for claim in claims)
    of_reply = {
        "asked_of_a_page": float(bool(_ADDRESS.search(question))),
        "asked_of_today": float(bool(_OF_TODAY.search(question))),
        "declines_too": float(expresses(reply, "refusal")),
        "on_a_person": min(_CLAIMS_PER_PRONOUN * personal / max(len(claims), 1), 1.0),
    }
    return [of_reply | _of_claim(claim, question) for claim in claims]


def _of_claim(claim: Claim, question: str) -> dict[str, float]:
    given = {quantity.written for quantity in find_quantities(question)}
    new = [one for one in find_quantities(claim.statement) if one.written not in given]
    return {
        "gives_address": float(bool(_ADDRESS.search(claim.text))),
        "new_years": sum(one.dimension == "year" for one in new),
        "new_values": len(new),
    }
