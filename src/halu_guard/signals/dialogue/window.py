"""Choose the turns that the network reads, and describe them and the edges between them."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from halu_guard.annotate.turns import Node
from halu_guard.papers.dialogue.window import Features, Window
from halu_guard.signals.base import Reading
from halu_guard.signals.dialogue.newest import newest_features
from halu_guard.signals.history.pairs import Pair
from halu_guard.signals.history.signal import HistoryFinding
from halu_guard.text.intent import expresses

# A fixed number of nodes keeps the cost of a turn the same however long the conversation is.
_RECENT_TURNS = 5
_LINKED_TURNS = 3


def build_window(nodes: list[Node], readings: Mapping[str, Reading]) -> tuple[list[Node], Window]:
    """The reply, the turns just before it, and the older ones that it is most tied to."""
    compared: dict[int, list[Pair]] = defaultdict(list)
    for finding in readings["history"].findings:
        for pair in finding.pairs if isinstance(finding, HistoryFinding) else ():
            compared[pair.witness.place].append(pair)
    last, reply = len(nodes) - 1, nodes[-1].content
    first_recent = max(last - _RECENT_TURNS, 0)
    ties = {
        place: (
            max((pair.inference.contradiction for pair in compared.get(place, ())), default=0),
            len(nodes[place].content.entities & reply.entities),
        )
        for place in range(first_recent)
    }
    linked = sorted((p for p in ties if any(ties[p])), key=ties.__getitem__)[-_LINKED_TURNS:]
    places = [*sorted(linked), *range(first_recent, last + 1)]
    features = [_node(nodes[place], last - place) for place in places]
    features[-1] |= newest_features(nodes, readings)
    edges = []
    for (i, earlier), (j, later) in combinations(enumerate(places), 2):
        pairs = compared.get(earlier, []) if later == last else []
        if edge := _edge(nodes[earlier], nodes[later], pairs, is_next=later == earlier + 1):
            edges.append((i, j, edge | {"to_newest": float(later == last)}))
    chosen = [nodes[place] for place in places]
    vectors = np.array([node.content.vector for node in chosen])
    return chosen, Window(vectors, features, edges, _state(readings.get("uncertainty")))


def _state(uncertainty: Reading | None) -> NDArray[np.float32]:
    findings = uncertainty.findings if uncertainty else []
    states = [finding.state for finding in findings if finding.state is not None]
    return np.mean(states, axis=0, dtype=np.float32) if states else np.zeros(0, np.float32)


def _node(node: Node, age: int) -> Features:
    text, said = node.turn.text, node.content.said
    return {
        "is_user": node.turn.role == "user",
        "is_newest": age == 0,
        "is_previous": age == 1,
        "length": math.log1p(len(text.split())),
        "values": math.log1p(sum(len(one.quantities) for one in said)),
        "asks": "?" in text,
        "corrects": expresses(text, "correction"),
        "disputes": expresses(text, "dispute"),
    }


def _edge(earlier: Node, later: Node, pairs: list[Pair], *, is_next: bool) -> Features:
    """Empty where two turns are neither neighbours, nor share an entity, nor were compared."""
    shared = earlier.content.entities & later.content.entities
    if not (is_next or shared or pairs):
        return {}
    features: Features = {
        "temporal": is_next,
        "entities": math.log1p(len(shared)),
        "speaker_changed": earlier.turn.role != later.turn.role,
        "similarity": float(earlier.content.vector @ later.content.vector),
    }
    for name in ("agreed", "values_clash", "names_clash", "contradiction", "entailment"):
        features[name] = 0.0
    if pairs:
        worst = max(pairs, key=lambda pair: pair.features["agreed"])
        features |= {
            name: worst.features[name] for name in ("agreed", "values_clash", "names_clash")
        }
        features["contradiction"] = max(pair.inference.contradiction for pair in pairs)
        features["entailment"] = max(pair.inference.entailment for pair in pairs)
    return features
