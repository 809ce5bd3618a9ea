"""Choose the turns that the network reads, and describe them and the edges between them."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.turns import Node
from halu_guard.papers.dialogue.window import Features, Window
from halu_guard.signals.base import Reading
from halu_guard.signals.dialogue.comparison import Comparison
from halu_guard.signals.dialogue.newest import newest_features
from halu_guard.text.intent import expresses

# A fixed number of nodes keeps the cost of a turn the same however long the conversation is.
_RECENT_TURNS = 5
_LINKED_TURNS = 3
_OF_PREVIOUS = ("is_tool", "length", "values", "asks", "corrects", "disputes")


def build_window(
    analysis: Analysis, readings: Mapping[str, Reading], compared: Comparison
) -> tuple[list[Node], Window]:
    """The reply, the turns just before it, and the older ones that it is most tied to."""
    nodes = analysis.nodes
    last, reply = len(nodes) - 1, nodes[-1].content
    first_recent = max(last - _RECENT_TURNS, 0)
    ties = {
        place: (
            compared.edges.get(place, compared.blank)[compared.conflict],
            len(nodes[place].content.entities & reply.entities),
        )
        for place in range(first_recent)
    }
    linked = sorted((p for p in ties if any(ties[p])), key=ties.__getitem__)[-_LINKED_TURNS:]
    places = [*sorted(linked), *range(first_recent, last + 1)]
    features = [_node(nodes[place], last - place) for place in places]
    features[-1] |= {f"previous {name}": features[-2][name] for name in _OF_PREVIOUS}
    features[-1] |= newest_features(analysis, readings) | compared.newest
    edges = []
    for (i, earlier), (j, later) in combinations(enumerate(places), 2):
        found = compared.edges.get(earlier) if later == last else None
        edge = _edge(nodes[earlier], nodes[later], is_next=later == earlier + 1)
        if found or edge["temporal"] or edge["entities"]:
            edge |= (found or compared.blank) | {"to_newest": float(later == last)}
            edges.append((i, j, edge))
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
        "is_tool": node.turn.role == "tool",
        "is_system": node.turn.role == "system",
        "failed": any(item.failed for item in node.turn.items),
        "is_newest": age == 0,
        "is_previous": age == 1,
        "length": math.log1p(len(text.split())),
        "values": math.log1p(sum(len(one.quantities) for one in said)),
        "asks": "?" in text,
        "corrects": expresses(text, "correction"),
        "disputes": expresses(text, "dispute"),
    }


def _edge(earlier: Node, later: Node, *, is_next: bool) -> Features:
    return {
        "temporal": is_next,
        "entities": math.log1p(len(earlier.content.entities & later.content.entities)),
        "speaker_changed": earlier.turn.role != later.turn.role,
        "similarity": float(earlier.content.vector @ later.content.vector),
    }
