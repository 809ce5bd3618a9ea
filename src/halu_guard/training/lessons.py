"""What the adapter for samples learns from: claims, each with the evidence chosen for it."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from halu_guard.annotate.analysis import analyse
from halu_guard.evidence.samples.corpus import Corpus
from halu_guard.evidence.samples.judging import with_evidence
from halu_guard.models.bundle import Models
from halu_guard.training.examples import Labelled, fold_of

FOLDS = 2


@dataclass(frozen=True)
class Lesson:
    """`allowed` says whether entailment, neutral and contradiction are right for the claim."""

    pair: tuple[str, str]
    allowed: tuple[bool, bool, bool]
    fold: int

    @property
    def is_clean(self) -> bool:
        """Whether the sources back the claim."""
        return self.allowed[0]


def lessons(rows: Iterable[Labelled], models: Models) -> Iterator[Lesson]:
    """One for each claim whose label is known."""
    for one in rows:
        analysis = analyse(one.row.exchange, models, one.claims)
        corpus = Corpus(analysis.evidence.backing, models.embedder)
        statements = [claim.statement for claim in analysis.claims]
        for said, vector, label, conflict in zip(
            statements, models.embedder.embed(statements), one.labels, one.conflicts, strict=True
        ):
            if label is not None:
                yield Lesson(
                    with_evidence(said, vector, corpus).pair(said, is_adapted=True),
                    (not label, label and not conflict, label and conflict is not False),
                    fold_of(one.row.group, FOLDS),
                )


def sample(every: Iterable[Lesson], *, is_clean: bool, most: int | None) -> list[Lesson]:
    """Distinct lessons of one label, in a fixed random order."""
    some = [lesson for lesson in dict.fromkeys(every) if lesson.is_clean == is_clean]
    return random.Random(0).sample(some, min(most or len(some), len(some)))
