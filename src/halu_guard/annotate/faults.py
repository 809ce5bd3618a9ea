"""Point at the words of a judged claim that are at fault, should it be flagged."""

from halu_guard.annotate.judged import Judged
from halu_guard.evidence.matching import UNBACKED, Mark, carried
from halu_guard.schema.report import Span
from halu_guard.text.words import find_words


def words_at_fault(judged: Judged) -> list[Span]:
    """What no evidence holds; or else the words that the judge points at, or those that are new."""
    claim, match = judged.claim, judged.match
    ranges = [(one.start, one.end) for one in match.missing]
    if not ranges:
        tokens = judged.judgement.words if judged.judgement else ()
        bar = min(max((value for *_, value in tokens), default=0), 0)
        pointed = [(start, end) for start, end, value in tokens if value >= bar]
        units = [(start, end) for start, end, mark in match.marks if mark >= Mark.VALUE_IN_BEST]
        units += [(word.start, word.end) for word in find_words(match.statement)]
        whole = [(a, b) for a, b in units if any(a < end and start < b for start, end in pointed)]
        found = whole or match.marked(*UNBACKED) or match.marked(Mark.WORD_ABSENT)
        ranges = carried(found, match.statement, claim.text)
    return [Span(start=claim.start + start, end=claim.start + end) for start, end in ranges]
