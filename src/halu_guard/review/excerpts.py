"""The evidence that a reviewer reads: all of it, or else what bears most on its claims."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.judged import match_claims
from halu_guard.evidence.index import Index
from halu_guard.evidence.items import Item
from halu_guard.evidence.matching import Match
from halu_guard.text.sentences import Range
from halu_guard.text.words import find_words

# The characters of evidence in one call, with what is said of each excerpt.
ROOM = 12_000
_FOR_A_LABEL = 60
_LONGEST_PASSAGE = 1500
_PASSAGES_TRIED = 100
# Passages this close are sent as one, with the signs between them.
_GAP = 8


@dataclass(frozen=True)
class Excerpts:
    """Stretches of the evidence, in its order."""

    items: Sequence[Item]
    is_complete: bool


def excerpts_for(analysis: Analysis, places: Sequence[int]) -> Excerpts:
    """The claims at `places` take turns at adding a passage, until there is no room."""
    items = analysis.evidence.items
    if sum(_label_size(item) + len(item.text) for item in items) <= ROOM:
        return Excerpts(items, is_complete=True)
    index, matches = _matches(analysis, places)
    asked = [place for place, entry in enumerate(index.entries) if entry.role == "question"][-3:]
    rankings = [asked, *(_ranked(index, own) for own in matches)]
    taken: dict[int, list[Range]] = {id(item): [] for item in items}
    room = ROOM
    for place in dict.fromkeys(chain.from_iterable(zip_longest(*rankings))):
        if place is None:
            continue
        item, passage = index.entries[place].item, index.entries[place].passage
        before = taken[id(item)]
        end = min(passage.end, passage.start + _LONGEST_PASSAGE)
        after = _joined([*before, (passage.start, end)])
        if (cost := _size(item, after) - _size(item, before)) <= room:
            taken[id(item)], room = after, room - cost
    cut = [_part(item, *where) for item in items for where in taken[id(item)]]
    return Excerpts(cut, is_complete=False)


def _matches(analysis: Analysis, places: Sequence[int]) -> tuple[Index, list[list[Match]]]:
    if analysis.judged:
        judged = [analysis.judged[place] for place in places]
        return judged[0].index, [[j.match for j in (one, one.deed) if j] for one in judged]
    index = Index(analysis.evidence.items, analysis.models.embedder)
    claims = [analysis.claims[place] for place in places]
    return index, [[one] for one in match_claims(claims, index, analysis.evidence.question or "")]


def _ranked(index: Index, matches: Sequence[Match]) -> list[int]:
    """What the judge read, then passages by their rare words, each with those around it."""
    words = find_words(f"{matches[0].context} {matches[0].statement}")
    weights: dict[int, float] = {}
    for stem in sorted({word.stem for word in words if word.content}):
        holding = index.holding(stem)
        for place in holding:
            weights[place] = weights.get(place, 0) + math.log1p(len(index.entries) / len(holding))
    read = [place for match in matches for place in match.read]
    best = [*read, *sorted(weights, key=lambda place: (-weights[place], -place))[:_PASSAGES_TRIED]]
    return list(dict.fromkeys([*read, *(near for one in best for near in _around(index, one))]))


def _around(index: Index, place: int) -> Iterator[int]:
    """A rule's exception often follows it, in other words."""
    yield from (place, *index.parents(place))
    for other in (place + 1, place - 1, place + 2):
        if 0 <= other < len(index.entries) and (
            index.entries[other].item is index.entries[place].item
        ):
            yield other


def _joined(ranges: Sequence[Range]) -> list[Range]:
    joined: list[Range] = []
    for start, end in sorted(ranges):
        first, last = joined.pop() if joined and start <= joined[-1][1] + _GAP else (start, end)
        joined.append((first, max(last, end)))
    return joined


def _size(item: Item, ranges: Sequence[Range]) -> int:
    return sum(_label_size(item) + end - start for start, end in ranges)


def _label_size(item: Item) -> int:
    return _FOR_A_LABEL + len(item.call.text if item.call else "")


def _part(item: Item, start: int, end: int) -> Item:
    as_given = item.as_given and item.as_given[start:end]
    return replace(item, text=item.text[start:end], as_given=as_given, start=item.start + start)
