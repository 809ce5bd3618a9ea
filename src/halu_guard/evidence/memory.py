"""Choose what was said earlier that bears on a claim, however far back it lies.

The search follows the edges of the graph of turns: from the claim to statements with its words or
its meaning, from each to what the user said on that matter since, and from an answer to its
question.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from halu_guard.evidence.index import Entry, Index, Terms
from halu_guard.models.embedder import Embedder
from halu_guard.text.persons import persons

# The characters that are read beside a claim, and the most of them that go to the question.
_ROOM = 760
_ROOM_FOR_QUESTION = 200
_ROOM_FOR_A_SPEAKER = 10
# An assistant that repeats itself must not crowd out the user.
_SHARE_OF_ASSISTANT = 0.6
_TRIED = 12
_WEIGHT_OF_WORDS = 0.6
_WEIGHT_OF_NEWEST = 0.05
# An allergy or a budget binds a reply with which it has no word in common.
_WEIGHT_OF_USERS_OWN = 0.2
_WEIGHT_OF_SPEAKERS_OWN = 0.15
_WEAKEST = 0.22
_SAME_MATTER = 0.4
_FOLLOWED = 2
_SHORT_ANSWER = 40
_USERS = ("user", "question")


class Memory:
    """The passages of an index, with the meaning of those that somebody said."""

    def __init__(self, index: Index, embedder: Embedder) -> None:
        self.index, self._embedder = index, embedder
        entries = index.entries
        self._sizes = np.array([len(e.passage.text) + _ROOM_FOR_A_SPEAKER for e in entries])
        self._is_users = np.array([entry.role in _USERS for entry in entries], bool)
        self._is_assistants = np.array([entry.role == "assistant" for entry in entries], bool)
        self._is_personal = np.array(list(map(_is_personal, entries)), bool)
        self._vectors: NDArray[np.float32] | None = None
        said = [n for n, one in enumerate(entries) if one.role in (*_USERS, "assistant", "system")]
        if said and self._sizes.sum() > _ROOM:
            vectors = embedder.embed([entries[place].passage.wording for place in said])
            self._vectors = np.zeros((len(entries), vectors.shape[1]), np.float32)
            self._vectors[said] = vectors

    def select(self, _: Index, terms: Terms, statement: str) -> list[int]:
        """The passages to read, best first. A short conversation is read whole."""
        scores = self._scores(terms, statement)
        ranked = np.argsort(-scores, kind="stable").tolist()
        if self._sizes.sum() <= _ROOM:
            return list(ranked)
        chosen, texts = ranked[:1], {self.index.entries[ranked[0]].passage.text}
        for place in self._candidates([n for n in ranked[:_TRIED] if scores[n] >= _WEAKEST]):
            both, text = [*chosen, place], self.index.entries[place].passage.text
            own = self._sizes[both] @ self._is_assistants[both]
            is_fair = not self._is_assistants[place] or own <= _SHARE_OF_ASSISTANT * _ROOM
            if text not in texts and is_fair and self._sizes[both].sum() <= _ROOM:
                chosen, texts = both, texts | {text}
        return list(chosen)

    def _scores(self, terms: Terms, statement: str) -> NDArray[np.float64]:
        count = len(self._sizes)
        words, total = np.zeros(count), 0.0
        for weight, places in terms:
            rarity = weight * np.log1p((count + 1) / (len(places) + 0.5))
            words[list(places)] += rarity
            total += rarity
        scores = _WEIGHT_OF_WORDS * words / (total or 1)
        scores += _WEIGHT_OF_NEWEST * np.linspace(0, 1, count)
        scores += _WEIGHT_OF_USERS_OWN * (self._is_personal & self._is_users)
        if "speaker" in persons(statement):
            scores += _WEIGHT_OF_SPEAKERS_OWN * (self._is_personal & self._is_assistants)
        if self._vectors is not None:
            scores += self._vectors @ self._embedder.embed([statement])[0]
        return scores

    def _candidates(self, ranked: list[int]) -> Iterator[int]:
        asked = [n for n, entry in enumerate(self.index.entries) if entry.role == "question"][::-1]
        fits = np.cumsum(self._sizes[asked]) <= _ROOM_FOR_QUESTION
        yield from (place for place, is_short in zip(asked, fits, strict=True) if is_short)
        for rank, place in enumerate(ranked):
            yield place
            if rank < _FOLLOWED:
                yield from self._linked(place)
        # What is left of the room goes to the latest words of the user, which may change anything.
        yield from np.flatnonzero(self._is_users)[: -_FOLLOWED - 2 : -1].tolist()

    def _linked(self, place: int) -> Iterator[int]:
        """What the user last said on the same matter, and the question that a short answer had."""
        entries = self.index.entries
        if self._vectors is not None:
            near = (self._vectors @ self._vectors[place] >= _SAME_MATTER) & self._is_users
            yield from (later for later in np.flatnonzero(near)[-1:].tolist() if later > place)
        is_answer = place and entries[place - 1].passage.wording.endswith("?")
        if is_answer and len(entries[place].passage.wording) < _SHORT_ANSWER:
            yield place - 1


def _is_personal(entry: Entry) -> bool:
    """Whether a speaker says something of themselves."""
    wording = entry.passage.wording
    return "speaker" in persons(wording) and not wording.endswith("?")
