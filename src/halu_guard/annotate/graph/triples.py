"""What a triple is, and which words may stand in one."""

from dataclasses import dataclass

from spacy.tokens import Doc, Token

from halu_guard.text.sentences import Range

# Appendix A.1. It lists every label of spaCy's English recogniser, so any named entity counts.
_ENTITY_TAGS = frozenset({"NOUN", "NUM", "PROPN"})


@dataclass(frozen=True, order=True)
class Triple:
    """Three ranges in a claim's text."""

    subject: Range
    verb: Range
    object: Range


def is_entity(token: Token) -> bool:
    """A noun, a number, or a word of a named entity."""
    is_word = any(char.isalnum() for char in token.text)
    return is_word and (token.pos_ in _ENTITY_TAGS or (bool(token.ent_type) and not token.is_stop))


def entity_of(token: Token) -> Range:
    """The whole named entity that holds the word, or else the word."""
    for entity in token.doc.ents:
        if entity.start <= token.i < entity.end:
            return entity.start_char, entity.end_char
    return range_of(token)


def range_of(token: Token) -> Range:
    """The word's characters."""
    return token.idx, token.idx + len(token)


def entities(doc: Doc) -> list[Range]:
    """The set E of Eq. 4."""
    return sorted({entity_of(token) for token in doc if is_entity(token)})


def admit(subject: Token, verb: Token, obj: Token) -> Triple | None:
    """The triple, if it passes appendix A.1. Pronoun subjects and copulas pass too."""
    if not (is_entity(subject) or subject.pos_ == "PRON") or verb.pos_ not in ("VERB", "AUX"):
        return None
    if not is_entity(obj) or entity_of(subject) == entity_of(obj):
        return None
    return Triple(entity_of(subject), range_of(verb), entity_of(obj))
