"""From the logprobs signal's findings to its part of the verdict."""

import math
from collections.abc import Sequence
from statistics import fmean

from halu_guard.papers.formulas.projections import logit, sigmoid
from halu_guard.signals.base import Reading
from halu_guard.signals.heads import LogprobsHead
from halu_guard.signals.logprobs.signal import LogprobsReading
from halu_guard.signals.requests import share_of_doubt
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring


def score(reading: Reading, scoring: Scoring) -> Part | None:
    """None if the log-probabilities were ignored."""
    if not isinstance(reading, LogprobsReading):
        return None
    head = scoring.head("logprobs", LogprobsHead)
    model = head.with_alternatives if reading.has_alternatives else head.alone
    own = [model(finding.features) for finding in reading.findings]
    whole = reply_score(own) * share_of_doubt(scoring)
    claims = [ClaimVerdict(whole * (one / max(own)), "non_factual") for one in own]
    return Part(whole, claims, trained_with=head.trained_with, is_guess=True)


def reply_score(claims: Sequence[float]) -> float:
    """By the mean of the claims' odds: some word of a long true reply is unsure by chance."""
    return sigmoid(math.log(fmean(math.exp(logit(one)) for one in claims)))
