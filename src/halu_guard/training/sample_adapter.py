"""Train the adapter for samples: one without each fold, for its head, and their mean."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch

from halu_guard.models.adapter import Adapter, read_adapter
from halu_guard.models.bundle import Models
from halu_guard.models.nli import Classifier
from halu_guard.models.precision import pick_dtype
from halu_guard.schema.files import write_whole
from halu_guard.schema.settings import SMALL_NLI
from halu_guard.training.adapting import fit_adapter, mean_adapter, new_adapter
from halu_guard.training.examples import label_claims
from halu_guard.training.judge.course import Progress
from halu_guard.training.lessons import FOLDS, Lesson, lessons, sample
from halu_guard.training.recipe import TrainingSet

_RANK = 16
_RATE = 1.5e-3
# The most lessons of each label that a set gives, so that it trains in an hour on one core.
_MOST = {"ragtruth-extra": 2300, "corruptions-extra": 1200, "ci_tod": 300}


def train_sample_adapters(
    sets: Sequence[TrainingSet], models: Models, folder: Path, progress: Progress
) -> tuple[Adapter, list[Adapter]]:
    """The mean, and those that never saw each fold. What `folder` holds is not trained again."""

    @cache
    def chosen() -> list[Lesson]:
        found = []
        for source in sets:
            rows = [one for one in label_claims(source) if one.signal == "grounding"]
            every = list(lessons(progress(rows, source.name), models))
            for label in (True, False):
                found += sample(every, is_clean=label, most=_MOST.get(source.name))
        return found

    paths = [folder / f"samples-without-fold-{fold}.safetensors" for fold in range(FOLDS)]
    for fold, path in enumerate(paths):
        if not path.is_file():
            own = [lesson for lesson in chosen() if lesson.fold != fold]
            write_whole(path, _fit(own, models.device, progress).to_bytes())
    by_fold = list(map(read_adapter, paths))
    mean = Adapter(SMALL_NLI, mean_adapter([adapter.tensors for adapter in by_fold]))
    write_whole(folder / "samples.safetensors", mean.to_bytes())
    return mean, by_fold


def _fit(own: Sequence[Lesson], device: str, progress: Progress) -> Adapter:
    classifier = Classifier(SMALL_NLI, device, pick_dtype("auto", device), learns=True)
    assert classifier.deberta is not None
    allowed = torch.zeros(len(own), 3, dtype=torch.bool)
    allowed[:, classifier.order] = torch.tensor([lesson.allowed for lesson in own])
    tensors = fit_adapter(
        classifier.deberta,
        new_adapter(classifier.deberta, _RANK),
        classifier.encode([lesson.pair for lesson in own])["input_ids"],
        allowed.to(device),
        rate=_RATE,
        progress=lambda steps: progress(steps, "Adapter"),
    )
    return Adapter(SMALL_NLI, tensors)
