"""Everything that can back a claim, cut into statements and indexed."""

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from halu_guard.evidence.items import Item
from halu_guard.models.embedder import Embedder
from halu_guard.schema.report import Evidence
from halu_guard.text.intent import expresses
from halu_guard.text.persons import from_other_side
from halu_guard.text.quantities import Quantity, find_quantities, weekdays_spanned
from halu_guard.text.records import Statement, statements
from halu_guard.text.words import Word, find_words, ngrams, vocabulary

_REMEMBERED_PASSAGES = 10_000


@dataclass(frozen=True)
class Passage:
    """A statement with what is compared of it."""

    statement: Statement
    words: list[Word]
    vocabulary: set[str]
    quantities: list[Quantity]


class Corpus:
    """The passages of several items, in their order."""

    def __init__(self, items: Sequence[Item], embedder: Embedder) -> None:
        self.passages: list[Passage] = []
        self.owners: list[Item] = []
        # By the identity of an item, the places of its fields.
        self.fields: dict[int, list[int]] = {}
        vectors = []
        for item in items:
            passages, embedded = _prepare(item.text, item.standing == "user", embedder)
            places = enumerate(passages, len(self.passages))
            self.fields[id(item)] = [place for place, one in places if one.statement.key]
            self.passages += passages
            self.owners += [item] * len(passages)
            vectors += list(embedded)
        self.vectors = np.array(vectors, dtype=np.float32)
        self.holding: dict[str, list[int]] = defaultdict(list)
        for place, passage in enumerate(self.passages):
            for stem in passage.vocabulary:
                self.holding[stem].append(place)
        self.ngrams = {g for p in self.passages for n in (2, 3, 4) for g in ngrams(p.words, n)}
        self.quantities = [quantity for p in self.passages for quantity in p.quantities]

    def rarity(self, stem: str) -> float:
        """Inverse document frequency over the passages."""
        return math.log(1 + (len(self.passages) + 1) / (len(self.holding.get(stem, ())) + 0.5))

    def evidence(self, place: int) -> Evidence:
        """A passage as the report shows it."""
        statement = self.passages[place].statement
        return self.owners[place].evidence(statement.start, statement.end)


# Room for a long conversation's turns, so that a new turn embeds only what is new.
@cached(LRUCache(_REMEMBERED_PASSAGES, lambda known: len(known[0]) + 1), lock=threading.Lock())
def _prepare(
    text: str, is_users: bool, embedder: Embedder
) -> tuple[list[Passage], NDArray[np.float32]]:
    passages = []
    for statement in statements(text):
        if is_users:
            if expresses(statement.wording, "request"):
                continue
            statement = replace(statement, wording=from_other_side(statement.wording))
        if words := find_words(statement.wording):
            quantities = find_quantities(statement.wording)
            quantities += weekdays_spanned(statement.wording, quantities)
            passages.append(Passage(statement, words, vocabulary(statement.wording), quantities))
    wordings = [passage.statement.wording for passage in passages]
    return passages, embedder.embed(wordings)
