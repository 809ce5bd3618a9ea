"""The served model: several small networks, and how their inputs are scaled. Format version 2."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch_geometric.data import Batch

from halu_guard.papers.dialogue.encoded import EncodedGraph, encode
from halu_guard.papers.dialogue.network import ServedNetwork, TemporalGraphNetwork
from halu_guard.papers.dialogue.window import Features, Window
from halu_guard.schema.errors import InputError, describe, first_line

SHIPPED = Path(__file__).with_name("default.safetensors")
_FORMAT = 2
_KEY = "halu_guard"
# The scale of each kind of vector beside the named features, which sets how hard it is held back.
# Stored weights depend on these, so a change takes a new format version.
_IN_NODES, _OF_TURN, _OF_TOPIC, _OF_STATE = 0.3, 3.0, 5.0, 0.3

# A feature's name, with its mean, spread, lowest and highest value in training.
Scales = dict[str, tuple[float, float, float, float]]


class Layout(BaseModel):
    """All of a served model but its tensors. `state` has each dimension's mean and spread.

    The odds of a fault in real traffic are `rarity` times those in the dialogues that trained it.
    A model of format version 1 reads NLI's verdicts on pairs where a later one reads the judge's.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: Literal[1, 2] = 2
    trained_with: dict[str, str]
    nodes: Scales
    edges: Scales
    state: list[tuple[float, float]]
    embedding: int = Field(ge=1, le=8192)
    width: int = Field(ge=2, le=1024)
    members: int = Field(ge=1, le=64)
    rarity: float = Field(default=1.0, gt=0, le=1)

    def network(self, dropout: float = 0.0) -> ServedNetwork:
        """An untrained member."""
        inputs = len(self.nodes) + self.embedding
        graph = TemporalGraphNetwork(inputs, len(self.edges), self.width, dropout)
        return ServedNetwork(graph, len(self.nodes) + 2 * self.embedding + len(self.state))

    def encode(self, window: Window, changed: Collection[str] = ()) -> EncodedGraph:
        """`changed` names the models that differ from training; their vectors are left out."""
        vectors, state = np.zeros((len(window.nodes), self.embedding)), np.zeros(len(self.state))
        if "embedder" not in changed and window.vectors.shape == vectors.shape:
            vectors += window.vectors
        if "proxy" not in changed and self.state and window.state.shape == state.shape:
            state = (window.state - self._state_scales[0]) / self._state_scales[1]
        features = _scaled(window.nodes, self.nodes)
        edges = [(source, target, row) for row, (source, target, _) in enumerate(window.edges)]
        table = _scaled([edge for *_, edge in window.edges], self.edges)
        graph = encode(np.hstack([features, vectors * _IN_NODES]), edges, table)
        parts = [
            features[-1],
            vectors[-1] * _OF_TURN,
            vectors.mean(0) * _OF_TOPIC,
            state * _OF_STATE,
        ]
        graph.newest = torch.from_numpy(np.concatenate(parts, dtype=np.float32))[None]
        return graph

    def in_traffic(self, classes: NDArray[np.float32]) -> NDArray[np.float64]:
        """A graph's probability of each class, at real traffic's rate of faults."""
        weighted = classes * np.array([1, *[self.rarity] * (len(classes) - 1)])
        return np.asarray(weighted / weighted.sum())

    @cached_property
    def _state_scales(self) -> NDArray[np.float64]:
        return np.transpose(self.state)


def _scaled(rows: Sequence[Features], scales: Scales) -> NDArray[np.float64]:
    """A feature that is absent counts as its mean."""
    mean, spread, low, high = np.array(list(scales.values())).reshape(-1, 4).T
    values = [[row.get(name, scale[0]) for name, scale in scales.items()] for row in rows]
    scaled = (np.clip(np.reshape(values, (len(rows), len(scales))), low, high) - mean) / spread
    return np.asarray(scaled)


@dataclass(frozen=True)
class ServedModel:
    """It is small, and runs on the CPU whatever the device."""

    layout: Layout
    networks: torch.nn.ModuleList

    def predict(
        self, graphs: Sequence[EncodedGraph]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The members' mean: each graph's probability of each class, and each node's attention."""
        batch = Batch.from_data_list(list(graphs))
        with torch.no_grad():
            logits, attention = zip(*(net(batch) for net in self.networks.eval()), strict=True)
        probabilities = torch.stack(logits).softmax(-1).mean(0)
        return probabilities.numpy(), torch.stack(attention).mean(0).numpy()

    def to_bytes(self) -> bytes:
        """The model as a safetensors file."""
        return save(self.networks.state_dict(), {_KEY: self.layout.model_dump_json()})


def load_served(path: Path | None = None) -> ServedModel:
    """The model in a file, or the shipped one."""
    cure = "Name a file that `halu-guard train-dialogue` wrote."
    try:
        with safe_open(path or SHIPPED, "pt") as file:
            stored = json.loads((file.metadata() or {}).get(_KEY, "null"))
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    except (OSError, ValueError, RecursionError, SafetensorError) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}. {cure}") from error
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > _FORMAT:
        raise InputError(f"{path} has format version {version}. Upgrade halu-guard to read it.")
    try:
        layout = Layout.model_validate(stored)
        # Making a network draws random numbers, which must not move the application's own.
        with torch.random.fork_rng(devices=[]):
            networks = torch.nn.ModuleList(layout.network() for _ in range(layout.members))
        networks.load_state_dict(tensors)
    except (ValidationError, RuntimeError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else f"{first_line(error)}."
        raise InputError(f"{path} holds no dialogue network: {cause} {cure}") from None
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path} holds weights that are no numbers. {cure}")
    return ServedModel(layout, networks)
