"""Paper 2 as published: whole dialogues, embeddings alone, and the five variants of its edges."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import f1_score
from torch.utils.data import WeightedRandomSampler
from torch_geometric.data import Batch

from halu_guard.annotate.graph.mentions import entity_keys
from halu_guard.models.bundle import Models
from halu_guard.papers.dialogue.encoded import EncodedGraph, encode
from halu_guard.papers.dialogue.network import TemporalGraphNetwork
from halu_guard.training.dialogue.labelled import Dialogue
from halu_guard.training.metrics import Floats

_WIDTH = 256
_DROPOUT = 0.1
_RATE = 5e-4
_BATCH = 16
_EPOCHS = 20
_TEMPORAL, _ENTITY = np.eye(2)


@dataclass(frozen=True)
class Variant:
    """Per type of edge: True if encoded, False if it is an empty connection, None if absent."""

    entity: bool | None
    temporal: bool | None


VARIANTS = {
    "T": Variant(entity=None, temporal=True),
    "E": Variant(entity=True, temporal=None),
    "ET": Variant(entity=True, temporal=True),
    "E'T": Variant(entity=False, temporal=True),
    "ET'": Variant(entity=True, temporal=False),
}


def whole_graph(dialogue: Dialogue, variant: Variant, models: Models) -> EncodedGraph:
    """Edges run both ways, and carry their type and the embedding of what they stand for."""
    texts = [message.content for message in dialogue.messages]
    pairs: dict[tuple[bool, str], list[tuple[int, int]]] = defaultdict(list)
    if variant.temporal is not None:
        for (i, before), (j, after) in pairwise(enumerate(dialogue.messages)):
            change = "speaker changed" if before.role != after.role else "same speaker"
            pairs[False, change] += [(i, j), (j, i)]
    if variant.entity is not None:
        holders = defaultdict(list)
        for place, doc in enumerate(models.spacy.parse(texts)):
            for key in sorted(entity_keys(doc)):
                holders[key].append(place)
        pairs |= {(True, k): list(permutations(h, 2)) for k, h in holders.items() if len(h) > 1}
    nodes = models.embedder.embed(texts)
    table = np.zeros((len(pairs), 2 + nodes.shape[1]))
    vectors = models.embedder.embed([meaning for _, meaning in pairs])
    for row, (is_entity, _) in enumerate(pairs):
        if variant.entity if is_entity else variant.temporal:
            table[row] = np.concatenate([_ENTITY if is_entity else _TEMPORAL, vectors[row]])
    edges = [(i, j, row) for row, joined in enumerate(pairs.values()) for i, j in joined]
    return encode(nodes, edges, table)


def fit(
    graphs: Sequence[EncodedGraph],
    labels: NDArray[np.int64],
    train: NDArray[np.int64],
    validation: NDArray[np.int64],
    seed: int,
) -> TemporalGraphNetwork:
    """Draw classes equally often, and keep the epoch with the best weighted F1 in validation."""
    torch.manual_seed(seed)
    widths = graphs[0].x.shape[1], graphs[0].edge_table.shape[1]
    network = TemporalGraphNetwork(*widths, _WIDTH, _DROPOUT)
    optimiser = torch.optim.AdamW(network.parameters(), lr=_RATE, fused=True)
    rarity = 1 / np.bincount(labels[train])[labels[train]]
    sampler = WeightedRandomSampler(rarity.tolist(), len(train))
    best, kept = -1.0, network
    for _ in range(_EPOCHS):
        network.train()
        drawn = train[list(sampler)]
        for start in range(0, len(drawn), _BATCH):
            chosen = drawn[start : start + _BATCH]
            logits, _ = network(Batch.from_data_list([graphs[index] for index in chosen]))
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels[chosen])).backward()
            optimiser.step()
        said = predict(network, [graphs[index] for index in validation]).argmax(1)
        score = f1_score(labels[validation], said, average="weighted")
        if score > best:
            best, kept = score, copy.deepcopy(network)
    return kept


def predict(network: TemporalGraphNetwork, graphs: Sequence[EncodedGraph]) -> Floats:
    """Each dialogue's probability of each class."""
    with torch.no_grad():
        logits, _ = network.eval()(Batch.from_data_list(list(graphs)))
    return np.asarray(logits.softmax(-1))
