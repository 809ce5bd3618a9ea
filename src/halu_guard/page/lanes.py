"""Draw a graph beside a list, as a commit log does: a node per row, and each edge in a lane.

Every row gets its own slice of the picture, so that its text can wrap to any height.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Tie = Literal["next", "link", "conflict"]

# Edges that find no lane are still named in their row's text.
_LANES = 6
_LANE_WIDTH = 9
_NODE_WIDTH = 30
_NODE_Y = 18
# A slice is clipped to its row, so this reaches the bottom of any.
_BOTTOM = 99999


class Edge(NamedTuple):
    """From an earlier row to a later one. "next" runs straight down, through the nodes."""

    earlier: int
    later: int
    tie: Tie


@dataclass(frozen=True)
class Slice:
    """One row's part of the picture: its node's centre, and an SVG path for each kind of edge."""

    width: int
    x: int
    y: int
    paths: dict[Tie, str]


def slices(rows: int, edges: Iterable[Edge]) -> list[Slice]:
    """Edges that do not run from one row down to another are left out."""
    lanes = _lanes({edge for edge in edges if 0 <= edge.earlier < edge.later < rows})
    width = _NODE_WIDTH + _LANE_WIDTH * max(lanes.values(), default=0)
    x, y = width - _NODE_WIDTH // 2, _NODE_Y
    paths: list[dict[Tie, str]] = [defaultdict(str) for _ in range(rows)]
    # Conflicts come last, to lie on top.
    for edge, lane in sorted(lanes.items(), key=lambda item: item[0].tie == "conflict"):
        side = x - _NODE_WIDTH // 3 - _LANE_WIDTH * lane if lane else x
        paths[edge.earlier][edge.tie] += f"M{x} {y}Q{side} {y} {side} {2 * y}V{_BOTTOM}"
        for row in range(edge.earlier + 1, edge.later):
            paths[row][edge.tie] += f"M{side} 0V{_BOTTOM}"
        paths[edge.later][edge.tie] += f"M{side} 0Q{side} {y} {x} {y}"
    return [Slice(width, x, y, dict(row)) for row in paths]


def _lanes(edges: set[Edge]) -> dict[Edge, int]:
    """Conflicts choose first, then short edges, which so lie inside the long ones."""
    lanes = {}
    taken: list[set[int]] = [set() for _ in range(_LANES)]
    for edge in sorted(edges, key=lambda e: (e.tie != "conflict", e.later - e.earlier, e)):
        if edge.tie == "next":
            lanes[edge] = 0
            continue
        steps = range(edge.earlier, edge.later)
        for lane, used in enumerate(taken, 1):
            if used.isdisjoint(steps):
                used.update(steps)
                lanes[edge] = lane
                break
    return lanes
