"""What a way of judging concludes, before a threshold is applied."""

from dataclasses import dataclass, field

from halu_guard.schema.report import Evidence, Kind, Notice, Span

# For the `paper` preset, and wherever none of the heads with thresholds judges.
UNTRAINED_THRESHOLD = 0.5


@dataclass(frozen=True)
class ClaimVerdict:
    """`kind`, `spans` and `evidence` are shown if the claim comes to be flagged, else `support`."""

    score: float
    kind: Kind
    backed: bool = False
    spans: list[Span] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    support: list[Evidence] = field(default_factory=list)


@dataclass(frozen=True)
class Part:
    """What one head makes of a reply and its claims."""

    score: float
    claims: list[ClaimVerdict]


@dataclass(frozen=True)
class Verdict:
    """The scores of a reply and its claims, with the threshold that suits them.

    `head` names the one that judged every claim, if any did.
    """

    score: float
    threshold: float
    calibrated: bool
    claims: list[ClaimVerdict]
    warnings: list[Notice] = field(default_factory=list)
    head: str = ""
