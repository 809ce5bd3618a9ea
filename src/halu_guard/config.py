"""What a detector has settled before its first check, and the pipeline goes by."""

from collections.abc import Sequence
from dataclasses import dataclass

from halu_guard.models.by_language import ModelsByLanguage
from halu_guard.review.reviewer import SecondOpinion
from halu_guard.schema.exchange import Source
from halu_guard.schema.limits import Limits
from halu_guard.schema.report import LeftOut, Notice, Report
from halu_guard.schema.settings import Settings
from halu_guard.signals.base import Signal
from halu_guard.signals.scoring import UNTRAINED_THRESHOLD
from halu_guard.verdict.weights import Weights

# Raise this when a preset's scores change meaning, so that stored reports can be told apart.
_REVISION = 2


@dataclass(frozen=True)
class Config:
    """A text in `signals` names a built-in one, and `asked_for` are those that the user named.

    Without `weights`, the published method judges.
    """

    preset: str
    settings: Settings
    limits: Limits
    signals: tuple[str | Signal, ...]
    asked_for: frozenset[str]
    weights: Weights | None
    threshold: float | None
    models: ModelsByLanguage
    facts: tuple[Source, ...] = ()
    reviewer: SecondOpinion | None = None

    @property
    def name(self) -> str:
        """What a report calls its detector."""
        return f"{self.preset}/{_REVISION}"

    @property
    def built_in(self) -> tuple[str, ...]:
        """The names of the built-in signals."""
        return tuple(signal for signal in self.signals if isinstance(signal, str))

    def unscored(
        self, identifier: object, error: Notice | None = None, skipped: Sequence[LeftOut] = ()
    ) -> Report:
        """The report on a reply that has no claims, or that `error` kept from being checked."""
        trained = self.weights.threshold if self.weights else UNTRAINED_THRESHOLD
        return Report(
            id=identifier if isinstance(identifier, str | int) else None,
            status="error" if error else "no_claims",
            error=error,
            threshold=trained if self.threshold is None else self.threshold,
            passed=error is None,
            left_out=list(skipped),
            detector=self.name,
        )
