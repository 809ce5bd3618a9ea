"""Give a bare "Yes." or "24 months" the meaning that it takes from its question."""

import re
from collections.abc import Sequence
from dataclasses import replace

from spacy.tokens import Doc

from halu_guard.annotate.claims import Claim
from halu_guard.models.pipeline import Pipeline

_POLAR = re.compile(
    r"(?:(?P<yes>yes|yeah|yep|correct|true)|no|nope|false)"
    r"(?:,? (?:it|they|he|she|you|we|there|that) (?:is|are|was|were|do|does|did|has|have|can|will|"
    r"ca|wo|should)(?: not|n't|not)?)?[.!]*",
    re.I,
)
_YOU_FOR_I = {"i": "you", "my": "your", "me": "you", "am": "are", "you": "we", "your": "our"}


def completed(claims: Sequence[Claim], pipeline: Pipeline) -> list[Claim]:
    """The claims, with each short answer's statement made whole."""
    return [
        replace(claim, statement=complete(claim.statement, pipeline.parse([claim.question])[0]))
        if claim.question
        else claim
        for claim in claims
    ]


def complete(answer: str, question: Doc) -> str:
    """A statement for a yes or a no; otherwise the question and its answer together."""
    polar = _POLAR.fullmatch(answer)
    if polar and (statement := _declarative(question, affirmed=bool(polar["yes"]))):
        return statement
    return f"{question.text.rstrip('?')}? {answer}"


def _declarative(question: Doc, *, affirmed: bool) -> str | None:
    """Move the opening auxiliary behind the subject: "Is it open?" gives "it is open."."""
    words = [token for token in question if token.text != "?"]
    if len(words) < 3 or words[0].pos_ not in ("AUX", "VERB"):
        return None
    subject = next((t for t in words[1:] if t.dep_ in ("nsubj", "nsubjpass", "expl")), words[1])
    split = max(subject.right_edge.i + 1, 2)
    if split >= len(words):
        split = min(subject.i + 1, len(words) - 1)

    def said(first: int, last: int) -> str:
        return "".join(
            _YOU_FOR_I.get(token.lower_, token.text) + token.whitespace_
            for token in words[first:last]
        ).strip()

    verb = said(0, 1).lower() + ("" if affirmed else " not")
    statement = f"{said(1, split)} {verb} {said(split, len(words))}."
    return statement[0].upper() + statement[1:]
