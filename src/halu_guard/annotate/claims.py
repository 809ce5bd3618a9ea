"""Split a reply into claims, each with its offsets and a wording that can be judged alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from halu_guard.schema.report import LeftOut
from halu_guard.text.assertions import asserted
from halu_guard.text.intent import expresses
from halu_guard.text.markdown import (
    blocks,
    outside_reasoning,
    plain,
    reasoning,
    without_reasoning,
)
from halu_guard.text.outline import Piece, pieces
from halu_guard.text.quantities import CALENDAR, find_quantities
from halu_guard.text.sentences import all_sentences, sentences, trim
from halu_guard.text.words import spaced, unspaced_count

_AGREEMENT = re.compile(r"\s*(sure|certainly|of course|absolutely)(?:[.!]++(?!\S)|\s*$)", re.I)
# "Can you help?" is a request, and "Sure!" to it states no fact.
_YES_OR_NO = re.compile(
    r"(?:is|are|was|were|do|does|did|has|have|can|may|will|should) (?!you\b)", re.I
)
_FINITE_VERB = re.compile(r"\w (?:is|are|was|were|has|have|will) (?!as follows)\w+(?: \w+)?:?$")
# "Status: Delivered" states something; "Part One: The Early Years" is a title.
_HAS_VALUE = re.compile(r": (?:[a-z]|\S+$)")
_LEANS_BACK = re.compile(r"(?:It|Its|They|Their|He|His|She|Her) ")
_SHORT_ANSWER_WORDS = 4
_LABEL_WORDS = 6


@dataclass(frozen=True)
class Claim:
    """`text` is reply[start:end]; `statement` is the same without markup, citations or courtesies.

    `question` is set when the claim is an answer too short to mean anything without it. `context`
    is its heading, its lead-in or the sentence that it leans on.
    """

    start: int
    end: int
    text: str
    statement: str
    question: str | None = None
    is_item: bool = False
    context: str = ""


def find_claims(reply: str, prompt: str | None = None) -> list[Claim]:
    """The reply's sentences, list items, table rows and fields that assert something."""
    return list(_claims(reply, prompt or ""))


# Several steps of a check ask for the same reply's claims, and some checks run side by side.
@lru_cache(maxsize=32)
def _claims(reply: str, prompt: str) -> list[Claim]:
    question = _last_question(prompt)
    claims: list[Claim] = []
    found = [(piece, asserted(piece.wording, prompt)) for piece in pieces(reply)]
    found = [(piece, statement) for piece, statement in found if statement]
    # A label has something to name. With nothing after it, "**Delivered**" is the answer.
    named = [piece.block for piece, _ in found if piece.block.form != "heading"]
    named += [block for block in blocks(reply) if block.form == "code"]
    last = max((block.start for block in named), default=0)
    label = ""
    for piece, statement in found:
        if piece.block.start < last and _is_label(statement, piece):
            label = statement.rstrip(":")
            continue
        if label and _LEANS_BACK.match(statement):
            statement = f"{label}: {statement}"
        else:
            label = ""
        claims.append(_claim(reply, piece, statement, None if claims else question))
    return claims or _bare_agreement(reply, question)


def all_statements(reply: str, prompt: str | None = None) -> list[Claim]:
    """Every sentence, list item, table row and field, for a judge to say which need evidence."""
    question = _last_question(prompt or "")
    # In "Great question! No." the answer is the second sentence.
    answers = {claim.start for claim in find_claims(reply, prompt) if claim.question}
    return [
        _claim(
            reply, piece, piece.wording, None if place and piece.start not in answers else question
        )
        for place, piece in enumerate(pieces(reply))
    ]


def left_out(reply: str, claims: Sequence[Claim]) -> list[LeftOut]:
    """All of the reply that is not among `claims`, and why."""
    found = [LeftOut(start=a, end=b, reason="reasoning") for a, b in reasoning(reply)]
    said = {(piece.start, piece.end) for piece in pieces(reply)}
    for block in blocks(reply):
        if block.form == "code":
            calls = [one for one in claims if block.start <= one.start < block.end]
            edges = [
                block.start,
                *(edge for one in calls for edge in (one.start, one.end)),
                block.end,
            ]
            rest = (trim(reply, a, b) for a, b in zip(edges[::2], edges[1::2], strict=True))
            found += [LeftOut(start=a, end=b, reason="code") for a, b in rest if a < b]
        elif block.form != "record":
            # "Step 1" or a link without words is no piece, since nothing is left of its wording.
            written = sentences(reply, block.start, block.end)
            said |= {(a, b) for a, b in written if any(map(str.isalpha, reply[a:b]))}
    starts = {claim.start for claim in claims}
    found += [LeftOut(start=a, end=b, reason="no_assertion") for a, b in said if a not in starts]
    return sorted(found, key=lambda one: one.start)


def _claim(reply: str, piece: Piece, statement: str, question: str | None) -> Claim:
    is_item = piece.block.form in ("item", "row", "record")
    words = len(statement.split()) + unspaced_count(statement) // 2
    is_short = not is_item and words <= _SHORT_ANSWER_WORDS
    text, asked = reply[piece.start : piece.end], question if is_short else None
    return Claim(piece.start, piece.end, text, statement, asked, is_item, piece.context)


def _bare_agreement(reply: str, question: str | None) -> list[Claim]:
    """When nothing else is asserted, "Of course!" to a yes-or-no question is the answer."""
    said = outside_reasoning(reply)
    match = _AGREEMENT.match(reply, *said[0]) if said else None
    if not (match and question and _YES_OR_NO.match(question)):
        return []
    if expresses(without_reasoning(reply), "refusal"):
        return []
    return [Claim(*match.span(1), match[1], "Yes.", question)]


def _is_label(statement: str, piece: Piece) -> bool:
    """A few words that only name what follows them, such as "Key facts" or "Ingredients:"."""
    if piece.block.form != "heading" and not statement.endswith(":"):
        return False
    is_sentence = statement.endswith((".", "!")) or any(char.isdigit() for char in statement)
    is_sentence = is_sentence or bool(_HAS_VALUE.search(statement) and piece.block.is_bold_line)
    is_sentence = is_sentence or any(q.dimension in CALENDAR for q in find_quantities(statement))
    if _FINITE_VERB.search(statement) and not expresses(statement, "question"):
        return False
    return not is_sentence and len(statement.split()) <= _LABEL_WORDS


def _last_question(prompt: str) -> str | None:
    asked = [spaced(prompt[a:b]) for a, b in all_sentences(prompt)]
    return next((plain(one) for one in reversed(asked) if expresses(one, "question")), None)
