"""A claim with the sentences of a sample that bear on it, as an NLI model reads them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halu_guard.evidence.samples.corpus import Corpus
from halu_guard.evidence.samples.retrieval import Selection, select
from halu_guard.evidence.samples.values import respelled
from halu_guard.text.words import find_words


@dataclass(frozen=True)
class Chosen:
    """The passages of `corpus` for one claim."""

    corpus: Corpus
    selection: Selection

    def pair(self, statement: str, *, is_adapted: bool) -> tuple[str, str]:
        """Premise and hypothesis. Without an adapter, NLI models take "unknown" for "no"."""
        read = [self.corpus.passages[place].statement for place in self.selection.read]
        texts = [said.wording for said in read if is_adapted or said.state != "null"]
        premise = " ".join(f"{text}." if text[-1].isalnum() else text for text in texts)
        if is_adapted:
            statement = respelled(statement, self.corpus, self.selection.best)
        return premise, statement


def with_evidence(statement: str, vector: NDArray[np.float32], corpus: Corpus) -> Chosen:
    """`vector` is the statement's embedding."""
    return Chosen(corpus, select(corpus, find_words(statement), vector))
