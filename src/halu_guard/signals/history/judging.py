"""Have the judge of the conversation read a claim against the earlier turns."""

from collections.abc import Sequence

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.claims import all_statements
from halu_guard.annotate.judged import Judged
from halu_guard.annotate.recalled import match_recalled
from halu_guard.evidence.index import Entry, Index
from halu_guard.evidence.memory import Memory
from halu_guard.evidence.questions import question_of
from halu_guard.models.judge import Judge
from halu_guard.models.nli import NliModel
from halu_guard.text.persons import from_other_side


def judge_against_turns(
    analysis: Analysis, wanted: Sequence[bool], judge: Judge
) -> list[Judged | None]:
    """One answer for each claim that is `wanted`."""
    if not any(wanted):
        return [None] * len(wanted)
    exchange, question = analysis.exchange, analysis.evidence.question or ""
    memory = Memory(Index(analysis.evidence.items), analysis.models.embedder)
    # A claim's own statement lacks words such as "as you told me".
    whole = all_statements(exchange.response, question)
    by_start = {one.start: one for one in whole}
    matches = {
        claim: match_recalled(
            by_start.get(claim.start, claim),
            [one for one in whole if one.start < claim.start],
            memory,
            question,
            is_retry=exchange.is_retry,
        )
        for claim, is_wanted in zip(analysis.found, wanted, strict=True)
        if is_wanted
    }
    answers = judge.judge([question_of(match, memory.index) for match in matches.values()])
    judged = {
        claim: Judged(claim, memory.index, match, answer)
        for (claim, match), answer in zip(matches.items(), answers, strict=True)
    }
    return [judged.get(claim) for claim in analysis.found]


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
