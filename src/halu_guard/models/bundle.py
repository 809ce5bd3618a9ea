"""The models that one choice of settings names. Each loads when it is first used."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, Protocol, TypeVar

from halu_guard.models.adapter import Adapter, Job, shipped_adapter
from halu_guard.models.amr import AmrModel
from halu_guard.models.cache import OutputCache
from halu_guard.models.devices import pick_device
from halu_guard.models.embedder import Embedder
from halu_guard.models.judge import Judge
from halu_guard.models.nli import NliModel
from halu_guard.models.pipeline import Pipeline
from halu_guard.models.proxy import ProxyModel
from halu_guard.schema.settings import Language, Settings

Own = TypeVar("Own")


class Loadable(Protocol):
    """A model that can be downloaded and loaded before its first use."""

    def load(self) -> object: ...


class Models:
    """They share a device, a precision and a cache of outputs."""

    def __init__(self, settings: Settings, device: str | None = None) -> None:
        self.settings = settings
        self.language: Language = "en" if settings.language == "auto" else settings.language
        self.device = device = pick_device(device)
        self._cache = cache = OutputCache(settings.cache)
        self._own: dict[str, Any] = {}
        self.spacy = Pipeline(settings.spacy, self.language)
        self.nli = self.nli_model(settings.nli)
        self.embedder = Embedder(settings.embedder, device, cache, settings.precision)
        self.proxy = None
        if settings.proxy is not None:
            self.proxy = ProxyModel(
                settings.proxy, device, cache, settings.proxy_window, settings.precision
            )
        self.amr = None if settings.amr is None else AmrModel(settings.amr, device)
        self._set_judges(settings.judges, settings.sample_judges, shipped_adapter)

    def nli_model(self, name: str, adapter: Adapter | None = None) -> NliModel:
        """A further model on the same device, with the same precision and cache."""
        return NliModel(name, self.device, self._cache, self.settings.precision, adapter)

    def own(self, key: str, create: Callable[[], Own]) -> Own:
        """A model or cache that one user of these alone needs. It is made once, and kept."""
        if key not in self._own:
            self._own.setdefault(key, create())
        model: Own = self._own[key]
        return model

    @property
    def has_trained_judge(self) -> bool:
        """Whether the trained judge reads every sentence of a reply that has sources."""
        return bool(self.judges and self.judges[0].adapter)

    def with_adapters(self, adapters: Mapping[Job, Adapter]) -> "Models":
        """The same models and caches, with these adapters in place of the shipped ones."""

        def adapter_of(job: Job, name: str) -> Adapter | None:
            own = adapters.get(job)
            return (
                own
                if own and PurePath(own.model).name == PurePath(name).name
                else shipped_adapter(job, name)
            )

        other = copy.copy(self)
        other._set_judges(self.settings.judges, self.settings.sample_judges, adapter_of)
        return other

    def plain(self) -> "Models":
        """The same with `nli` as the only judge, unadapted, as a user's own model would be."""
        other = copy.copy(self)
        other._set_judges([self.settings.nli], [self.settings.nli], lambda *_: None)
        return other

    def with_judge(self) -> "Models":
        """The same with `nli` as the judge, for a preset that has none."""
        other = copy.copy(self)
        other.judges = [self._nli_as_judge]
        return other

    def load(self, wanted: Collection[Loadable | None]) -> None:
        """Download and load these now, the largest first to keep peak memory low."""
        large = [self.nli, self.proxy, *self.judges, *self.sample_judges]
        for model in dict.fromkeys([*(one for one in large if one in wanted), *wanted]):
            if model is not None:
                model.load()

    def describe(self, names: Iterable[str]) -> dict[str, str]:
        """These settings as a head records them, to tell later if it still fits."""
        values = {name: str(value) for name, value in self.settings}
        # A copy in a folder that bears the model's name is the same model.
        values |= {name: PurePath(values[name]).name for name in ("nli", "embedder", "proxy")}
        values |= {"spacy": self.spacy.name, "amr": str(self.amr is not None)}
        both: dict[str, Sequence[Judge | NliModel]] = {
            "judges": self.judges,
            "sample_judges": self.sample_judges,
        }
        for name, judges in both.items():
            values[name] = ", ".join(
                PurePath(judge.name).name + (f" {judge.adapter.digest}" if judge.adapter else "")
                for judge in judges
            )
        values["language"] = self.language
        return {name: values[name] for name in names}

    def _set_judges(
        self,
        judges: Sequence[str],
        sample_judges: Sequence[str],
        adapter_of: Callable[[Job, str], Adapter | None],
    ) -> None:
        self.judges = [
            Judge(self.nli_model(name), self._cache, adapter_of("judge", name)) for name in judges
        ]
        # These share the weights of `nli`, so `fast` has them too.
        self._nli_as_judge = Judge(self.nli, self._cache, adapter_of("judge", self.settings.nli))
        on_turns = adapter_of("turns", self.settings.nli)
        self.history_judge = Judge(self.nli, self._cache, on_turns) if on_turns else None
        on_calls = adapter_of("turns", judges[0]) if judges else None
        self.deed_judge = (
            Judge(self.nli_model(judges[0]), self._cache, on_calls) if on_calls else None
        )
        # A second model helps with samples by seeing them otherwise, so it has no adapter.
        first, *others = sample_judges
        adapted = self.nli_model(first, adapter_of("samples", first))
        self.sample_judges = [adapted, *map(self.nli_model, others)]
