"""Pass the doubt about a flagged claim on to the claims that build on it."""

from dataclasses import replace

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.reliance import may_rely, reliance_features
from halu_guard.schema.deadline import stop_if_late
from halu_guard.schema.report import Kind
from halu_guard.signals.heads import PlainHead
from halu_guard.signals.scoring import ClaimVerdict
from halu_guard.verdict.outcome import Verdict

# The settings on which the head's features depend.
DEPENDS_ON = ("judges", "language")

_LIKELY = 0.5
# A claim that is flagged anyway often has a fault of its own.
_CLEAR = 0.7
_LATEST = 3
# A claim with the wrong citation may be true, and so may what follows from it.
_HARMLESS: tuple[Kind, ...] = ("wrong_citation", "irrelevance")
# What follows from these is not itself an action or an argument.
_OF_CALLS: tuple[Kind, ...] = ("false_action", "invented_argument")


def with_propagation(
    verdict: Verdict, analysis: Analysis, head: PlainHead, threshold: float | None
) -> Verdict:
    """No claim rises above its root, so the reply's score and flag stay as they are."""
    threshold = verdict.threshold if threshold is None else threshold
    fits = analysis.has_trained_judge and head.trained_with == analysis.models.describe(DEPENDS_ON)
    # The head leans on the evidence's silence, which counts only in this turn's whole sources.
    is_complete = analysis.evidence.has_sources and not analysis.evidence.unread
    if verdict.score < threshold or not (fits and is_complete):
        return verdict
    claims, flagged = list(verdict.claims), list[int]()
    for place, claim in enumerate(verdict.claims):
        stop_if_late()
        is_settled = claim.score < threshold and (claim.backed or claim.decided_by == "reviewer")
        earlier = [] if is_settled else flagged[-_LATEST:]
        chances = [
            (head.model(reliance_features(analysis, one, place)), one)
            for one in earlier
            if may_rely(analysis, one, place)
        ]
        chance, parent = max(chances, default=(0.0, 0))
        if chance >= (_LIKELY if claim.score < threshold else _CLEAR):
            root = claims[parent].builds_on
            root = parent if root is None else root
            claims[place] = _inheriting(claim, claims[root], root, chance, threshold)
        if claims[place].score >= threshold and claims[place].kind not in _HARMLESS:
            flagged.append(place)
    return replace(verdict, claims=claims)


def _inheriting(
    claim: ClaimVerdict, root: ClaimVerdict, place: int, chance: float, threshold: float
) -> ClaimVerdict:
    """It is wrong for a reason of its own, or because it builds on the root and that is wrong."""
    if claim.score >= threshold:
        return replace(claim, builds_on=place)
    score = max(claim.score, min(1 - (1 - claim.score) * (1 - chance * root.score), root.score))
    if score < threshold:
        return replace(claim, score=score)
    kind: Kind = "reasoning_error" if root.kind in _OF_CALLS else root.kind
    return replace(claim, score=score, kind=kind, spans=[], evidence=root.evidence, builds_on=place)
