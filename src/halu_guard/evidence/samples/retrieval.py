"""Choose the few passages that bear on a claim, wherever in the sources they are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halu_guard.evidence.samples.corpus import Corpus
from halu_guard.text.words import Word, find_words

# The characters of evidence for a claim.
_ROOM = 560
_ROOM_PER_PASSAGE = 70
# A passage is read if it brings this share of the claim's words, or is this near in meaning.
_MIN_GAIN = 0.04
_MIN_SIMILARITY = 0.35
_SMALL_RECORD = 200
_OUTCOMES = frozenset({"status", "outcome", "error", "success", "ok"})
_LEANS_BACK = frozenset({"he", "she", "it", "they", "his", "her", "their", "this", "these", "that"})


@dataclass(frozen=True)
class Selection:
    """`best` ranks the passages that match; `read` adds what they lean on, in source order."""

    best: list[int]
    read: list[int]
    similarity: NDArray[np.float32]


def select(corpus: Corpus, words: list[Word], vector: NDArray[np.float32]) -> Selection:
    """Greedily cover the claim's rare words, preferring passages that are near in meaning."""
    if not corpus.passages:
        return Selection([], [], np.zeros(0, dtype=np.float32))
    stems = sorted({word.stem for word in words if word.content or word.stem[:1].isdigit()})
    weights = np.array([corpus.rarity(stem) for stem in stems])
    weights /= weights.sum() or 1
    holds = np.zeros((len(corpus.passages), len(stems)))
    for column, stem in enumerate(stems):
        holds[corpus.holding.get(stem, []), column] = 1
    similarity = corpus.vectors @ vector
    lengths = np.array([len(passage.statement.wording) for passage in corpus.passages])
    relevance = 0.3 * holds @ weights + 0.5 * similarity
    best: list[int] = []
    while len(best) < _ROOM // _ROOM_PER_PASSAGE:
        gain = holds @ weights
        is_open = lengths <= _ROOM - lengths[best].sum()
        is_open &= (gain >= _MIN_GAIN) | (similarity >= _MIN_SIMILARITY)
        is_open[best] = False
        if best and not is_open.any():
            break
        best.append(int(np.argmax(np.where(is_open | (not best), gain + relevance, -np.inf))))
        weights = weights * (1 - holds[best[-1]])
    places = _with_antecedents(corpus, best, lengths) | _outcome(corpus, best[0], lengths)
    places -= _superseded(corpus, places, {word.stem for word in words})
    best += sorted(place for place in places - set(best) if corpus.passages[place].statement.key)
    return Selection(best, sorted(places), similarity)


def _with_antecedents(corpus: Corpus, best: list[int], lengths: NDArray[np.int64]) -> set[int]:
    """A passage that opens with a pronoun means little without the one before it."""
    read = set(best)
    for place in best[:2]:
        leans = corpus.passages[place].words[0].stem in _LEANS_BACK
        follows = place > 0 and corpus.owners[place - 1] is corpus.owners[place]
        if leans and follows and lengths[[*read, place - 1]].sum() <= 1.25 * _ROOM:
            read.add(place - 1)
    return read


def _outcome(corpus: Corpus, place: int, lengths: NDArray[np.int64]) -> set[int]:
    """How a call ended bears on all that is said of its record, though no word may match."""
    record, owner = corpus.passages[place].statement.record, corpus.owners[place]
    fields = [
        other
        for other in corpus.fields[id(owner)]
        if corpus.passages[other].statement.record == record
    ]
    if len(fields) == len(corpus.fields[id(owner)]) and lengths[fields].sum() <= _SMALL_RECORD:
        return set(fields)
    return {p for p in fields if corpus.passages[p].statement.key.split()[-1] in _OUTCOMES}


def _superseded(corpus: Corpus, places: set[int], said: set[str]) -> set[int]:
    """Fields of older tool results, where a newer one has the same field as the claim has it."""
    fields = [(place, corpus.owners[place], corpus.passages[place].statement) for place in places]
    fields = [
        (p, owner, one) for p, owner, one in fields if owner.standing == "tool_result" and one.value
    ]
    return {
        place
        for place, owner, old in fields
        for _, later, new in fields
        if later.index > owner.index
        and new.key == old.key
        and {word.stem for word in find_words(new.value)} <= said
        and not {word.stem for word in find_words(old.value)} <= said
    }
