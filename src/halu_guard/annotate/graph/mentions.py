"""What a parsed text speaks of: its entities, its names and its subject."""

from collections.abc import Iterable

from spacy.tokens import Doc, Token

from halu_guard.models.pipeline import NOT_NAMES
from halu_guard.text.words import stems


def entity_keys(doc: Doc) -> frozenset[str]:
    """Named entities and noun chunks as lower-case lemmas: "the Lisbon tours" is "lisbon tour"."""
    has_chunks = doc.has_annotation("DEP") and doc.noun_chunks_iterator is not None  # type: ignore[attr-defined]
    spans = [*doc.ents, *(doc.noun_chunks if has_chunks else ())]
    keys = (
        " ".join((t.lemma_ or t.text).lower() for t in span if not (t.is_stop or t.is_punct))
        for span in spans
    )
    return frozenset(filter(None, map(str.strip, keys)))


def names(doc: Doc) -> frozenset[str]:
    """The stems of proper names."""
    return _stems(
        token
        for token in doc
        if (token.pos_ == "PROPN" or token.ent_type) and token.ent_type_ not in NOT_NAMES
    )


def nouns(doc: Doc) -> frozenset[str]:
    """The stems of nouns and of the words that say which one is meant."""
    return _stems(
        token
        for token in doc
        if token.pos_ in ("NOUN", "PROPN") or token.dep_ in ("amod", "compound")
    )


def subject(doc: Doc) -> frozenset[str]:
    """The stems of the main subject and of a phrase before it, as in "On Monday, the shop"."""
    first = next((t for t in doc if t.dep_.startswith("nsubj") and t.head.dep_ == "ROOT"), None)
    if first is None:
        return frozenset()
    fronted = [t for t in first.head.lefts if t.dep_ == "prep"]
    return _stems(token for head in (first, *fronted) for token in head.subtree)


def is_past(doc: Doc) -> bool:
    """Whether the main clause is in the past tense."""
    return any(t.tag_ == "VBD" and "ROOT" in (t.dep_, _auxiliary_of(t)) for t in doc)


def is_imperative(doc: Doc) -> bool:
    """Whether the main verb is bare and has no subject."""
    roots = [token for token in doc if token.dep_ == "ROOT"][:1]
    return any(
        root.tag_ == "VB" and not any(t.dep_.startswith(("nsubj", "expl")) for t in root.children)
        for root in roots
    )


def is_on_speaker(doc: Doc) -> bool:
    """Whether each clause is about the speaker, or is put to the listener beside one that is.

    "I think that Sydney is the capital" has a clause about the world, and "we" is often everyone.
    """
    subjects = [token for token in doc if token.dep_.startswith(("nsubj", "csubj", "expl"))]
    rest = [one for one in subjects if one.lower_ != "you"]
    return bool(rest) and all(_is_speaker(one) or _is_speakers_own(one) for one in rest)


def _is_speaker(subject: Token) -> bool:
    """The "I" of "Elizabeth I" is a number."""
    return subject.lower_ == "i" and not (subject.i and subject.nbor(-1).pos_ == "PROPN")


def _is_speakers_own(subject: Token) -> bool:
    """As in "my sister's dog barks" and in "pizza is my favourite"."""
    owned = [subject, *(token for token in subject.head.children if token.dep_ == "attr")]
    owners = [token for one in owned for token in one.lefts if token.dep_ == "poss"]
    return any(owner.left_edge.lower_ == "my" for owner in owners)


def _auxiliary_of(token: Token) -> str:
    return token.head.dep_ if token.dep_.startswith("aux") else ""


def _stems(tokens: Iterable[Token]) -> frozenset[str]:
    return stems(" ".join(token.text for token in tokens))
