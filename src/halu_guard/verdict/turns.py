"""The parts of a verdict that need no source: history, relevance, arithmetic and the network."""

from collections.abc import Collection, Sequence

from halu_guard.schema.report import Kind
from halu_guard.signals.base import Reading
from halu_guard.signals.dialogue.signal import DialogueReading
from halu_guard.signals.history.signal import HistoryFinding, Pair
from halu_guard.signals.relevance import RelevanceReading
from halu_guard.verdict.outcome import ClaimVerdict, Part
from halu_guard.verdict.weights import Logistic

# Excuses are rules and can be wrong, so they keep the order of scores, under any usual threshold.
_EXCUSED = 0.2
# A sum that does not hold is a fault unless it was misread.
_WRONG_SUM = 0.95


def history_part(reading: Reading, head: Logistic, grounded: Sequence[bool]) -> Part:
    """`grounded` marks the claims that this turn's sources back; those overrule older words."""
    claims = [
        _against_history(finding.pairs, head, is_grounded)
        for finding, is_grounded in zip(reading.findings, grounded, strict=True)
        if isinstance(finding, HistoryFinding)
    ]
    return Part(max(claim.score for claim in claims), claims)


def _against_history(pairs: list[Pair], head: Logistic, is_grounded: bool) -> ClaimVerdict:
    def score(pair: Pair) -> float:
        overruled = is_grounded and pair.witness.role in ("assistant", "tool")
        return head(pair.features) * (_EXCUSED if pair.excused or overruled else 1)

    worst = max(pairs, key=score, default=None)
    if worst is None:
        return ClaimVerdict(0.0, "incoherence")
    # The assistant's own earlier word proves nothing, and a wish is not its fulfilment.
    backers = [
        pair.witness.evidence
        for pair in pairs
        if pair.backs and pair.witness.role != "assistant" and not pair.witness.is_wish
    ]
    is_backed = bool(backers) and score(worst) < _EXCUSED
    is_record = worst.witness.role in ("system", "tool")
    return ClaimVerdict(
        score(worst),
        "contradicts_source" if is_record else "incoherence",
        is_backed,
        worst.spans,
        [worst.witness.evidence],
        backers if is_backed else [],
    )


def relevance_part(reading: RelevanceReading, head: Logistic, is_excused: bool) -> Part:
    """A reply is off the topic as a whole."""
    score = 0.0 if reading.is_open else head(reading.features) * (_EXCUSED if is_excused else 1)
    claims = [ClaimVerdict(score, "irrelevance", evidence=f.evidence) for f in reading.findings]
    return Part(score, claims)


def arithmetic_part(reading: Reading) -> Part:
    """Only a wrong sum counts; a right one does not make its sentence true."""
    claims = [
        ClaimVerdict(_WRONG_SUM * bool(finding.value), "reasoning_error", spans=finding.spans)
        for finding in reading.findings
    ]
    return Part(max(claim.score for claim in claims), claims)


def dialogue_part(
    reading: DialogueReading, doubts: Sequence[float], excused: Collection[Kind]
) -> Part:
    """The network judges the whole turn; `doubts` say which claims are likeliest to be meant."""
    faults = {kind: p * (_EXCUSED if kind in excused else 1) for kind, p in reading.faults.items()}
    score, top = min(sum(faults.values()), 1), max(doubts)
    kind = max(faults, key=faults.__getitem__)
    return Part(score, [ClaimVerdict(score * (d / top if top else 1), kind) for d in doubts])
