"""Everything that can back a claim, cut into statements and indexed."""

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from halu_guard.models.embedder import Embedder
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import Evidence, Origin
from halu_guard.text.persons import from_other_side
from halu_guard.text.quantities import Quantity, find_quantities, weekdays_spanned
from halu_guard.text.records import Statement, statements
from halu_guard.text.speech_acts import is_request
from halu_guard.text.tables import Table
from halu_guard.text.words import Word, find_words, ngrams, vocabulary

_REMEMBERED_PASSAGES = 10_000


@dataclass(frozen=True)
class Passage:
    """A statement with what is compared of it."""

    statement: Statement
    words: list[Word]
    vocabulary: set[str]
    quantities: list[Quantity]


@dataclass(frozen=True)
class Document:
    """A text of the exchange, and where it stands in it."""

    origin: Origin
    index: int
    text: str
    source_id: str | int | None = None
    is_users: bool = False


def documents(exchange: Exchange) -> list[Document] | None:
    """The texts that may back a claim; None when this turn has neither sources nor tool results."""
    if not exchange.has_sources:
        return None
    found = [Document("source", i, s.text, s.id) for i, s in enumerate(exchange.sources or ())]
    for index, message in enumerate(exchange.history or ()):
        # The assistant's earlier words are left out: an invention is not made true by repeating it.
        if message.role != "assistant":
            found.append(Document("history", index, message.content, None, message.role == "user"))
    return [*found, Document("prompt", 0, exchange.prompt or "", None, is_users=True)]


class Corpus:
    """The passages of several documents, in their order. No embedder gives no `vectors`."""

    def __init__(self, texts: Sequence[Document], embedder: Embedder | None) -> None:
        self.passages: list[Passage] = []
        self.owners: list[Document] = []
        # By the identity of a document, the places of its fields.
        self.fields: dict[int, list[int]] = {}
        vectors, fields = [], []
        for document in texts:
            passages, embedded = _prepare(document.text, document.is_users, embedder)
            places = enumerate(passages, len(self.passages))
            self.fields[id(document)] = [place for place, one in places if one.statement.key]
            self.passages += passages
            self.owners += [document] * len(passages)
            vectors += list(embedded)
            fields.append([passage.statement for passage in passages])
        self.table = Table(fields)
        self.vectors = np.array(vectors, dtype=np.float32)
        self.holding: dict[str, list[int]] = defaultdict(list)
        for place, passage in enumerate(self.passages):
            for stem in passage.vocabulary:
                self.holding[stem].append(place)
        self.ngrams = {g for p in self.passages for n in (2, 3, 4) for g in ngrams(p.words, n)}
        self.quantities = [quantity for p in self.passages for quantity in p.quantities]
        self.has_records = any(passage.statement.key for passage in self.passages)
        self.switches = [place for place, p in enumerate(self.passages) if p.statement.state]

    def rarity(self, stem: str) -> float:
        """Inverse document frequency over the passages."""
        return math.log(1 + (len(self.passages) + 1) / (len(self.holding.get(stem, ())) + 0.5))

    def evidence(self, place: int) -> Evidence:
        """A passage as the report shows it."""
        statement, document = self.passages[place].statement, self.owners[place]
        return Evidence(
            origin=document.origin,
            index=document.index,
            start=statement.start,
            end=statement.end,
            text=document.text[statement.start : statement.end],
            source_id=document.source_id,
        )


# Room for a long conversation's turns, so that a new turn embeds only what is new.
@cached(LRUCache(_REMEMBERED_PASSAGES, lambda known: len(known[0]) + 1), lock=threading.Lock())
def _prepare(
    text: str, is_users: bool, embedder: Embedder | None
) -> tuple[list[Passage], NDArray[np.float32]]:
    passages = []
    for statement in statements(text):
        if is_users:
            if is_request(statement.wording):
                continue
            statement = replace(statement, wording=from_other_side(statement.wording))
        if words := find_words(statement.wording):
            quantities = find_quantities(statement.wording)
            quantities += weekdays_spanned(statement.wording, quantities)
            passages.append(Passage(statement, words, vocabulary(words), quantities))
    wordings = [passage.statement.wording for passage in passages]
    return passages, embedder.embed(wordings) if embedder else np.zeros(0, np.float32)
