"""How a built-in signal describes itself. Each folder's `__init__.py` has one `SIGNAL`.

An entry is read before any model is wanted, so its functions import what they need themselves.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from halu_guard.schema.report import Basis
from halu_guard.signals.base import Reading
from halu_guard.signals.scoring import Part, Scoring

if TYPE_CHECKING:
    from halu_guard.models.bundle import Loadable, Models

Readings = Mapping[str, Reading]

# The settings that a comparison of turns, paper 1's equations and the proxy's features depend on.
TURN_SETTINGS = ("nli", "embedder", "spacy")
EQUATION_SETTINGS = ("spacy", "amr", "quantile", "propagation_weight", "entity_weight", "top_k")
PROXY_SETTINGS = ("proxy", "proxy_reads_sources", *EQUATION_SETTINGS)


class Readable(Protocol):
    """`read` takes the analysis and, if the entry `requires` any, their `Readings`."""

    @property
    def read(self) -> Callable[..., Reading | None]: ...


@dataclass(frozen=True)
class Situation:
    """What decides whether a signal is left out of a check."""

    language: str
    compares_sources: bool
    has_trained_judge: bool
    has_tool_results: bool
    # The writer's own log-probabilities will judge the claims, so no stand-in for them is needed.
    rests_on_logprobs: bool = False


@dataclass(frozen=True)
class BuiltIn:
    """A built-in signal.

    Attributes:
        name: What users call it.
        presets: Those that have it.
        create: Makes it for one check. It keeps nothing between checks.
        score: Turns its reading into its part of the trained verdict, or None if it has no say.
        role: Of the "main" signals, the first by `rank` that has a say judges every claim and
            sets the threshold. Each "extra" one can raise a claim's score. A "fallback" takes the
            main one's place where there is none, or only a stopgap.
        replies: The replies that a main or fallback signal judges, as a calibration names them.
        models: What `Detector.load` loads for it.
        requires: The signals whose readings it is handed. They are read even if not selected,
            but then have no part in the verdict or the report.
        depends_on: The settings that its features depend on. A fitted head records them.
        compares: The evidence that it compares claims with. "sources" includes tool results.
        is_english: Its head misjudges other languages. There it has a say only if it was asked
            for by name, or a calibration fits.
        is_left_out: Where it is not read although it is selected.
        is_idle: Where it has no say in the verdict, and is read only if it was asked for by name.
    """

    name: str
    presets: tuple[str, ...]
    create: Callable[["Models"], Readable]
    score: Callable[[Reading, Scoring], Part | None]
    role: Literal["main", "extra", "fallback"] = "extra"
    rank: int = 0
    replies: str = ""
    models: Callable[["Models"], Sequence["Loadable | None"]] = lambda _: ()
    requires: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    compares: Basis | None = None
    is_english: bool = False
    is_left_out: Callable[[Situation], bool] = lambda _: False
    is_idle: Callable[[Situation], bool] = lambda _: False
