"""From compared pairs of statements, and the judge's answers, to a part of the verdict."""

from halu_guard.schema.report import Kind
from halu_guard.signals.base import Reading
from halu_guard.signals.heads import JudgedHead, Logistic, PlainHead
from halu_guard.signals.history.features import PLAIN, claim_features
from halu_guard.signals.history.pairs import Pair
from halu_guard.signals.history.signal import HistoryFinding, HistoryReading
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring

_LIKELY = 0.5
_SUPPORTED_BELOW = 0.2


def score(reading: Reading, scoring: Scoring) -> Part | None:
    """The pair head finds each claim's worst conflict, and a second head has the last word."""
    if scoring.analysis.has_trained_judge:
        return None
    assert isinstance(reading, HistoryReading)
    first, second = scoring.head("history", PlainHead), scoring.head("conflict", JudgedHead)
    fits, claims = reading.judge == second.judge, []
    for place, finding in enumerate(reading.findings):
        assert isinstance(finding, HistoryFinding)
        pairs = finding.pairs
        # What this turn's sources back overrules older words.
        if scoring.on_sources and scoring.on_sources.claims[place].backed:
            pairs = [pair for pair in pairs if pair.witness.role in ("user", "system")]
        worst, conflict = worst_pair(pairs, first.model)
        by_pair = second.portable(claim_features(worst, conflict, None)) if worst else 0.0
        value = 0.0 if fits else by_pair
        if fits and (answer := finding.judgement):
            value = second.full(claim_features(worst, conflict, answer))
            # The judge half takes a bare change of story for a correction. Two readers settle it.
            value = max(value, by_pair) if answer.doubt >= _LIKELY else value
        claims.append(_verdict(finding, value, worst, is_plain=conflict >= PLAIN))
    highest = max(claim.score for claim in claims)
    is_portable = not fits and any(claim.score for claim in claims)
    return Part(highest, claims, trained_with=first.trained_with, is_portable=is_portable)


def worst_pair(pairs: list[Pair], head: Logistic) -> tuple[Pair | None, float]:
    """The pair that the pair head scores highest, and that score."""
    scored = [(pair, head(pair.features)) for pair in pairs]
    return max(scored, key=lambda one: one[1]) if scored else (None, 0.0)


def _verdict(
    finding: HistoryFinding, value: float, worst: Pair | None, *, is_plain: bool
) -> ClaimVerdict:
    """A conflict that `is_plain` is shown as its pair, and another as the judge saw it."""
    backers = [one.witness.evidence for one in finding.pairs if one.backs and one.witness.can_back]
    answer = finding.judgement
    is_doubted = answer is not None and answer.supported < _LIKELY
    support = [] if is_doubted or value >= _SUPPORTED_BELOW else backers
    kind: Kind = finding.kind or "incoherence"
    spans, evidence = finding.spans, finding.evidence
    is_invented = answer is not None and answer.unsupported > answer.contradicted
    if worst and (is_plain or not (evidence or is_invented)):
        kind = "contradicts_source" if worst.witness.role in ("system", "tool") else "incoherence"
        spans, evidence = worst.spans or spans, [worst.witness.evidence]
    return ClaimVerdict(value, kind, bool(support), spans, evidence, support)
