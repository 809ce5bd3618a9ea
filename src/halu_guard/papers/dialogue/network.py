"""The paper's network: message passing over typed edges, attention pooling and a classifier."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter, softmax

from halu_guard.papers.dialogue.classes import CLASSES

_LAYERS = 2


class _Layer(MessagePassing):  # type: ignore[misc]
    """h_i = LayerNorm(h_i + sum over j of MLP([h_j, e_ji])).

    The MLP's linear maps commute with gathering and summing, so they run per node, not per edge.
    """

    def __init__(self, width: int, edge_width: int) -> None:
        super().__init__(aggr="sum")
        self.of_node = nn.Linear(width, width)
        self.of_edge = nn.Linear(edge_width, width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.norm = nn.LayerNorm(width)

    def forward(self, nodes: Tensor, edges: Tensor, table: Tensor, rows: Tensor) -> Tensor:
        summed = self.propagate(edges, node=self.of_node(nodes), edge=self.of_edge(table)[rows])
        updated: Tensor = self.norm(nodes + self.out(summed))
        return updated

    def message(self, node_j: Tensor, edge: Tensor) -> Tensor:
        return torch.relu(node_j + edge)


class TemporalGraphNetwork(nn.Module):
    """Reads a PyTorch Geometric batch of graphs.

    A graph has `x` per turn, `edge_index`, and `edge_table`, which holds each distinct edge
    encoding once; `edge_row` gives an edge's row in it.
    """

    def __init__(self, node_width: int, edge_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.encode = nn.Linear(node_width, width)
        self.layers = nn.ModuleList(_Layer(width, edge_width) for _ in range(_LAYERS))
        self.gate = nn.Linear(width, 1)
        self.dropout = nn.Dropout(dropout)
        self.classify = nn.Sequential(
            nn.Linear(width, width // 2),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(width // 2, len(CLASSES)),
        )

    def forward(self, graphs: Any) -> tuple[Tensor, Tensor]:
        """The logits of each graph's classes, and the attention on each turn."""
        nodes = self.encode(graphs.x)
        for layer in self.layers:
            nodes = layer(
                self.dropout(nodes), graphs.edge_index, graphs.edge_table, graphs.edge_row
            )
        attention = softmax(self.gate(nodes), graphs.batch)
        return self.classify(scatter(attention * nodes, graphs.batch)), attention[:, 0]


class ServedNetwork(nn.Module):
    """The paper's network, and beside it a linear path from each graph's `newest` to its logits.

    On a thousand dialogues the network alone learns the training topics by heart. The linear path
    has one row of weights that all faults share, so that the rare kinds learn from the others.
    """

    def __init__(self, graph: TemporalGraphNetwork, newest_width: int) -> None:
        super().__init__()
        self.graph = graph
        self.direct = nn.Linear(newest_width, len(CLASSES))

    def forward(self, graphs: Any) -> tuple[Tensor, Tensor]:
        """As `TemporalGraphNetwork`'s."""
        logits, attention = self.graph(graphs)
        direct = self.direct(graphs.newest)
        return logits + nn.functional.pad(direct[:, :1] + direct[:, 1:], (1, 0)), attention
