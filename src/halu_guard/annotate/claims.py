"""Split a reply into claims, each with its offsets and a wording that can be judged alone."""

import re
from dataclasses import dataclass

from halu_guard.text.markdown import Block, blocks, plain
from halu_guard.text.sentences import all_sentences, sentences
from halu_guard.text.speech_acts import asserted, declines, is_question
from halu_guard.text.words import rejoined, spaced

_STEP = re.compile(r"^(?:step \d+[:.]?|\d{1,2}[.)](?= ))\s*", re.I)
_AGREEMENT = re.compile(r"\s*(sure|certainly|of course|absolutely)(?:[.!]+|\s*$)", re.I)
# "Can you help?" is a request, and "Sure!" to it states no fact.
_YES_OR_NO = re.compile(
    r"(?:is|are|was|were|do|does|did|has|have|can|may|will|should) (?!you\b)", re.I
)
_FINITE_VERB = re.compile(r"\w (?:is|are|was|were|has|have|will) (?!as follows)\w+(?: \w+)?:?$")
_LEANS_BACK = re.compile(r"(?:It|Its|They|Their|He|His|She|Her) ")
_SHORT_ANSWER_WORDS = 4
_LABEL_WORDS = 6


@dataclass(frozen=True)
class Claim:
    """`text` is reply[start:end]; `statement` is the same without markup, citations or courtesies.

    `question` is set when the claim is an answer too short to mean anything without it.
    """

    start: int
    end: int
    text: str
    statement: str
    question: str | None = None
    is_item: bool = False


def find_claims(reply: str, prompt: str | None = None) -> list[Claim]:
    """The reply's sentences, list items and table rows that assert something."""
    question = _last_question(prompt or "")
    claims: list[Claim] = []
    found = list(blocks(reply))
    label = ""
    for block in found:
        for start, end, wording in _pieces(reply, block):
            statement = asserted(rejoined(spaced(_STEP.sub("", wording))), prompt or "")
            if not statement:
                continue
            if block is not found[-1] and _is_label(statement, block):
                label = statement.rstrip(":")
                continue
            if label and _LEANS_BACK.match(statement):
                statement = f"{label}: {statement}"
            else:
                label = ""
            is_item = block.form in ("item", "row")
            is_short = not claims and not is_item and len(statement.split()) <= _SHORT_ANSWER_WORDS
            asked = question if is_short else None
            claims.append(Claim(start, end, reply[start:end], statement, asked, is_item))
    return claims or _bare_agreement(reply, question)


def _bare_agreement(reply: str, question: str | None) -> list[Claim]:
    """When nothing else is asserted, "Of course!" to a yes-or-no question is the answer."""
    match = _AGREEMENT.match(reply)
    if not (match and question and _YES_OR_NO.match(question)) or declines(reply):
        return []
    return [Claim(*match.span(1), match[1], "Yes.", question)]


def _pieces(reply: str, block: Block) -> list[tuple[int, int, str]]:
    ranges = list(sentences(reply, block.start, block.end))
    if block.form == "row" and len(ranges) == 1:
        return [(block.start, block.end, block.reading)]
    return [(start, end, plain(reply[start:end].replace("|", ","))) for start, end in ranges]


def _is_label(statement: str, block: Block) -> bool:
    """A few words that only name what follows them, such as "Key facts" or "Ingredients:"."""
    if block.form != "heading" and not statement.endswith(":"):
        return False
    is_sentence = statement.endswith((".", "!")) or any(char.isdigit() for char in statement)
    is_sentence = is_sentence or bool(_FINITE_VERB.search(statement) and not is_question(statement))
    return not is_sentence and len(statement.split()) <= _LABEL_WORDS


def _last_question(prompt: str) -> str | None:
    asked = [spaced(prompt[a:b]) for a, b in all_sentences(prompt)]
    return next((plain(sentence) for sentence in reversed(asked) if is_question(sentence)), None)
