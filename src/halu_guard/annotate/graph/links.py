"""Link claims that speak of the same thing: by entity, by content word, or through a pronoun."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from spacy.tokens import Doc, Token

_PERSONAL = frozenset({"he", "him", "his", "she", "her", "hers"})
_NEUTER = frozenset({"it", "its"})
_PLURAL = frozenset({"they", "them", "their"})
_CONTENT_TAGS = frozenset({"NOUN", "PROPN", "VERB", "ADJ", "NUM", ""})
# A word that is everywhere links only to its latest uses, which keeps the cost linear.
_LATEST_USES = 16
_ENTITY_WEIGHT = 2


def link_claims(docs: Sequence[Doc], max_links: int) -> list[tuple[int, int]]:
    """Pairs (earlier, later). Each claim keeps its `max_links` strongest links into the past."""
    uses: dict[str, list[int]] = defaultdict(list)
    antecedents: dict[frozenset[str], tuple[int, str]] = {}
    links = []
    for index, doc in enumerate(docs):
        topics = _topics(doc)
        strength: Counter[int] = Counter()
        for token in doc:
            for pronouns, (place, word) in antecedents.items():
                if token.lower_ in pronouns and place < index:
                    topics[word] = _ENTITY_WEIGHT
            if (fitting := _fitting_pronouns(token)) is not None:
                current = antecedents.get(fitting)
                # Within a sentence the subject is the likeliest antecedent.
                if current is None or current[0] < index or token.dep_.startswith("nsubj"):
                    antecedents[fitting] = (index, _lemma(token))
        for topic, weight in topics.items():
            for earlier in uses[topic][-_LATEST_USES:]:
                strength[earlier] += weight
            uses[topic].append(index)
        ranked = sorted(strength, key=lambda earlier: (strength[earlier], earlier), reverse=True)
        links += [(earlier, index) for earlier in sorted(ranked[:max_links])]
    return links


def _lemma(token: Token) -> str:
    return (token.lemma_ or token.text).lower()


def _topics(doc: Doc) -> dict[str, int]:
    return {
        _lemma(token): _ENTITY_WEIGHT if token.ent_type or token.pos_ == "PROPN" else 1
        for token in doc
        if token.pos_ in _CONTENT_TAGS
        and not token.is_stop
        and any(char.isalnum() for char in token.text)
    }


def _fitting_pronouns(token: Token) -> frozenset[str] | None:
    """The pronouns that could later stand for this word, if it heads a mention."""
    if token.pos_ not in ("NOUN", "PROPN") or token.dep_ in ("compound", "nmod", "npadvmod"):
        return None
    if token.ent_type_ == "PERSON":
        return _PERSONAL
    if token.ent_type_ in ("DATE", "TIME"):
        return None
    return _PLURAL if token.tag_ in ("NNS", "NNPS") else _NEUTER
