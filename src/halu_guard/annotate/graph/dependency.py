"""Triples from spaCy's dependency parse."""

from collections.abc import Iterator, Sequence

from spacy.tokens import Doc, Token

from halu_guard.annotate.graph.triples import Triple, admit

_OBJECTS = frozenset({"dobj", "attr", "oprd", "dative", "npadvmod", "pobj"})
_BRIDGES = frozenset({"prep", "agent", "dative", "acomp"})
_INHERITS_SUBJECT = frozenset({"conj", "xcomp", "advcl"})


class DependencyTriples:
    """Joins each verb's subjects to its objects, prepositional ones included."""

    def triples(self, docs: Sequence[Doc]) -> list[list[Triple]]:
        """The triples of each parsed claim, in order and without duplicates."""
        return [sorted({t for verb in doc for t in _triples(verb) if t}) for doc in docs]


def _triples(verb: Token) -> Iterator[Triple | None]:
    if verb.pos_ not in ("VERB", "AUX"):
        return
    for subject in _with_conjuncts(_subjects(verb)):
        for obj in _with_conjuncts(list(_objects(verb))):
            yield admit(subject, verb, obj)


def _subjects(verb: Token) -> list[Token]:
    while True:
        own = [child for child in verb.children if child.dep_ in ("nsubj", "nsubjpass")]
        is_relative = all(subject.tag_ in ("WP", "WDT") for subject in own)
        if verb.dep_ in ("relcl", "acl") and is_relative:
            return [verb.head]
        if own or verb.dep_ not in _INHERITS_SUBJECT or verb.head == verb:
            return own
        verb = verb.head


def _objects(head: Token) -> Iterator[Token]:
    for child in head.children:
        if child.dep_ in _BRIDGES and child.pos_ in ("ADP", "ADJ", "VERB", "SCONJ"):
            yield from _objects(child)
        elif child.dep_ in _OBJECTS:
            yield child


def _with_conjuncts(tokens: list[Token]) -> list[Token]:
    return [member for token in tokens for member in (token, *token.conjuncts)]
