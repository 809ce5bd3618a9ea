"""Compare a claim's numbers, units, times and dates with those of the sources."""

import math
import re

from halu_guard.evidence.samples.comparison import Comparison, Stated
from halu_guard.evidence.samples.corpus import Corpus
from halu_guard.text.quantities import CALENDAR, Quantity, find_quantities, weekdays_spanned
from halu_guard.text.sentences import Range
from halu_guard.text.words import spaced

_REFERENCE = re.compile(r"\b(?:passage|source|document|step|option|method)s? #?$", re.I)


_DIGITS = re.compile(r"\d+(?:[,.]\d+)*")


def respelled(statement: str, corpus: Corpus, best: list[int]) -> str:
    """Write each value that the evidence backs as the evidence does: "42.50" as "42.5".

    A judge that was trained to notice a changed digit takes any other spelling for one.
    """
    near = [
        (known, passage.statement.wording[known.start : known.end])
        for passage in (corpus.passages[place] for place in best)
        for known in passage.quantities
    ]
    for said in reversed(find_quantities(statement)):
        own = statement[said.start : said.end]
        backers = [
            one for one in near if said.dimension not in CALENDAR and said.follows_from(one[0])
        ]
        if not backers or any(text == own for _, text in backers):
            continue
        known, text = backers[0]
        if known.dimension != said.dimension:
            # The unit stays, for the judge to compare with what stands around the number.
            digits = _DIGITS.search(text) if known.written == said.written else None
            own = _DIGITS.sub(digits[0], own, count=1) if digits else own
        elif said.hedge == "near" or math.isclose(said.value, known.value):
            own = text
        statement = statement[: said.start] + own + statement[said.end :]
    return statement


def compare_values(claim: Stated, corpus: Corpus, best: list[int]) -> Comparison:
    """A value is new if no source has it, and clashes if the closest evidence has another."""
    text = claim.statement
    said = [q for q in find_quantities(text) if not _REFERENCE.search(text[: q.start])]
    if claim.question:
        # A short answer was completed with its question, whose values are the user's, not its own.
        asked = find_quantities(claim.question)
        said = [q for q in said if not any(q.follows_from(value) for value in asked)]
    said += weekdays_spanned(text, said)
    near = [(place, known) for place in best for known in corpus.passages[place].quantities]
    unmatched = [q for q in said if not any(q.follows_from(known) for _, known in near)]
    new = [q for q in unmatched if not any(q.follows_from(known) for known in corpus.quantities)]
    rivals = [
        (place, known)
        for place, known in near
        if place in best[:2] and not any(q.follows_from(known) for q in said)
    ]
    clashing = [q for q in unmatched if any(_competes(q, rival) for _, rival in rivals)]
    features: dict[str, float] = {
        "quantities": len(said),
        "new_quantities": len(new),
        "new_dates": sum(q.dimension in CALENDAR for q in new),
        "distant_quantities": len(unmatched) - len(new),
        "clashing_quantities": len(clashing),
        "new_and_clashing": sum(q in new for q in clashing),
    }
    return Comparison(features, _locate(claim, new), _locate(claim, clashing))


def _competes(said: Quantity, known: Quantity) -> bool:
    """Two values of one dimension, or one number in two units."""
    same_number = said.written == known.written and said.dimension not in CALENDAR
    return said.dimension == known.dimension or same_number


def _locate(claim: Stated, quantities: list[Quantity]) -> list[Range]:
    wanted = {(quantity.dimension, quantity.value) for quantity in quantities}
    in_text = find_quantities(spaced(claim.text)) if wanted else []
    return [(q.start, q.end) for q in in_text if (q.dimension, q.value) in wanted]
