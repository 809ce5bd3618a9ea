"""Put each claim with its evidence before a judge, and those in doubt before a larger one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from halu_guard.evidence.corpus import Corpus
from halu_guard.evidence.retrieval import ROOM, WIDE_ROOM, Selection, select
from halu_guard.evidence.values import respelled
from halu_guard.models.nli import Inference, NliModel
from halu_guard.text.words import find_words


@dataclass(frozen=True)
class Judged:
    """`inference` is the first judge's, if there is one, and `appeal` the second's, if asked."""

    corpus: Corpus
    selection: Selection
    inference: Inference | None = None
    appeal: Inference | None = None

    def pair(self, statement: str, *, is_adapted: bool) -> tuple[str, str]:
        """Premise and hypothesis. Without an adapter, NLI models take "unknown" for "no"."""
        read = [self.corpus.passages[place].statement for place in self.selection.read]
        texts = [said.wording for said in read if is_adapted or said.state != "null"]
        premise = " ".join(f"{text}." if text[-1].isalnum() else text for text in texts)
        if is_adapted:
            statement = respelled(statement, self.corpus, self.selection.best)
        return premise, statement


def with_evidence(
    statement: str, vector: NDArray[np.float32] | None, corpus: Corpus, room: int = ROOM
) -> Judged:
    """A claim that no judge has read yet. `vector` is its embedding."""
    return Judged(corpus, select(corpus, find_words(statement), vector, room))


def judge(
    statements: Sequence[str],
    vectors: Sequence[NDArray[np.float32] | None],
    corpus: Corpus,
    judges: Sequence[NliModel],
    is_doubted: Callable[[int, Judged], bool] = lambda _place, _judged: True,
) -> list[Judged]:
    """`vectors` are the statements' embeddings. A second judge reads those that `is_doubted`."""
    judged = [with_evidence(*claim, corpus) for claim in zip(statements, vectors, strict=True)]

    def ask(model: NliModel, found: Mapping[int, Judged]) -> dict[int, Inference]:
        pairs = [
            one.pair(statements[i], is_adapted=bool(model.adapter)) for i, one in found.items()
        ]
        return dict(zip(found, model.judge(pairs), strict=True))

    first = ask(judges[0], dict(enumerate(judged))) if judges else {}
    judged = [replace(one, inference=first.get(place)) for place, one in enumerate(judged)]
    if len(judges) < 2:
        return judged
    doubted = [place for place, one in enumerate(judged) if is_doubted(place, one)]
    second = ask(
        judges[1], {i: with_evidence(statements[i], vectors[i], corpus, WIDE_ROOM) for i in doubted}
    )
    return [replace(one, appeal=second.get(place)) for place, one in enumerate(judged)]
