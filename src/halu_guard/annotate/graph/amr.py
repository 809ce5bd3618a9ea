"""Triples from Abstract Meaning Representation, as in the paper. Needs the [amr] extra."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from spacy.tokens import Doc, Token

from halu_guard.annotate.graph.triples import Triple, admit
from halu_guard.schema.errors import MissingExtraError

try:
    import penman
except ImportError as error:
    raise MissingExtraError("Parsing with AMR", "amr") from error

_FRAME = re.compile(r"-\d\d$")
_CORE_ROLE = re.compile(r":ARG\d$")
_CIRCUMSTANCES = frozenset(
    ":location :time :destination :source :beneficiary :instrument :accompanier :topic :duration "
    ":path :manner :purpose".split()
)
_PRONOUNS = {"i": "me my", "he": "him his", "she": "her", "we": "us our", "they": "them their"}
_PRONOUNS |= {"you": "your", "it": "its"}
_MIN_STEM = 4


class AmrParser(Protocol):
    """Gives each sentence's graph in PENMAN notation, or None where parsing failed."""

    def parse(self, sentences: Sequence[str]) -> list[str | None]: ...


class AmrTriples:
    """Joins each predicate's first core argument to its other arguments and circumstances."""

    def __init__(self, parser: AmrParser) -> None:
        self._parser = parser

    def triples(self, docs: Sequence[Doc]) -> list[list[Triple] | None]:
        """The triples of each claim; None where there is no graph."""
        graphs = self._parser.parse([" ".join(doc.text.split()) for doc in docs])
        return [graph_triples(g, doc) if g else None for g, doc in zip(graphs, docs, strict=True)]


def graph_triples(notation: str, doc: Doc) -> list[Triple] | None:
    """The triples of one graph, placed in the sentence that it describes."""
    try:
        graph = _Graph(penman.decode(notation), doc)
    except penman.DecodeError:
        return None
    if not any(graph.concepts.values()):
        return None  # amrlib turns empty output into "()".
    return sorted({triple for node in graph.concepts for triple in graph.triples(node) if triple})


class _Graph:
    """Aligns nodes to words by lemma and stem, since amrlib's own aligner misses two in five."""

    def __init__(self, graph: Any, doc: Doc) -> None:
        self._doc = doc
        self.concepts: dict[str, str] = {n.source: n.target or "" for n in graph.instances()}
        self._roles: dict[str, list[tuple[str, str]]] = {node: [] for node in self.concepts}
        for source, role, target in graph.triples:
            if role != ":instance" and source in self._roles and target is not None:
                self._roles[source].append((role, str(target)))
        self._words: dict[str, Token] = {}
        # Exact matches go first, so that a loose one cannot take another node's word.
        for exact in (True, False):
            for node in self.concepts:
                if node not in self._words and (word := self._align(node, exact)) is not None:
                    self._words[node] = word

    def triples(self, node: str) -> Iterator[Triple | None]:
        roles = self._roles[node]
        core = [target for role, target in sorted(roles) if _CORE_ROLE.match(role)]
        others = [target for role, target in roles if role in _CIRCUMSTANCES]
        if core and node in self._words:
            for subject in self._heads(core[0]):
                for obj in (head for target in core[1:] + others for head in self._heads(target)):
                    yield admit(subject, self._words[node], obj)
        # AMR has no node for a copula: "X is a Y" is (Y :domain X).
        for subject in (h for role, t in roles if role == ":domain" for h in self._heads(t)):
            for obj in self._heads(node):
                low, high = sorted((subject.i, obj.i))
                copula = next((t for t in self._doc[low:high] if t.lemma_ == "be"), None)
                if copula is not None:
                    yield admit(subject, copula, obj)

    def _heads(self, node: str) -> list[Token]:
        members = [node]
        if self.concepts.get(node) in ("and", "or"):
            members = [target for role, target in self._roles[node] if role.startswith(":op")]
        return [self._words[member] for member in members if member in self._words]

    def _align(self, node: str, exact: bool) -> Token | None:
        taken = {word.i for word in self._words.values()}
        for spelling in self._spellings(node):
            for word in self._doc:
                forms = (word.lower_.replace(",", ""), word.lemma_.lower())
                fits = spelling in forms if exact else _shares_stem(spelling, forms[0])
                if fits and word.i not in taken:
                    return word
        return None

    def _spellings(self, node: str) -> list[str]:
        """A name, a date or a quantity is in the text as its parts, not as its concept."""
        concept = self.concepts[node]
        if concept in ("name", "and", "or"):
            return []
        roles = dict(self._roles[node])
        parts = [target for _, target in self._roles.get(roles.get(":name", ""), [])]
        if concept.endswith(("-entity", "-quantity")):
            parts += [self.concepts.get(target, target) for target in roles.values()]
        stem = _FRAME.sub("", concept)
        own = [stem, stem.partition("-")[0], *_PRONOUNS.get(stem, "").split()]
        if concept.endswith("-91"):
            own = [stem.partition("-")[0]] if concept.startswith("be-") else []
        return [part.strip('"').lower() for part in parts] + own


def _shares_stem(concept: str, word: str) -> bool:
    return len(concept) >= _MIN_STEM and word.startswith(
        concept[: max(_MIN_STEM, len(concept) - 2)]
    )
