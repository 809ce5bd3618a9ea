"""Put a claim and the passages chosen for it into the form that a judge reads."""

import re
from dataclasses import replace

from halu_guard.evidence.index import Entry, Index
from halu_guard.evidence.matching import Mark, Match
from halu_guard.models.judge_network import Marked, Question

# Links are compared letter for letter, and would only cost the judge tokens.
_LINK_TAIL = re.compile(r"(https?://\S{40})\S+")
_EXTREME = re.compile(r" \((?:lowest|highest)\)")
_COMPARES = re.compile(
    r"\b(?:\w{3,}est|\w+[pwhg]er|than|most|least|more|less|top|best|worst)\b", re.I
)


def question_of(match: Match, index: Index) -> Question:
    """The passages stand in the order of the conversation, and then come the calculations."""
    premise, marks = "", []
    last: Entry | None = None
    # The words that compare are known in English alone.
    may_compare = index.locale not in (None, "en") or _COMPARES.search(match.statement)
    for place in sorted(match.read):
        entry = index.entries[place]
        goes_on = last and (last.item, last.opening) == (entry.item, entry.opening)
        opening = "" if goes_on and not entry.passage.cells else entry.opening
        text = _LINK_TAIL.sub(r"\1", f"{opening}{entry.passage.wording} ")
        text = text if may_compare else _EXTREME.sub("", text)
        marks.append((len(premise), len(premise + text), _mark(entry, place == match.read[0])))
        premise, last = premise + text, entry
    if match.sums:
        text = f"Calculated: {'; '.join(one.sum for one in match.sums)}."
        marks.append((len(premise), len(premise + text), Mark.CALCULATION))
        premise += text
    return Question(
        Marked(premise.rstrip(), tuple(marks)),
        match.context,
        Marked(match.statement, ((0, len(match.statement), Mark.PLAIN), *match.marks)),
    )


def for_plain_model(match: Match, index: Index) -> Match:
    """Without what cannot back the claim, which an untrained model would take for backing.

    The user's words go too where a source speaks of the same, since the source then decides.
    """
    words = match.marked(
        Mark.WORD_IN_BEST, Mark.WORD_IN_OTHER, Mark.WORD_IN_TURNS, Mark.WORD_ABSENT
    )
    is_covered = 2 * len(match.marked(Mark.WORD_IN_BEST)) > len(words)

    def may_back(entry: Entry) -> bool:
        is_moot = is_covered or entry.passage.wording.endswith(("?", "？"))
        return entry.can_back and not (entry.item.standing == "user" and is_moot)

    return replace(match, read=[place for place in match.read if may_back(index.entries[place])])


def _mark(entry: Entry, is_best: bool) -> Mark:
    if not entry.can_back:
        return Mark.WEAK_EVIDENCE
    if entry.role in ("user", "question"):
        return Mark.USERS_EVIDENCE
    return Mark.BEST_EVIDENCE if is_best else Mark.EVIDENCE
