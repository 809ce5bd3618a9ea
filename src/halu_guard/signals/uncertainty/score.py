"""From the uncertainty signal's findings to its part of the verdict."""

from dataclasses import replace

from halu_guard.signals.base import Reading
from halu_guard.signals.fitted import claim_scores, fitting_form, head_part
from halu_guard.signals.heads import Head
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring


def score(reading: Reading, scoring: Scoring) -> Part | None:
    """None without a proxy, since the head reads nothing of a provider's probabilities."""
    if not any(finding.features for finding in reading.findings):
        return None
    head = scoring.head("uncertainty", Head)
    form = fitting_form(head, reading.findings, scoring.in_use, ["proxy"])
    claims = [ClaimVerdict(value, "non_factual") for value in claim_scores(form, reading.findings)]
    # The head was trained on answers to a first question.
    return replace(head_part(head, form, claims), is_guess=True, is_stopgap=scoring.is_later)
