"""Have the trained judge read a claim against the earlier turns, and find one that denies it."""

from collections.abc import Sequence
from dataclasses import replace

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.judged import Judged, match_claims
from halu_guard.annotate.turns import Node, Said
from halu_guard.evidence.index import Entry, Index
from halu_guard.evidence.questions import question_of
from halu_guard.models.judge import Judge
from halu_guard.models.nli import NliModel
from halu_guard.signals.history.pairs import Pair
from halu_guard.text.persons import from_other_side

CONFLICT = 0.5
_MOST_ADDED = 2


def judge_against_turns(
    analysis: Analysis, pairs: Sequence[list[Pair]], judge: Judge
) -> list[Judged | None]:
    """One answer per claim, given its `pairs`, or None where nothing earlier bears on it."""
    *earlier, reply = analysis.nodes
    evidence = analysis.evidence
    # Beside sources this is the quick check, and only a conflict is worth the judge's time.
    told = [] if evidence.has_sources else [n for n in earlier if n.turn.role != "assistant"]
    wanted = [
        place
        for place, (said, own) in enumerate(zip(reply.content.said, pairs, strict=True))
        if any(pair.is_suspect for pair in own) or any(_speaks_of(node, said) for node in told)
    ]
    found: list[Judged | None] = [None] * len(pairs)
    if not wanted:
        return found
    # The pairs have already searched by meaning, so the turns need not be embedded again.
    index, claims = Index(evidence.items), [analysis.found[place] for place in wanted]
    matches = [
        replace(match, read=list(dict.fromkeys([*match.read, *_in_conflict(index, pairs[place])])))
        for place, match in zip(
            wanted, match_claims(claims, index, evidence.question or ""), strict=True
        )
    ]
    answers = judge.judge([question_of(match, index) for match in matches])
    for place, match, answer in zip(wanted, matches, answers, strict=True):
        found[place] = Judged(analysis.found[place], index, match, answer)
    return found


def denying(judged: Judged, nli: NliModel) -> Entry | None:
    """The judge answers for all of its passages at once, so NLI picks the one to show."""
    entries = [judged.index.entries[place] for place in sorted(judged.match.read, reverse=True)]
    wordings = [
        from_other_side(one.passage.wording)
        if one.item.standing in ("user", "system")
        else one.passage.wording
        for one in entries
    ]
    seen = nli.judge([(wording, judged.match.statement) for wording in wordings])
    ranked = zip(entries, seen, strict=True)
    return max(ranked, key=lambda one: one[1].contradiction)[0] if entries else None


def _speaks_of(node: Node, claim: Said) -> bool:
    """Any answer shares words with the turn that it answers, so there it takes more than that."""
    is_answered = node.turn.role == "user" and node.turn.is_current
    if is_answered and not (claim.quantities or "listener" in claim.persons):
        return False
    return any(
        said.stems & claim.stems for said in node.content.said if not said.wording.endswith("?")
    )


def _in_conflict(index: Index, pairs: list[Pair]) -> list[int]:
    """The judge can only clear a conflict whose other side it reads."""
    ranked = sorted(pairs, key=lambda pair: -pair.inference.contradiction)[:_MOST_ADDED]
    cited = [pair.witness.evidence for pair in ranked if pair.inference.contradiction >= CONFLICT]
    return [
        place
        for one in cited
        for place, entry in enumerate(index.entries)
        if entry.item.holds(one)
        and entry.passage.start <= one.start - entry.item.start < entry.passage.end
    ]
