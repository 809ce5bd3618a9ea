"""What a way of judging concludes, before a threshold is applied."""

from dataclasses import dataclass, field

from halu_guard.schema.report import Notice, Report
from halu_guard.signals.scoring import ClaimVerdict


@dataclass(frozen=True)
class Verdict:
    """The scores of a reply and its claims, with the threshold that suits them.

    `head` names the signal that judged every claim, if any did. `floor` is the score that the reply
    keeps whatever a reviewer says.
    """

    score: float
    threshold: float
    calibrated: bool
    claims: list[ClaimVerdict]
    warnings: list[Notice] = field(default_factory=list)
    head: str = ""
    floor: float = 0.0


@dataclass(frozen=True)
class Assessment:
    """A report, and what a calibration is fitted to.

    `verdict` comes before any calibration and any signal of the user's, and is None for a reply
    without claims. `models` are all models and parameters that a head depends on.
    """

    report: Report
    verdict: Verdict | None = None
    models: dict[str, str] = field(default_factory=dict)
