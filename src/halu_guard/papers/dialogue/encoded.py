"""A graph of turns as the network takes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch_geometric.data import Data


class EncodedGraph(Data):  # type: ignore[misc]
    """In a batch, `edge_row` goes on pointing into the graph's own part of `edge_table`."""

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key == "edge_row":
            return len(self.edge_table)
        return super().__inc__(key, value, *args, **kwargs)


def encode(
    nodes: ArrayLike, edges: Sequence[tuple[int, int, int]], table: ArrayLike
) -> EncodedGraph:
    """An edge is (from, to, its row in `table`)."""
    columns = torch.tensor(edges, dtype=torch.long).reshape(-1, 3).T
    return EncodedGraph(
        x=torch.from_numpy(np.array(nodes, dtype=np.float32)),
        edge_index=columns[:2].contiguous(),
        edge_row=columns[2].contiguous(),
        edge_table=torch.from_numpy(np.array(table, dtype=np.float32)),
    )
