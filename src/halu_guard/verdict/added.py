"""Give a user's own signals their say."""

from collections.abc import Mapping
from dataclasses import replace

from halu_guard.schema.errors import InputError
from halu_guard.schema.report import KINDS
from halu_guard.signals.base import Reading
from halu_guard.signals.scoring import ClaimVerdict
from halu_guard.verdict.outcome import Verdict


def with_added_signals(verdict: Verdict, readings: Mapping[str, Reading]) -> Verdict:
    """A user's signal takes over a claim when it finds it likelier to be hallucinated."""
    claims, score, calibrated = list(verdict.claims), verdict.score, verdict.calibrated
    for name, reading in readings.items():
        for index, finding in enumerate(reading.findings):
            if finding.probability is None:
                continue
            if not 0 <= finding.probability <= 1 or finding.kind not in (*KINDS, None):
                raise InputError(
                    f'The signal "{name}" must give a probability from 0 to 1, and as its kind '
                    f"one of: {', '.join(KINDS)}."
                )
            claim = before = claims[index]
            if finding.probability > claim.score:
                kind, cited = finding.kind or claim.kind, finding.evidence
                claim = ClaimVerdict(finding.probability, kind, False, finding.spans, cited, cited)
                score, calibrated = max(score, finding.probability), False
            floor = max(before.floor, finding.probability)
            claims[index] = replace(
                claim, is_exact=before.is_exact, doubt=before.doubt, floor=floor
            )
    return replace(verdict, claims=claims, score=score, calibrated=calibrated)
