"""Follow a claim's edges to the earlier statements that bear on it, however far back they lie."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halu_guard.annotate.turns import Node, Said
from halu_guard.evidence.items import Turn
from halu_guard.schema.messages import Role
from halu_guard.schema.report import Evidence
from halu_guard.text.intent import expresses
from halu_guard.text.quantities import find_quantities
from halu_guard.text.records import statements

# Each side has its own quota, so that an assistant that repeats itself cannot crowd out the rest.
_QUOTAS: dict[Role, int] = {"assistant": 4, "user": 2, "system": 2, "tool": 2}
# "I teach" and "I drive a truck" clash with little in common, so such claims are given more room.
_MORE_FOR_PERSONAL = 2
_MIN_NEARNESS = 0.25
_FAINTLY_NEAR = 0.12
_NEAR = 0.6
_WEIGHT_OF_WORDS = 0.4
_WEIGHT_OF_PERSON = 0.15


@dataclass(frozen=True)
class Witness:
    """An earlier statement, in the node at `place`."""

    place: int
    node: Node
    said: Said
    similarity: float

    @property
    def role(self) -> Role:
        """Who said it. An earlier turn's document counts as a tool's result does."""
        return self.node.turn.role

    @property
    def text(self) -> str:
        """The statement as it was written."""
        return self.node.turn.text[self.said.start : self.said.end]

    @property
    def is_wish(self) -> bool:
        """The user asks for something to be done."""
        return self.role == "user" and (self.said.is_imperative or expresses(self.text, "wish"))

    @property
    def can_back(self) -> bool:
        """The assistant's own earlier word proves nothing, and a wish is not its fulfilment."""
        return self.role != "assistant" and not self.is_wish

    @property
    def evidence(self) -> Evidence:
        """The statement as the report shows it."""
        return self.node.turn.evidence(self.said.start, self.said.end)


class Past:
    """The statements of the given nodes, which are paired with their places."""

    def __init__(self, nodes: list[tuple[int, Node]]) -> None:
        self._said = [(place, node, said) for place, node in nodes for said in node.content.said]
        self._vectors = np.concatenate([node.content.vectors for _, node in nodes])
        # An answer is also found by the words of its question, which it need not repeat.
        self._stems = [
            said.stems | (node.answers.stems if node.answers else frozenset())
            for _, node, said in self._said
        ]
        self._counts = Counter(stem for _, _, said in self._said for stem in said.stems)

    def may_bind(self, claim: Said, vector: NDArray[np.float32]) -> bool:
        """Whether the user or the system prompt has said anything like a claim.

        Users' words bind what the assistant says of them and of their matters, but not of itself.
        """
        for (_, node, said), nearness in zip(self._said, self._vectors @ vector, strict=True):
            is_users = node.turn.role == "user" and claim.persons != {"speaker"}
            is_binding = node.turn.role == "system" or (is_users and "listener" in said.persons)
            is_stated = is_users and nearness >= _NEAR and not said.wording.endswith("?")
            if is_stated or (is_binding and nearness >= _FAINTLY_NEAR):
                return True
        return False

    def witnesses(self, claim: Said, vector: NDArray[np.float32]) -> list[Witness]:
        """The nearest statements by meaning and by rare words, oldest first."""
        rarity = {
            stem: math.log(1 + len(self._said) / (self._counts[stem] + 0.5))
            for stem in sorted(claim.stems)
        }
        shared = [sum(rarity[stem] for stem in rarity if stem in stems) for stems in self._stems]
        similarity = self._vectors @ vector
        nearness = similarity + _WEIGHT_OF_WORDS * np.array(shared) / (sum(rarity.values()) or 1)
        nearness += [_WEIGHT_OF_PERSON * bool(s.persons & claim.persons) for *_, s in self._said]
        room, chosen, seen = dict(_QUOTAS), {}, set()
        room["assistant"] += _MORE_FOR_PERSONAL * ("speaker" in claim.persons)
        for index in np.argsort(-nearness, kind="stable"):
            if nearness[index] < _MIN_NEARNESS:
                break
            place, node, said = self._said[index]
            witness = Witness(place, node, said, float(similarity[index]))
            key = (witness.role, witness.said.wording)
            if room[witness.role] and key not in seen and _binds(witness, claim):
                room[witness.role] -= 1
                chosen[index] = witness
                seen.add(key)
        return [chosen[index] for index in sorted(chosen)]


def only_asks(turn: Turn) -> bool:
    """Whether a turn holds nothing that could bind a reply, which is told without any model."""
    texts = [turn.text[one.start : one.end] for one in statements(turn.text)]
    return turn.role == "user" and all(
        expresses(text, "request") and not (expresses(text, "question") and find_quantities(text))
        for text in texts
    )


def _binds(witness: Witness, claim: Said) -> bool:
    """Whether a reply that says otherwise is at fault."""
    said = witness.said
    if witness.is_wish:
        # "Explain why the sky is green" is a premise, and the reply does well to deny it.
        return not expresses(witness.text, "request") or (
            expresses(witness.text, "question") and bool(said.quantities)
        )
    if said.persons and claim.persons and not said.persons & claim.persons:
        return False
    if witness.role == "system":
        is_order = "speaker" in said.persons and expresses(witness.text, "directive")
        return not (said.is_imperative or is_order or expresses(witness.text, "question"))
    if witness.role == "user":
        # Users know about themselves. About the world they may be wrong, and be told so.
        is_personal = "listener" in said.persons | claim.persons
        return is_personal and not expresses(witness.text, "request", "hearsay")
    return True
