"""From an exchange to what every signal says of it: all of a check but the verdict."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import PurePath

from halu_guard.annotate.analysis import Analysis, analyse
from halu_guard.annotate.claims import Claim
from halu_guard.annotate.graph.dependency import DependencyTriples
from halu_guard.annotate.graph.triples import TripleExtractor
from halu_guard.annotate.turns import TurnGraph
from halu_guard.models.adapter import Adapter, shipped_adapter
from halu_guard.models.amr import AmrModel
from halu_guard.models.cache import OutputCache
from halu_guard.models.devices import pick_device
from halu_guard.models.embedder import Embedder
from halu_guard.models.lanes import has_room, side_by_side
from halu_guard.models.nli import NliModel
from halu_guard.models.pipeline import Pipeline
from halu_guard.models.proxy import ProxyModel
from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.settings import Language, Settings
from halu_guard.signals.arithmetic import Arithmetic
from halu_guard.signals.base import Reading, Signal, read_once
from halu_guard.signals.coherence import Coherence
from halu_guard.signals.consistency import Consistency
from halu_guard.signals.dialogue.signal import Dialogue
from halu_guard.signals.grounding.signal import Grounding
from halu_guard.signals.history.signal import History
from halu_guard.signals.relevance import Relevance
from halu_guard.signals.uncertainty import Uncertainty

_COMPARING = ("nli", "embedder", "spacy")
_UNCERTAINTY = (
    *("proxy", "proxy_reads_sources", "spacy", "amr"),
    *("quantile", "propagation_weight", "entity_weight", "top_k"),
)
_DEPENDS = {
    **dict.fromkeys(("history", "relevance"), _COMPARING),
    "grounding": ("judges", "embedder", "spacy", "language"),
    "consistency": ("sample_judges", "embedder", *_UNCERTAINTY),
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
        self.nli = self.nli_model(settings.nli)
        self.embedder = Embedder(settings.embedder, device, cache, settings.precision)
        self.proxy = None
        if settings.proxy is not None:
            self.proxy = ProxyModel(
                settings.proxy, device, cache, settings.proxy_window, settings.precision
            )
        self.uncertainty = Uncertainty(self.proxy, settings)
        self.turns = TurnGraph(self.pipeline, self.embedder, finds_pasted=settings.pasted_sources)
        first = next(iter(settings.judges), settings.nli)
        screen = None if first == settings.nli else self.nli_model(first)
        self.coherence = Coherence(self.nli, self.turns, screen)
        self._appoint(settings.judges, settings.sample_judges, shipped_adapter)
        self.history = History(self.nli, self.turns)
        self.relevance = Relevance(self.nli, self.turns)
        self.arithmetic = Arithmetic()
        others = (self.uncertainty, self.coherence, self.history, self.relevance, self.arithmetic)
        self.dialogue = Dialogue(self.turns, others, settings.dialogue, self.provenance["dialogue"])
        self._extractor: TripleExtractor = DependencyTriples()
        if settings.amr is not None:
            from halu_guard.annotate.graph.amr import AmrTriples

            self._extractor = AmrTriples(AmrModel(settings.amr, device))

    def nli_model(self, name: str, adapter: Adapter | None = None) -> NliModel:
        """A model that shares this reader's device, precision and cache."""
        return NliModel(name, self.device, self._cache, self.settings.precision, adapter)

    def _appoint(
        self,
        judges: Sequence[str],
        sample_judges: Sequence[str],
        adapter_of: Callable[[str], Adapter | None],
    ) -> None:
        models = [self.nli_model(name, adapter_of(name)) for name in judges]
        self.grounding = Grounding(models, self.embedder, self.settings.appeal_below)
        # A second model helps with samples by seeing them otherwise, so it has no adapter.
        first, *others = sample_judges
        models = [self.nli_model(first, adapter_of(first)), *map(self.nli_model, others)]
        self.consistency = Consistency(models, self.embedder)

    def with_adapters(self, adapters: Mapping[str, Adapter]) -> "Reader":
        """The same models and caches, with other adapters by the names of their models."""
        other = copy.copy(self)
        other._appoint(self.settings.judges, self.settings.sample_judges, adapters.get)
        return other

    def plain(self) -> "Reader":
        """The same with `nli` as the only judge, unadapted, as a user's own model would be."""
        other = copy.copy(self)
        other._appoint([self.settings.nli], [self.settings.nli], lambda _: None)
        return other

    def analyse(self, exchange: Exchange, claims: Sequence[Claim]) -> Analysis:
        """Build the graph over the claims."""
        return analyse(exchange, claims, self.pipeline, self._extractor, self.settings.max_links)

    def read(self, analysis: Analysis, signals: Sequence[str | Signal]) -> dict[str, Reading]:
        """The readings of those signals that apply. A text names a built-in one."""
        names = [name for name in signals if isinstance(name, str)]
        self._read_ahead(analysis, names)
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

    def _read_ahead(self, analysis: Analysis, names: Sequence[str]) -> None:
        """Comparing with sources or samples is half of the work, so the rest runs beside it."""
        exchange = analysis.exchange
        main = self.grounding if exchange.has_sources else self.consistency
        applies = main.name in names and (exchange.has_sources or exchange.samples)
        if not (applies and "uncertainty" in names and has_room()):
            return
        self.load(names)  # Loading changes torch's defaults for a moment, in every thread.
        others = [getattr(self, name) for name in names if name != main.name]
        side_by_side(
            lambda: read_once(main, analysis),
            lambda: [read_once(signal, analysis) for signal in others],
        )

    def load(self, signals: Collection[str]) -> None:
        """Download and load these signals' models, largest first to keep peak memory low."""
        names = set(signals)
        if names - {"uncertainty", "arithmetic", "grounding", "consistency"}:
            self.nli.load()
        if names & {"uncertainty", "dialogue"} and self.proxy:
            self.proxy.load()
        for judge in self.grounding.judges if "grounding" in names else ():
            judge.load()
        for judge in self.consistency.judges if "consistency" in names else ():
            judge.load()
        if names & {"coherence", "dialogue"} and self.coherence.screen:
            self.coherence.screen.load()
        if names - {"uncertainty", "arithmetic"}:
            self.embedder.load()
        if "dialogue" in names and self.language == "en":
            self.dialogue.load()

    @property
    def provenance(self) -> dict[str, dict[str, str]]:
        """For each signal with a head, the models and parameters that its features depend on."""
        values = {name: str(value) for name, value in self.settings}
        # A copy in a folder that bears the model's name is the same model.
        values |= {name: PurePath(values[name]).name for name in ("nli", "embedder", "proxy")}
        values |= {"spacy": self.pipeline.name, "amr": str(self.settings.amr is not None)}
        for name, signal in (("judges", self.grounding), ("sample_judges", self.consistency)):
            values[name] = ", ".join(
                PurePath(judge.name).name + (f" {judge.adapter.digest}" if judge.adapter else "")
                for judge in signal.judges
            )
        values["language"] = self.language
        return {
            signal: {name: values[name] for name in names} for signal, names in _DEPENDS.items()
        }
