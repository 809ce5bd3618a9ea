"""Train the served model on prefixes, and score rounds and dialogues with it."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.utils import scatter

from halu_guard.papers.dialogue.classes import CLASSES
from halu_guard.papers.dialogue.network import ServedNetwork
from halu_guard.papers.dialogue.served import Layout, Scales, ServedModel
from halu_guard.papers.dialogue.window import Features
from halu_guard.schema.errors import InputError
from halu_guard.training.dialogue.prefixes import Prefixes
from halu_guard.training.metrics import Floats
from halu_guard.verdict.conversation import WORST_TURNS, conversation_score

_WIDTH = 32
_MEMBERS = 3
_DROPOUT = 0.3
_RATE = 3e-3
_DECAY = 0.1
# Squared-weight penalties on the linear path and on the last layer of the graph's.
_PENALTY = 20
_GRAPH_PENALTY = 300
# Training starts near the rate of faults, about one round in ten.
_FIRST_BIAS = -4.0
_EPOCHS = 10
_BATCH = 96
_MIN_SPREAD = 0.1
_MIN_FAULTS = 5


@dataclass(frozen=True)
class _Rounds:
    """Several rounds as one batch. `owners` gives the round of each graph."""

    graphs: Any
    owners: Tensor
    labels: Tensor

    def loss(self, network: ServedNetwork) -> Tensor:
        said = _of_rounds(network(self.graphs)[0].softmax(-1), self.owners, len(self.labels))
        return torch.nn.functional.nll_loss(said.clamp(min=1e-6).log(), self.labels)


def fit_served(
    train: Sequence[Prefixes],
    validation: Sequence[Prefixes],
    trained_with: dict[str, str],
    seed: int,
    *,
    with_graph: bool = True,
) -> ServedModel:
    """Each member keeps its epoch with the lowest loss on `validation`.

    If not `with_graph`, the linear path alone has a say, to measure what the graph adds.
    """
    train, validation = (
        [one for one in part if one.windows and one.label is not None]
        for part in (train, validation)
    )
    faults = sum(bool(one.label) for one in train)
    if min(faults, len(train) - faults) < _MIN_FAULTS or not validation:
        raise InputError(
            f"A training fold has too little: {faults} faulty and {len(train) - faults} clean "
            'turns that make a claim. Give hundreds of dialogues, in many groups, with a "fault" '
            "on each assistant message that has one."
        )
    windows = [window for one in train for window in one.windows]
    layout = Layout(
        trained_with=trained_with,
        nodes=_scales(node for window in windows for node in window.nodes),
        edges=_scales(edge for window in windows for *_, edge in window.edges),
        state=_state_scales([window.state for window in windows]),
        embedding=windows[0].vectors.shape[1],
        width=_WIDTH,
        members=_MEMBERS,
    )
    torch.manual_seed(seed)
    order = torch.randperm(len(train)).split(_BATCH)
    batches = [_batched([train[index] for index in part], layout) for part in order]
    held_out = _batched(validation, layout)
    members = (_fit_member(layout, batches, held_out, with_graph) for _ in range(_MEMBERS))
    return ServedModel(layout, torch.nn.ModuleList(members))


def _fit_member(
    layout: Layout, batches: list[_Rounds], held_out: _Rounds, with_graph: bool
) -> ServedNetwork:
    network = layout.network(_DROPOUT)
    last: Any = network.graph.classify[-1].weight
    network.graph.requires_grad_(with_graph)
    with torch.no_grad():
        last.mul_(with_graph)
        network.direct.weight.zero_()
        network.direct.bias[0] = _FIRST_BIAS
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _EPOCHS * len(batches))
    count = sum(len(batch.labels) for batch in batches)
    best, kept = np.inf, network
    for _ in range(_EPOCHS):
        network.train()
        for index in torch.randperm(len(batches)):
            optimiser.zero_grad()
            penalty = _PENALTY * network.direct.weight.square().sum()
            penalty += _GRAPH_PENALTY * last.square().sum()
            (batches[index].loss(network) + penalty / count).backward()
            optimiser.step()
            schedule.step()
        with torch.no_grad():
            loss = float(held_out.loss(network.eval()))
        if loss < best:
            best, kept = loss, copy.deepcopy(network)
    return kept


def _scales(rows: Iterable[Features]) -> Scales:
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(float(value))
    return {
        name: (float(np.mean(v)), max(float(np.std(v)), _MIN_SPREAD), min(v), max(v))
        for name, v in sorted(columns.items())
    }


def _state_scales(states: list[NDArray[np.float32]]) -> list[tuple[float, float]]:
    known = np.array([state for state in states if state.size])
    if not known.size:
        return []
    spreads = np.maximum(known.std(0), _MIN_SPREAD)
    return list(zip(known.mean(0).tolist(), spreads.tolist(), strict=True))


def _batched(rounds: Sequence[Prefixes], layout: Layout) -> _Rounds:
    return _Rounds(
        Batch.from_data_list([layout.encode(window) for one in rounds for window in one.windows]),
        _owners(rounds),
        torch.tensor([one.label for one in rounds]),
    )


def _owners(rounds: Sequence[Prefixes]) -> Tensor:
    return torch.tensor([place for place, one in enumerate(rounds) for _ in one.windows]).long()


def _of_rounds(turns: Tensor, owners: Tensor, count: int) -> Tensor:
    """A round is clean if each of its turns is; the rest is shared out as the turns' faults are."""
    clean = scatter(turns[:, :1].clamp(min=1e-9).log(), owners, dim_size=count).exp()
    faults = scatter(turns[:, 1:], owners, dim_size=count)
    return torch.cat([clean, (1 - clean) * faults / faults.sum(1, keepdim=True).clamp(min=1e-9)], 1)


def score_rounds(model: ServedModel, rounds: Sequence[Prefixes]) -> Floats:
    """Each round's probability of each class. One without a claim is clean."""
    graphs = [model.layout.encode(window) for one in rounds for window in one.windows]
    turns = torch.from_numpy(model.predict(graphs)[0]) if graphs else torch.zeros(0, len(CLASSES))
    return np.asarray(_of_rounds(turns, _owners(rounds), len(rounds)))


def score_dialogue(rounds: Floats) -> Floats:
    """The probability that a dialogue is clean; the rest is shared out as in its worst rounds."""
    faults = rounds[np.argsort(rounds[:, 0])[:WORST_TURNS], 1:].sum(0)
    score = conversation_score(1 - rounds[:, 0])
    return np.array([1 - score, *(score * faults / max(faults.sum(), 1e-9))])
