"""What a way of judging concludes, before a threshold is applied."""

from dataclasses import dataclass, field

from halu_guard.report import Evidence, Kind, Notice, Span

# For the `paper` preset, which has no trained threshold.
UNTRAINED_THRESHOLD = 0.5


@dataclass(frozen=True)
class ClaimVerdict:
    """`kind` and `spans` are what the report says of the claim if it comes to be flagged."""

    score: float
    kind: Kind
    backed: bool = False
    spans: list[Span] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)


@dataclass(frozen=True)
class Verdict:
    """The scores of a reply and its claims, with the threshold that suits them."""

    score: float
    threshold: float
    calibrated: bool
    claims: list[ClaimVerdict]
    warnings: list[Notice] = field(default_factory=list)
