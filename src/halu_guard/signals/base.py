"""The interface between signals and the verdict."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from halu_guard.schema.report import Attention, Evidence, Kind, Notice, Span

if TYPE_CHECKING:
    from halu_guard.annotate.analysis import Analysis


@dataclass(frozen=True)
class Finding:
    """What one signal found about one claim.

    `value` is shown in the report. The trained heads read `features` and `state` of the built-in
    signals. Any other signal acts on the verdict by giving a `probability` that the claim is
    hallucinated, and its `kind`. `spans` are offsets in the reply.
    """

    value: float | None = None
    probability: float | None = None
    kind: Kind | None = None
    evidence: list[Evidence] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    features: dict[str, float] = field(default_factory=dict)
    state: NDArray[np.float32] | None = None


@dataclass(frozen=True)
class Reading:
    """One finding per claim, and a `value` for the whole reply."""

    findings: list[Finding]
    value: float | None = None
    warnings: list[Notice] = field(default_factory=list)


@dataclass(frozen=True)
class AttendingReading(Reading):
    """A reading that also tells the report how much it looked at each turn."""

    attention: list[Attention] = field(default_factory=list)


@runtime_checkable
class Signal(Protocol):
    """Keeps no state of a call, since one detector serves many threads."""

    name: str

    def read(self, analysis: "Analysis") -> Reading | None:
        """Read the exchange, or return None when this signal does not apply to it."""
