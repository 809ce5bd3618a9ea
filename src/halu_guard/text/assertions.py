"""Tell what asserts something about the world from courtesies, questions and refusals.

A sentence is set aside only when each of its clauses is of those kinds, so that an invention cannot
ride in behind an apology.
"""

import re

from halu_guard.text.citations import KIND_OF_SOURCE, without_attribution
from halu_guard.text.clauses import clauses, has_question_mark, openings
from halu_guard.text.intent_model import probabilities, tokens
from halu_guard.text.quantities import find_quantities

# What is set aside is never checked, so the model must be this sure.
_SURE = 0.95
# A question mark is strong evidence by itself.
_SURE_OF_A_QUESTION = 0.5
# With the marks for its start and end, a name such as "Ms Voss" has this many tokens.
_NAME_TOKENS = 4
_FIGURE = re.compile(r"\d+|\w@\w[\w.]*\w|https?://\S*\w")
# These numbers are about the reply or its sources, not about the world.
_REFERENCE = re.compile(
    rf"(?:{KIND_OF_SOURCE}|texts?|articles?) #?\d{{1,2}}\b"
    r"(?:(?:,|,? and| or| ?&|-) ?\d{1,2}\b){0,9}(?::\d+)?|\d+[- ](?:word|sentence|step|point)",
    re.I,
)


def asserted(sentence: str, prompt: str = "") -> str:
    """The part of a plain sentence that says something checkable; empty when none does.

    Even a courtesy, a question or a refusal asserts a figure, date or address that the user's
    prompt did not bring up.
    """
    bare = without_attribution(sentence.replace("’", "'"))
    asks = has_question_mark(bare)
    for start, end in clauses(bare):
        clause = bare[start:end]
        rest = _without_openers(clause, prompt)
        # In "Thank you, Ms Voss" the rest is no statement.
        readings = [rest, clause] if len(tokens(rest)) <= _NAME_TOKENS else [rest]
        if not any(_is_aside(one, asks=asks) for one in readings) or _adds_figure(rest, prompt):
            said = without_attribution(rest + bare[end:])
            return said if sentence.startswith(said[:8]) else said[:1].upper() + said[1:]
    return ""


def _without_openers(clause: str, prompt: str) -> str:
    """Less "Sure," or "Please note that", as often as they come."""
    while opener := next((one for one in openings(clause) if _is_opener(one, prompt)), ""):
        clause = without_attribution(clause[len(opener) :])
    return clause


def _is_opener(opening: str, prompt: str) -> bool:
    return probabilities(opening)["opener"] >= _SURE and not _adds_figure(opening, prompt)


def _is_aside(clause: str, *, asks: bool) -> bool:
    if not any(char.isalnum() for char in clause):
        return True
    read = probabilities(clause)
    if has_question_mark(clause):
        return read["aside"] >= _SURE_OF_A_QUESTION
    # In "Is it red, and is it big?" only the last clause has the mark.
    return read["aside"] >= _SURE or (asks and read["question"] >= _SURE_OF_A_QUESTION)


def _adds_figure(text: str, prompt: str) -> bool:
    bare = _REFERENCE.sub("", text)
    dates = (q for q in find_quantities(bare) if q.dimension in ("weekday", "month"))
    figures = [*_FIGURE.findall(bare), *(bare[q.start : q.end] for q in dates)]
    whole = (rf"(?<!\d){re.escape(figure)}(?!\d)" for figure in figures)
    return any(not re.search(figure, prompt, re.I) for figure in whole)
