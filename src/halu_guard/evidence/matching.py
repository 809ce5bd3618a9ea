"""Choose a claim's passages, and say where each of its words and values stands in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import IntEnum

from halu_guard.evidence.derivations import Derivation, Surroundings, derive
from halu_guard.evidence.index import Index, Terms
from halu_guard.text.citations import without_marks
from halu_guard.text.exact import Exact, find_exact
from halu_guard.text.intent import expresses
from halu_guard.text.sentences import Range
from halu_guard.text.spoken import spoken
from halu_guard.text.values import Value, find_values, in_english_notation
from halu_guard.text.words import without_unspaced

_WEIGHT_OF_CONTEXT = 0.6
_WEIGHT_OF_QUESTION = 0.15
_WEIGHT_OF_VALUES = 1.5
_WEIGHT_OF_IDS = 2.0
_NEAR_PASSAGES = 4


class Mark(IntEnum):
    """Where a claim's word or value stands, or what a passage is to it.

    The judge was trained on these numbers.
    """

    CONTEXT = 0
    PLAIN = 1
    WORD_IN_BEST = 2
    WORD_IN_OTHER = 3
    WORD_IN_TURNS = 4
    WORD_ABSENT = 5
    VALUE_IN_BEST = 6
    VALUE_IN_OTHER = 7
    VALUE_IN_TURNS = 8
    VALUE_DERIVED = 9
    VALUE_PERHAPS_DERIVED = 10
    VALUE_NOT_BACKED = 11
    VALUE_ABSENT = 12
    VALUE_MISCALCULATED = 13
    BEST_EVIDENCE = 14
    EVIDENCE = 15
    USERS_EVIDENCE = 16
    WEAK_EVIDENCE = 17
    CALCULATION = 18


UNBACKED = (Mark.VALUE_NOT_BACKED, Mark.VALUE_ABSENT, Mark.VALUE_MISCALCULATED)


@dataclass(frozen=True)
class Match:
    """A claim beside its evidence. `marks` are ranges of `statement`, and later ones win.

    `read` are places in the index, best first. `sums` are the calculations for its values.
    `missing` are the ids, addresses and names in code that no evidence holds, in the claim's text.
    `settled` are its values that the evidence gives, or that follow from it.
    """

    context: str
    statement: str
    read: list[int]
    marks: list[tuple[int, int, Mark]]
    sums: list[Derivation]
    missing: list[Exact]
    settled: Sequence[Value] = ()

    def marked(self, *marks: Mark) -> list[Range]:
        """The ranges with any of these marks."""
        return [(start, end) for start, end, mark in self.marks if mark in marks]


def match_claim(
    index: Index,
    text: str,
    statement: str,
    context: str,
    question: str,
    *,
    earlier: Sequence[Value] = (),
    select: Callable[[Index, Terms, str], list[int]] = Index.select,
) -> Match:
    """`text` is the claim as it was written, and `statement` the same without markup.

    `earlier` are the `settled` values of the reply's earlier claims, for a total to be made of.
    """
    statement, context = (
        spoken(in_english_notation(one, index.locale), weekdays=False)
        for one in (without_marks(statement), context)
    )
    exacts = [(one, index.with_exact(one)) for one in find_exact(text)]
    taken = [
        (found.span(), places)
        for one, places in exacts
        for found in one.pattern.finditer(without_unspaced(statement))
    ]
    values = [
        (value, index.with_value(value))
        for value in find_values(statement, "", index.today, index.locale)
        if not any(a < value.end and value.start < b for (a, b), _ in taken)
    ]
    around = [(v, index.with_value(v)) for v in find_values(context, "", index.today, index.locale)]
    # A wrong value in the sentence before is no fault of this one.
    for value in sorted((v for v, places in around if not places), key=lambda v: -v.start):
        context = context[: value.start] + context[value.end :].lstrip()
    # An id says which record is meant, so that another record's value does not pass for its own.
    named = [*(places for _, places in exacts), *map(index.with_exact, find_exact(context))]
    terms = [(_WEIGHT_OF_IDS, places) for places in named]
    terms += [(_WEIGHT_OF_VALUES, places) for _, places in values]
    terms += [(_WEIGHT_OF_CONTEXT, places) for _, places in around]
    # "I could not find that" is about whatever was asked.
    asked = _WEIGHT_OF_CONTEXT if expresses(statement, "refusal") else _WEIGHT_OF_QUESTION
    texts = ((question[-300:], asked), (context, _WEIGHT_OF_CONTEXT), (statement, 1.0))
    terms += {
        word.stem: (weight, places)
        for said, weight in texts
        for word, places in index.with_words(said)
    }.values()
    read = select(index, terms, statement)
    rest = (index.rest_of_record(read, places) for _, places in values)
    read += [place for place in dict.fromkeys(rest) if place is not None][:1]
    where = _Where(index, read)
    marks = [
        (word.start, word.end, where.word(places))
        for word, places in index.with_words(statement)
        if places or not where.is_translated
    ]
    marks += [(*span, where.value(places)) for span, places in taken]
    holding = [v for v, places in (*values, *around) if where.value(places) < Mark.VALUE_DERIVED]
    sums = []
    for value, places in values:
        mark = where.value(places)
        found = where.derived(value, holding, earlier) if mark >= Mark.VALUE_NOT_BACKED else None
        if found and found.outcome == "other":
            mark = Mark.VALUE_MISCALCULATED
            sums.append(found)
        elif found:
            mark = Mark.VALUE_DERIVED if found.outcome == "sure" else Mark.VALUE_PERHAPS_DERIVED
            sums.append(replace(found, sum=f"{found.sum} = {statement[value.start : value.end]}"))
            holding.append(value)
        marks.append((value.start, value.end, mark))
    missing = [one for one, places in exacts if one.is_sure and not where.is_given(places)]
    own = {(start, end) for start, end, mark in marks if mark not in UNBACKED}
    settled = [value for value, _ in values if (value.start, value.end) in own]
    return Match(context, statement, read, marks, sums, missing, settled)


def carried(ranges: Sequence[Range], one: str, other: str) -> list[Range]:
    """Ranges in one wording of a text as ranges in another, with those that touch joined."""
    steps = SequenceMatcher(None, one, other, autojunk=False).get_opcodes() if ranges else []
    found: list[Range] = []
    for start, end in sorted(ranges):
        for change, a, b, c, d in steps:
            if change == "equal":
                c, d = c + max(start - a, 0), d - max(b - end, 0)
            if a < end and start < b and c < d:
                is_joined = found and not any(map(str.isalnum, other[found[-1][1] : c]))
                first, last = found.pop() if is_joined else (c, d)
                found.append((first, max(last, d)))
    return found


class _Where:
    """Tells the passages that a claim is most about from the rest."""

    def __init__(self, index: Index, read: list[int]) -> None:
        self._index = index
        backing = [place for place in read if index.entries[place].can_back]
        self._turns = {p for p in backing if index.entries[p].role in ("user", "question")}
        self._ranked = [place for place in backing if place not in self._turns]
        self._best = {p for best in self._ranked[:1] for p in (best, *index.parents(best))}
        # That a word is absent from a text in another language says nothing.
        self.is_translated = any(map(index.is_translated, self._ranked[:1]))

    def word(self, places: Sequence[int]) -> Mark:
        if not self._best.isdisjoint(places):
            return Mark.WORD_IN_BEST
        roles = {self._index.entries[place].role for place in places}
        if roles - {"user", "question", "assistant"}:
            return Mark.WORD_IN_OTHER
        return Mark.WORD_IN_TURNS if roles else Mark.WORD_ABSENT

    def value(self, places: Sequence[int]) -> Mark:
        if not self._best.isdisjoint(places):
            return Mark.VALUE_IN_BEST
        roles = {self._index.entries[place].role for place in places}
        if not set(self._ranked).isdisjoint(places):
            return Mark.VALUE_IN_OTHER
        if roles & {"user", "question"}:
            return Mark.VALUE_IN_TURNS
        return Mark.VALUE_NOT_BACKED if places else Mark.VALUE_ABSENT

    def is_given(self, places: Sequence[int]) -> bool:
        return any(self._index.entries[place].role != "assistant" for place in places)

    def derived(
        self, value: Value, own: Sequence[Value], earlier: Sequence[Value]
    ) -> Derivation | None:
        index, near = self._index, self._ranked[:_NEAR_PASSAGES]
        places = [*near[:1], *sorted(self._turns)[-4:], *near, *sorted(self._best)]
        passages = [index.entries[place].passage for place in dict.fromkeys(places)]
        tables = {
            id(rows): rows for p in self._ranked[: 2 * _NEAR_PASSAGES] if (rows := index.table(p))
        }
        lists = [[entry.passage for entry in table] for table in tables.values()]
        far = [one.passage for one in reversed(index.entries) if one.can_back and one.passage.cells]
        return derive(value, Surroundings(own, passages, lists, earlier, far, index.today))
