"""The nodes of the dialogue's graph. Each turn is split, parsed and embedded once."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from spacy.tokens import Doc

from halu_guard.annotate.claims import Claim, find_claims
from halu_guard.annotate.graph import mentions
from halu_guard.annotate.short_answers import completed
from halu_guard.evidence.items import Item, Turn
from halu_guard.models.bundle import Models
from halu_guard.models.embedder import Embedder
from halu_guard.models.pipeline import Pipeline
from halu_guard.schema.messages import Role
from halu_guard.text.markdown import outside_reasoning, without_reasoning
from halu_guard.text.persons import from_other_side, persons
from halu_guard.text.quantities import Quantity, find_quantities, weekdays_spanned
from halu_guard.text.records import statements
from halu_guard.text.words import find_words, rejoined, spaced, stems

_REMEMBERED_CHARACTERS = 1_000_000
_OVERHEAD_CHARACTERS = 100
# No embedder reads this far, but its tokenizer would go on to the end.
_EMBEDDED = 50_000


@dataclass(frozen=True)
class Said:
    """A statement at `start` to `end` of its turn. `wording` is in the assistant's voice."""

    start: int
    end: int
    wording: str
    stems: frozenset[str]
    quantities: list[Quantity]
    negated: bool
    persons: frozenset[str]
    names: frozenset[str] = frozenset()
    nouns: frozenset[str] = frozenset()
    subject: frozenset[str] = frozenset()
    is_past: bool = False
    is_imperative: bool = False


@dataclass(frozen=True, eq=False)
class Content:
    """What a turn holds, wherever it stands. Each part is worked out when it is first wanted.

    An assistant's turn answers `question`, and its statements are the claims that are `given`.
    """

    spacy: Pipeline
    embedder: Embedder
    role: Role
    text: str
    question: str | None
    given: Sequence[Claim] | None

    @cached_property
    def vector(self) -> NDArray[np.float32]:
        """The embedding of its beginning."""
        vector: NDArray[np.float32] = self.embedder.embed([spaced(self._heard[:_EMBEDDED])])[0]
        return vector

    @cached_property
    def vectors(self) -> NDArray[np.float32]:
        """A row for each of `said`."""
        wordings = [wording for _, _, wording in self._parts]
        return self.embedder.embed(wordings).reshape(-1, len(self.vector))

    @cached_property
    def stems(self) -> frozenset[str]:
        """Those of its content words and numbers."""
        return stems(self._heard)

    @property
    def said(self) -> list[Said]:
        """Its statements."""
        return self._parsed[0]

    @property
    def entities(self) -> frozenset[str]:
        """What it speaks of."""
        return self._parsed[1]

    @property
    def _heard(self) -> str:
        return without_reasoning(self.text) if self.role == "assistant" else self.text

    @cached_property
    def _parts(self) -> list[tuple[int, int, str]]:
        if self.role != "assistant":
            voiced = str if self.role == "tool" else from_other_side
            return [(s.start, s.end, voiced(rejoined(s.wording))) for s in statements(self.text)]
        claims = [
            replace(claim, question=None) if _stands_alone(claim.statement) else claim
            for claim in (
                find_claims(self.text, self.question) if self.given is None else self.given
            )
        ]
        return [(one.start, one.end, one.statement) for one in completed(claims, self.spacy)]

    @cached_property
    def _parsed(self) -> tuple[list[Said], frozenset[str]]:
        # A tool's result can hold thousands of fields, and they have no grammar to parse.
        docs = [] if self.role == "tool" else self.spacy.parse([part[2] for part in self._parts])
        said = [_said(*part, docs[i] if docs else None) for i, part in enumerate(self._parts)]
        return said, frozenset(key for doc in docs for key in mentions.entity_keys(doc))


@dataclass(frozen=True)
class Node:
    """A turn in its place. `answers` is the content of the user's turn that it follows."""

    turn: Turn
    content: Content
    answers: Content | None


def turn_nodes(
    reply: str, claims: Sequence[Claim], turns: Sequence[Turn], models: Models
) -> list[Node]:
    """Every turn, oldest first. The last is the reply, and its statements are its claims."""
    content_of = models.own("turns", lambda: _remembering(models.spacy, models.embedder))
    nodes: list[Node] = []
    question: str | None = None
    asked: Content | None = None
    for turn in turns:
        answered = question if turn.role == "assistant" else None
        content = content_of(turn.role, turn.text, answered, None)
        nodes.append(Node(turn, content, asked if turn.role != "user" else None))
        if turn.role == "user":
            question, asked = turn.text, content
    last = Turn((Item(_blanked(reply), "earlier_turn", "response"),))
    # As an earlier turn it will be cut by `find_claims`, and is then remembered already.
    own = None if list(claims) == find_claims(reply, question) else tuple(claims)
    return [*nodes, Node(last, content_of("assistant", reply, question, own), asked)]


def _blanked(reply: str) -> str:
    """Spaces in place of its reasoning, so that the claims' offsets hold."""
    text = ""
    for start, end in outside_reasoning(reply):
        text += " " * (start - len(text)) + reply[start:end]
    return text


def _remembering(spacy: Pipeline, embedder: Embedder) -> Callable[..., Content]:
    """A turn is remembered by its text alone, so no conversation can change another's result."""

    def size(content: Content) -> int:
        characters = len(content.text) + len(content.question or "") + _OVERHEAD_CHARACTERS
        return min(characters, _REMEMBERED_CHARACTERS)

    known: LRUCache[object, Content] = LRUCache(_REMEMBERED_CHARACTERS, size)
    return cached(known, lock=threading.Lock())(partial(Content, spacy, embedder))


def _stands_alone(answer: str) -> bool:
    """A short sentence such as "I have two dogs." needs no question to mean something."""
    return bool(persons(answer) and stems(answer) - {"yes"})


def _said(start: int, end: int, wording: str, doc: Doc | None) -> Said:
    # A short answer's wording opens with its question, whose words are not the speaker's.
    own = wording.rpartition("? ")[2]
    quantities = find_quantities(own)
    quantities += weekdays_spanned(own, quantities)
    negated = any(word.negation for word in find_words(own))
    plain = (start, end, wording, stems(own), quantities, negated)
    if doc is None:
        return Said(*plain, frozenset())
    return Said(
        *plain,
        persons=persons(own),
        names=mentions.names(doc),
        nouns=mentions.nouns(doc),
        subject=mentions.subject(doc),
        is_past=mentions.is_past(doc),
        is_imperative=mentions.is_imperative(doc) and not wording.endswith("?"),
    )
