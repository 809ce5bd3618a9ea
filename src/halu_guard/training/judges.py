"""Train the judges' adapters: one without each fold, for the heads to learn by, and their mean."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import torch

from halu_guard.models.adapter import Adapter, read_adapter
from halu_guard.models.bundle import Models
from halu_guard.models.nli import Classifier
from halu_guard.models.precision import pick_dtype
from halu_guard.schema.files import write_whole
from halu_guard.schema.settings import BASE_NLI, PRESETS, SMALL_NLI
from halu_guard.training.adapting import fit_adapter, mean_adapter, new_adapter
from halu_guard.training.examples import label_claims
from halu_guard.training.lessons import FOLDS, Lesson, lessons, sample
from halu_guard.training.recipe import TrainingSet

Progress = Callable[[list[Any], str], Iterable[Any]]

# The rank and the learning rate of each judge's adapters.
_SCHEDULES = {SMALL_NLI: (16, 1.5e-3), BASE_NLI: (8, 1e-3)}
# The most lessons of each label that a set gives, so that a judge trains in an hour on one core.
_MOST_FOR_FIRST = {"ragtruth-extra": 2300, "corruptions-extra": 1200, "ci_tod": 300}
_MOST_FOR_SECOND = {
    **{"ragtruth": 1900, "ragtruth-extra": 1100, "corruptions": 350},
    **{"summedits": 370, "begin": 200, "wice": 130, "ci_tod": 150},
}
# No head learns from this set's groups, so each of the second judge's adapters starts from it.
_COMMON = "ragtruth-extra"


def adapted_models(
    sets: Sequence[TrainingSet], models: Models, folder: Path, progress: Progress
) -> tuple[Models, list[Models]]:
    """The models with the means of the folds' adapters, and those that never saw each fold.

    Adapters are kept in `folder`, and those that are there already are not trained again.
    """
    school = _School(sets, models, folder, progress)
    by_fold = {SMALL_NLI: [school.first(fold) for fold in range(FOLDS)]}
    by_fold[BASE_NLI] = [school.second(fold) for fold in range(FOLDS)]
    means = {
        name: Adapter(name, mean_adapter([adapter.tensors for adapter in adapters]))
        for name, adapters in by_fold.items()
    }
    for name, mean in means.items():
        write_whole(folder / f"{PurePath(name).name}.safetensors", mean.to_bytes())

    folds = ({name: each[fold] for name, each in by_fold.items()} for fold in range(FOLDS))
    return models.with_adapters(means), [models.with_adapters(adapters) for adapters in folds]


class _School:
    def __init__(
        self, sets: Sequence[TrainingSet], models: Models, folder: Path, progress: Progress
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._sets = {source.name: source for source in sets}
        self._models, self._folder, self._progress = models, folder, progress
        self._lessons = cache(self._read)

    def first(self, fold: int) -> Adapter:
        """The small judge's adapter that never saw this fold's groups."""

        def chosen() -> list[Lesson]:
            return [
                lesson
                for name in self._sets
                for label in (True, False)
                for lesson in sample(
                    self._lessons(name), is_clean=label, most=_MOST_FOR_FIRST.get(name)
                )
                if lesson.fold != fold
            ]

        return self._kept(f"first-without-fold-{fold}", SMALL_NLI, chosen)

    def second(self, fold: int) -> Adapter:
        """The same for the larger judge, which learns only from claims that could reach it."""

        def chosen() -> list[Lesson]:
            names = (name for name in _MOST_FOR_SECOND if name != _COMMON)
            return [lesson for name in names for lesson in self._hard(name) if lesson.fold != fold]

        common = self._kept("second-common", BASE_NLI, partial(self._hard, _COMMON))
        return self._kept(f"second-without-fold-{fold}", BASE_NLI, chosen, common)

    def _read(self, name: str) -> list[Lesson]:
        claims = label_claims(self._sets[name]) if name in self._sets else []
        rows = [one for one in claims if one.signal == "grounding"]
        return list(lessons(self._progress(rows, name), self._models))

    def _hard(self, name: str) -> list[Lesson]:
        """Faulty claims, and clean ones that the first judge doubts."""
        judges = [self._models.nli_model(SMALL_NLI, self.first(fold)) for fold in range(FOLDS)]
        every, most = self._lessons(name), _MOST_FOR_SECOND[name]
        doubted = (
            lesson
            for lesson in sample(every, is_clean=True, most=None)
            if judges[lesson.fold].judge([lesson.pair])[0].entailment
            < PRESETS["accurate"]["appeal_below"]
        )
        return [*sample(every, is_clean=False, most=most), *islice(doubted, most)]

    def _kept(
        self,
        name: str,
        model: str,
        chosen: Callable[[], list[Lesson]],
        start: Adapter | None = None,
    ) -> Adapter:
        path = self._folder / f"{name}.safetensors"
        if not path.is_file():
            write_whole(path, self._fit(model, chosen(), start).to_bytes())
        return read_adapter(path)

    def _fit(self, model: str, own: Sequence[Lesson], start: Adapter | None) -> Adapter:
        device, (rank, rate) = self._models.device, _SCHEDULES[model]
        classifier = Classifier(model, device, pick_dtype("auto", device), learns=True)
        assert classifier.deberta is not None
        pairs = [lesson.pair if model == SMALL_NLI else lesson.wide_pair for lesson in own]
        allowed = torch.zeros(len(own), 3, dtype=torch.bool)
        allowed[:, classifier.order] = torch.tensor([lesson.allowed for lesson in own])
        tensors = fit_adapter(
            classifier.deberta,
            start.tensors if start else new_adapter(classifier.deberta, rank),
            classifier.encode(pairs)["input_ids"],
            allowed.to(device),
            rate=rate,
            progress=lambda steps: self._progress(steps, "Adapter"),
        )
        return Adapter(model, tensors)
