"""Train the judge's adapter: one without each fold, for the heads to learn by, and their mean."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import torch

from halu_guard.graph.short_answers import completed
from halu_guard.lab.adapting import fit_adapter, mean_adapter
from halu_guard.lab.examples import Labelled, fold_of, label_claims
from halu_guard.lab.recipe import TrainingSet
from halu_guard.models.adapter import Adapter, read_adapter
from halu_guard.models.nli import Classifier
from halu_guard.models.precision import pick_dtype
from halu_guard.reader import Reader
from halu_guard.settings import SMALL_NLI
from halu_guard.signals.grounding.corpus import Corpus, documents
from halu_guard.signals.grounding.judging import judge
from halu_guard.verdict.weights import write_whole

Progress = Callable[[list[Any], str], Iterable[Any]]

FOLDS = 2
# Two cores get through about 20,000 pairs in twenty minutes.
_MOST_PER_LABEL = {"ragtruth-extra": 2300, "corruptions-extra": 1200, "ci_tod": 300}


@dataclass(frozen=True)
class Lesson:
    """`allowed` says whether entailment, neutral and contradiction are right for the pair."""

    pair: tuple[str, str]
    allowed: tuple[bool, bool, bool]
    fold: int


def lessons(rows: Iterable[Labelled], reader: Reader) -> Iterator[Lesson]:
    """One for each claim whose label is known, with the evidence that a check would choose."""
    for one in rows:
        corpus = Corpus(documents(one.row.exchange) or [], reader.embedder)
        statements = [claim.statement for claim in completed(one.claims, reader.pipeline)]
        found = judge(statements, reader.embedder.embed(statements), corpus, [])
        for said, evidence, label, conflict in zip(
            statements, found, one.labels, one.conflicts, strict=True
        ):
            if label is not None:
                allowed = (not label, label and not conflict, label and conflict is not False)
                yield Lesson(
                    evidence.pair(said, is_adapted=True), allowed, fold_of(one.row.group, FOLDS)
                )


def thinned(name: str, every: Iterable[Lesson]) -> list[Lesson]:
    """A set's distinct lessons; of the largest sets, only a sample of each label."""
    distinct, chosen = list(dict.fromkeys(every)), []
    for is_true in (True, False):
        some = [lesson for lesson in distinct if lesson.allowed[0] == is_true]
        chosen += random.Random(0).sample(
            some, min(_MOST_PER_LABEL.get(name, len(some)), len(some))
        )
    return chosen


def fit_without(fold: int, every: Sequence[Lesson], device: str, progress: Progress) -> Adapter:
    """The adapter that never saw this fold's groups."""
    classifier = Classifier(SMALL_NLI, device, pick_dtype("auto", device), learns=True)
    assert classifier.deberta is not None
    own = [lesson for lesson in every if lesson.fold != fold]
    texts = classifier.encode([lesson.pair for lesson in own])["input_ids"]
    allowed = torch.zeros(len(own), 3, dtype=torch.bool)
    allowed[:, classifier.order] = torch.tensor([lesson.allowed for lesson in own])
    tensors = fit_adapter(
        classifier.deberta, texts, allowed.to(device), lambda steps: progress(steps, "Adapter")
    )
    return Adapter(SMALL_NLI, tensors)


def adapted_readers(
    sets: Sequence[TrainingSet], reader: Reader, folder: Path, progress: Progress
) -> tuple[Reader, list[Reader]]:
    """A reader whose adapter is the mean of the folds', and one that never saw each fold.

    Adapters are kept in `folder`, and those that are there already are not trained again.
    """
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"without-fold-{fold}.safetensors" for fold in range(FOLDS)]
    every: list[Lesson] = []
    for source in sets if not all(path.is_file() for path in paths) else ():
        rows = [one for one in label_claims(source) if one.signal == "grounding"]
        every += thinned(source.name, lessons(progress(rows, source.name), reader))
    for fold, path in enumerate(paths):
        if not path.is_file():
            write_whole(path, fit_without(fold, every, reader.device, progress).to_bytes())
    by_fold = [read_adapter(path) for path in paths]
    mean = Adapter(SMALL_NLI, mean_adapter([adapter.tensors for adapter in by_fold]))
    write_whole(folder / f"{PurePath(SMALL_NLI).name}.safetensors", mean.to_bytes())
    whole, *readers = (
        reader.with_judges(
            [(name, one if name == SMALL_NLI else None) for name in reader.settings.judges]
        )
        for one in (mean, *by_fold)
    )
    return whole, readers
