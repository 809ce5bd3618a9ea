"""From the coherence signal's findings to its part of the verdict."""

from dataclasses import replace

from halu_guard.annotate.analysis import Analysis
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.coherence.rivals import Rival
from halu_guard.signals.coherence.signal import CoherenceReading
from halu_guard.signals.heads import Logistic, PlainHead
from halu_guard.signals.history.score import worst_pair
from halu_guard.signals.history.signal import HistoryFinding, differences
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring


def score(reading: Reading, scoring: Scoring) -> Part | None:
    """The later of two claims that clash is at fault, and the earlier is the evidence."""
    # Beside sources, one of two claims that clash is ungrounded, or the sources clash too.
    if scoring.on_sources:
        return None
    assert isinstance(reading, CoherenceReading)
    head = scoring.head("contradiction", PlainHead)
    if head.trained_with == reading.found_with:
        claims = by_rivals(reading.rivals, scoring.analysis, head.model)
    else:
        pair_head = scoring.head("history", PlainHead).model
        claims = [_by_pairs(finding, pair_head) for finding in reading.findings]
    claims = [replace(claim, score=scoring.faded(claim.score)) for claim in claims]
    return Part(max(claim.score for claim in claims), claims)


def by_rivals(rivals: list[Rival], analysis: Analysis, head: Logistic) -> list[ClaimVerdict]:
    """Each claim's verdict by its likeliest rival."""
    claims = [ClaimVerdict(0.0, "incoherence")] * len(analysis.claims)
    for rival in sorted(rivals, key=lambda one: head(one.features)):
        reply = analysis.nodes[-1]
        first, second = (reply.content.said[place] for place in (rival.earlier, rival.later))
        claims[rival.later] = ClaimVerdict(
            head(rival.features),
            "incoherence",
            spans=differences(analysis.claims[rival.later], second, first),
            evidence=[reply.turn.evidence(first.start, first.end)],
        )
    return claims


def _by_pairs(finding: Finding, head: Logistic) -> ClaimVerdict:
    """With other models, history's pair head reads two linked claims as it would two turns."""
    assert isinstance(finding, HistoryFinding)
    worst, conflict = worst_pair(finding.pairs, head)
    spans, evidence = (worst.spans, [worst.witness.evidence]) if worst else ([], [])
    return ClaimVerdict(conflict, "incoherence", spans=spans, evidence=evidence)
