"""Put a claimed action beside the calls that were made, and beside nothing else.

A policy, a request or a promise has the words of an action too, and is no proof that it was done.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from halu_guard.evidence.index import Entry, Index, Terms
from halu_guard.evidence.matching import Mark, Match
from halu_guard.models.judge_network import Marked, Question

_CALLS_READ = 3
# A word in a call's name or arguments counts this many times one in its result.
_WEIGHT_OF_CALLS = 2
_WEIGHT_OF_NEWEST = 0.3
# The characters that are read of the nearest call's result, of another's, and of the question.
_ROOM_FOR_BEST = 320
_ROOM_FOR_OTHERS = 120
_ROOM_FOR_QUESTION = 140
_PASSAGES_TRIED = 8
_NAMES_LISTED = 8


def select_calls(index: Index, terms: Terms, _: str) -> list[int]:
    """The calls nearest to a claim, best first, each with how it ended. Then what was asked."""
    calls = _calls(index)
    holding = [(weight, set(places)) for weight, places in terms]

    def overlap(places: Sequence[int]) -> float:
        own = {place for place in places if index.entries[place].role == "call"}
        return math.fsum(
            weight * (_WEIGHT_OF_CALLS if own & held else 1)
            for weight, held in holding
            if not held.isdisjoint(places)
        )

    ranked = sorted(
        range(len(calls)), key=lambda n: -overlap(calls[n]) - _WEIGHT_OF_NEWEST * n / len(calls)
    )
    # The last call may have put right, or undone, what a nearer one did.
    last = range(len(calls))[-1:]
    chosen = list(dict.fromkeys([*ranked[: _CALLS_READ - 1], *last, *ranked]))
    read: list[int] = []
    for number in chosen[:_CALLS_READ]:
        room, results = _ROOM_FOR_OTHERS if read else _ROOM_FOR_BEST, calls[number]
        if index.entries[results[0]].role == "call":
            read, results = [*read, results[0]], results[1:]
        # How a call ended stands at the beginning of its result, or at the end of a log.
        rest = sorted(results[1:], key=lambda place: (-overlap([place]), -place))
        for place in [*results[:1], *rest[:_PASSAGES_TRIED]]:
            size = len(index.entries[place].passage.wording)
            if size <= room or place == results[0]:
                read, room = [*read, place], room - size
    asked = [place for place, entry in enumerate(index.entries) if entry.role == "question"]
    return [*read, *sorted(asked, key=lambda place: -overlap([place]))[:1]]


def deed_question(match: Match, index: Index) -> Question:
    """`match` was made with `select_calls`."""
    entries = [index.entries[place] for place in sorted(match.read)]
    best = index.entries[match.read[0]].item if match.read else None
    parts = [
        (f"User: {one.passage.wording[:_ROOM_FOR_QUESTION]}", Mark.WEAK_EVIDENCE)
        for one in entries
        if one.role == "question"
    ]
    parts.append(("All calls made:", Mark.CALCULATION))
    if any(one.role == "source" for one in index.entries):
        parts.append(("Looked up documents.", Mark.EVIDENCE))
    results = [one for one in entries if one.role != "question"]
    others = [
        one.passage.heading
        for one in index.entries
        if one.role == "call" and not any(one.item is other.item for other in results)
    ]
    parts += [(f"{name}.", Mark.EVIDENCE) for name in list(dict.fromkeys(others))[-_NAMES_LISTED:]]
    for one in results:
        mark = Mark.BEST_EVIDENCE if one.item is best else Mark.EVIDENCE
        parts.append((_said(one, _ROOM_FOR_BEST if one.item is best else _ROOM_FOR_OTHERS), mark))
    if not results:
        parts.append(("No tool was called.", Mark.EVIDENCE))
    premise, marks = "", []
    for text, mark in parts:
        marks.append((len(premise), len(premise + text) + 1, mark))
        premise += f"{text} "
    statement = Marked(match.statement, ((0, len(match.statement), Mark.PLAIN), *match.marks))
    return Question(Marked(premise.rstrip(), tuple(marks)), match.context, statement)


def _calls(index: Index) -> list[list[int]]:
    """For each tool result, the place of its call if that is known, and those of its passages."""
    found: dict[int, list[int]] = defaultdict(list)
    for place, entry in enumerate(index.entries):
        if entry.item.standing == "tool_result":
            found[id(entry.item)].append(place)
    return list(found.values())


def _said(entry: Entry, longest: int) -> str:
    passage = entry.passage
    wording = passage.wording
    if len(wording) > longest:
        wording = f"{wording[:longest].rpartition(' ')[0]}..."
    return f"{passage.heading}: {wording}" if entry.role == "call" else f"Result: {wording}"
