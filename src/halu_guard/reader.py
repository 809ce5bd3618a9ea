"""From an exchange to what every signal says of it: all of a check but the verdict."""

import copy
from collections.abc import Sequence
from pathlib import PurePath

from halu_guard.errors import InputError
from halu_guard.exchange import Exchange
from halu_guard.graph.analysis import Analysis, analyse
from halu_guard.graph.dependency import DependencyTriples
from halu_guard.graph.triples import TripleExtractor
from halu_guard.graph.turns import TurnGraph
from halu_guard.models.adapter import Adapter, shipped_adapter
from halu_guard.models.amr import AmrModel
from halu_guard.models.cache import OutputCache
from halu_guard.models.embedder import Embedder
from halu_guard.models.loading import pick_device
from halu_guard.models.nli import NliModel
from halu_guard.models.pipeline import Pipeline
from halu_guard.models.proxy import ProxyModel
from halu_guard.settings import Language, Settings
from halu_guard.signals.arithmetic import Arithmetic
from halu_guard.signals.base import Reading, Signal, read_once
from halu_guard.signals.coherence import Coherence
from halu_guard.signals.consistency import Consistency
from halu_guard.signals.dialogue.signal import Dialogue
from halu_guard.signals.grounding.signal import Grounding
from halu_guard.signals.history.signal import History
from halu_guard.signals.relevance import Relevance
from halu_guard.signals.uncertainty import Uncertainty
from halu_guard.text.claims import Claim

_COMPARING = ("nli", "embedder", "spacy")
_UNCERTAINTY = (
    *("proxy", "proxy_reads_sources", "spacy", "amr"),
    *("quantile", "propagation_weight", "entity_weight", "top_k"),
)
_DEPENDS = {
    **dict.fromkeys(("history", "relevance"), _COMPARING),
    "grounding": ("judges", "embedder", "spacy", "language"),
    "consistency": (*_COMPARING, *_UNCERTAINTY),
    "uncertainty": _UNCERTAINTY,
    "dialogue": (*_COMPARING, *_UNCERTAINTY, "proxy_turns", "max_links"),
}


class Reader:
    """Owns the models that the settings name, and the built-in signals over them."""

    def __init__(self, settings: Settings, device: str | None = None) -> None:
        self.settings = settings
        self.language: Language = "en" if settings.language == "auto" else settings.language
        self.device = device = pick_device(device)
        self._cache = cache = OutputCache(settings.cache)
        self.pipeline = Pipeline(settings.spacy, self.language)
        self.nli = self._nli_model(settings.nli)
        self.embedder = Embedder(settings.embedder, device, cache, settings.precision)
        self.proxy = None
        if settings.proxy is not None:
            self.proxy = ProxyModel(
                settings.proxy, device, cache, settings.proxy_window, settings.precision
            )
        self.uncertainty = Uncertainty(self.proxy, settings)
        self.turns = TurnGraph(self.pipeline, self.embedder, finds_pasted=settings.pasted_sources)
        first = next(iter(settings.judges), settings.nli)
        screen = None if first == settings.nli else self._nli_model(first)
        self.coherence = Coherence(self.nli, self.turns, screen)
        judges = [self._nli_model(name, shipped_adapter(name)) for name in settings.judges]
        self.grounding = Grounding(judges, self.embedder, settings.appeal_below)
        self.consistency = Consistency(self.nli, self.embedder)
        self.history = History(self.nli, self.turns)
        self.relevance = Relevance(self.nli, self.turns)
        self.arithmetic = Arithmetic()
        others = (self.uncertainty, self.coherence, self.history, self.relevance, self.arithmetic)
        self.dialogue = Dialogue(self.turns, others, settings.dialogue, self.provenance["dialogue"])
        self._extractor: TripleExtractor = DependencyTriples()
        if settings.amr is not None:
            from halu_guard.graph.amr import AmrTriples

            self._extractor = AmrTriples(AmrModel(settings.amr, device))

    def _nli_model(self, name: str, adapter: Adapter | None = None) -> NliModel:
        return NliModel(name, self.device, self._cache, self.settings.precision, adapter)

    def with_judges(
        self, judges: Sequence[tuple[str, Adapter | None]], appeal_below: float | None = None
    ) -> "Reader":
        """The same models and caches, with other judges of claims against their sources."""
        other = copy.copy(self)
        models = [self._nli_model(*judge) for judge in judges]
        other.grounding = Grounding(
            models, self.embedder, appeal_below or self.settings.appeal_below
        )
        return other

    def analyse(self, exchange: Exchange, claims: Sequence[Claim]) -> Analysis:
        """Build the graph over the claims."""
        return analyse(exchange, claims, self.pipeline, self._extractor, self.settings.max_links)

    def read(self, analysis: Analysis, signals: Sequence[str | Signal]) -> dict[str, Reading]:
        """The readings of those signals that apply. A text names a built-in one."""
        readings = {}
        for wanted in signals:
            signal: Signal = getattr(self, wanted) if isinstance(wanted, str) else wanted
            reading = read_once(signal, analysis)
            if reading is None:
                continue
            if not isinstance(reading, Reading):
                raise InputError(f'The signal "{signal.name}" must return a Reading, or None.')
            if len(reading.findings) != len(analysis.claims):
                raise InputError(
                    f'The signal "{signal.name}" gave {len(reading.findings)} findings for '
                    f"{len(analysis.claims)} claims. Give one Finding per claim, in order."
                )
            readings[signal.name] = reading
        return readings

    @property
    def provenance(self) -> dict[str, dict[str, str]]:
        """For each signal with a head, the models and parameters that its features depend on."""
        values = {name: str(value) for name, value in self.settings}
        # A copy in a folder that bears the model's name is the same model.
        values |= {name: PurePath(values[name]).name for name in ("nli", "embedder", "proxy")}
        values |= {"spacy": self.pipeline.name, "amr": str(self.settings.amr is not None)}
        values["judges"] = ", ".join(
            PurePath(judge.name).name + (f" {judge.adapter.digest}" if judge.adapter else "")
            for judge in self.grounding.judges
        )
        values["language"] = self.language
        return {
            signal: {name: values[name] for name in names} for signal, names in _DEPENDS.items()
        }
