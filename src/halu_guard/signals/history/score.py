"""From compared pairs of statements to a part of the verdict."""

from collections.abc import Sequence

from halu_guard.signals.base import Reading
from halu_guard.signals.heads import Logistic, PlainHead
from halu_guard.signals.history.signal import HistoryFinding, Pair
from halu_guard.signals.scoring import EXCUSED, ClaimVerdict, Part, Scoring


def score(reading: Reading, scoring: Scoring) -> Part | None:
    """What this turn's sources back overrules older words."""
    if scoring.analysis.has_trained_judge:
        return None
    head, on_sources = scoring.head("history", PlainHead), scoring.on_sources
    backed = (
        [c.backed for c in on_sources.claims] if on_sources else [False] * len(reading.findings)
    )
    claims = pair_verdicts(reading, head.model, backed)
    return Part(max(claim.score for claim in claims), claims, trained_with=head.trained_with)


def pair_verdicts(reading: Reading, head: Logistic, backed: Sequence[bool]) -> list[ClaimVerdict]:
    """Each claim by its worst pair. `backed` marks the claims that this turn's sources back."""
    return [
        _against_history(finding.pairs, head, is_backed)
        for finding, is_backed in zip(reading.findings, backed, strict=True)
        if isinstance(finding, HistoryFinding)
    ]


def _against_history(pairs: list[Pair], head: Logistic, is_grounded: bool) -> ClaimVerdict:
    def conflict(pair: Pair) -> float:
        overruled = is_grounded and pair.witness.role in ("assistant", "tool")
        return head(pair.features) * (EXCUSED if pair.excused or overruled else 1)

    worst = max(pairs, key=conflict, default=None)
    if worst is None:
        return ClaimVerdict(0.0, "incoherence")
    # The assistant's own earlier word proves nothing, and a wish is not its fulfilment.
    backers = [
        pair.witness.evidence
        for pair in pairs
        if pair.backs and pair.witness.role != "assistant" and not pair.witness.is_wish
    ]
    is_backed = bool(backers) and conflict(worst) < EXCUSED
    is_record = worst.witness.role in ("system", "tool")
    return ClaimVerdict(
        conflict(worst),
        "contradicts_source" if is_record else "incoherence",
        is_backed,
        worst.spans,
        [worst.witness.evidence],
        backers if is_backed else [],
    )
