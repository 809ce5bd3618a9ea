"""What a built-in signal is given to score its reading, and what it gives the verdict."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from halu_guard.schema.report import Decider, Evidence, Kind, Span
from halu_guard.signals.base import Reading

if TYPE_CHECKING:
    from halu_guard.annotate.analysis import Analysis

# For the `paper` preset, and wherever none of the heads with thresholds judges.
UNTRAINED_THRESHOLD = 0.5
_FADING = 2

# For each signal, the models and parameters that its features depend on.
Provenance = Mapping[str, Mapping[str, str]]
AnyHead = TypeVar("AnyHead")


@dataclass(frozen=True)
class ClaimVerdict:
    """`kind`, `spans` and `evidence` are shown if the claim comes to be flagged, else `support`.

    Attributes:
        is_exact: A rule found a fault in it, which no reviewer may overrule.
        doubt: In a joined verdict, the score that its evidence alone gives it, uncalibrated.
        floor: In a joined verdict, the score that it keeps whatever a reviewer says.
        builds_on: The place of the flagged claim whose doubt it has inherited.
    """

    score: float
    kind: Kind
    backed: bool = False
    spans: list[Span] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    support: list[Evidence] = field(default_factory=list)
    calculations: list[str] = field(default_factory=list)
    is_exact: bool = False
    doubt: float = 0.0
    floor: float = 0.0
    decided_by: Decider = "detector"
    builds_on: int | None = None


@dataclass(frozen=True)
class Part:
    """What one signal makes of a reply and its claims.

    Attributes:
        threshold: The one that suits `score`. Only a main or fallback signal's is used.
        trained_with: The settings that its head was fitted with. Under others, scores are
            uncalibrated, as they are if the head had to take its `is_portable` form.
        is_guess: It points to no evidence, so a finding that does names the claim before it.
        is_stopgap: Its head was not made for such a reply, and gives way to a fallback signal.
        vouches_for: The places of claims that it knows better than any guess does.
    """

    score: float
    claims: list[ClaimVerdict]
    threshold: float = UNTRAINED_THRESHOLD
    trained_with: Mapping[str, str] = field(default_factory=dict)
    is_portable: bool = False
    is_guess: bool = False
    is_stopgap: bool = False
    vouches_for: Collection[int] = ()


@dataclass(frozen=True)
class Scoring:
    """What a signal may consult to score its reading.

    Attributes:
        readings: Those of the selected signals.
        heads: The fitted heads in the detector's weights, by name.
        in_use: This signal's `depends_on`, as they are set now.
        parts: Those made before: none for a main signal, all others for a fallback.
        on_sources: The main part, if it compared the claims with this turn's sources.
    """

    analysis: "Analysis"
    readings: Mapping[str, Reading]
    heads: Mapping[str, object]
    in_use: Mapping[str, str]
    parts: Mapping[str, Part]
    on_sources: Part | None

    @property
    def is_later(self) -> bool:
        """Whether the assistant has answered before."""
        return any(turn.role == "assistant" for turn in self.analysis.evidence.turns)

    def head(self, name: str, kind: type[AnyHead]) -> AnyHead:
        """The head of this name, which is of this kind."""
        head = self.heads[name]
        assert isinstance(head, kind)
        return head

    def faded(self, value: float) -> float:
        """Later in a chat, a score that would not flag falls steeply.

        It is for a head that learnt from far more faults than real traffic has, whose faint scores
        would outrank a faint conflict with an earlier turn.
        """
        if not self.is_later or self.on_sources or value >= UNTRAINED_THRESHOLD:
            return value
        return value * (value / UNTRAINED_THRESHOLD) ** _FADING
