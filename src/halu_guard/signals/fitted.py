"""Score findings by a head that has a full and a portable form."""

from collections.abc import Iterable, Mapping, Sequence

from halu_guard.signals.base import Finding
from halu_guard.signals.features import claim_inputs, reply_input
from halu_guard.signals.heads import Head, Scorer, blended
from halu_guard.signals.scoring import ClaimVerdict, Part


def fitting_form(
    head: Head, findings: Sequence[Finding], in_use: Mapping[str, str], models: Iterable[str]
) -> Scorer:
    """The full form, if the settings named in `models` are those that it was fitted with."""
    same_width = max(len(_state(finding)) for finding in findings) == len(head.full.claim.state)
    fits = same_width and all(head.trained_with.get(name) == in_use[name] for name in models)
    return head.full if fits else head.portable


def claim_scores(form: Scorer, findings: Sequence[Finding]) -> list[float]:
    """The probability that each claim is at fault."""
    model = blended(form.claim, form.biography)
    return list(map(model, claim_inputs(findings), map(_state, findings)))


def head_part(head: Head, form: Scorer, claims: list[ClaimVerdict]) -> Part:
    """The reply's score from its claims'."""
    score = form.reply({"claims": reply_input([claim.score for claim in claims])})
    return Part(score, claims, form.threshold, head.trained_with, is_portable=form is head.portable)


def _state(finding: Finding) -> list[float]:
    return [] if finding.state is None else finding.state.tolist()
