"""Fit a low-rank adapter, so that an NLI model judges claims as the annotators of replies do."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import torch
from torch import Tensor

from halu_guard.models.deberta import Deberta

_BATCH = 16
_WARM_UP = 0.05
# The lowest third of the layers stays as it is, which spares that much of the backward pass.
_FROZEN_SHARE = 1 / 3


def new_adapter(model: Deberta, rank: int) -> dict[str, Tensor]:
    """One that changes nothing yet."""
    chance = torch.Generator().manual_seed(0)
    tensors: dict[str, Tensor] = {}
    layers = list(model.sizes.items())
    for name, (width_in, width_out) in layers[round(_FROZEN_SHARE * len(layers)) :]:
        down = (2 * torch.rand(width_in, rank, generator=chance) - 1) / math.sqrt(width_in)
        tensors |= {f"{name}.down": down, f"{name}.up": torch.zeros(rank, width_out)}
    return tensors


def fit_adapter(
    model: Deberta,
    start: Mapping[str, Tensor],
    texts: Sequence[Sequence[int]],
    allowed: Tensor,
    *,
    rate: float,
    progress: Callable[[list[int]], Iterable[int]] = iter,
) -> dict[str, Tensor]:
    """One pass. `allowed[i, c]` says whether class c is right for text i; any of several may be."""
    tensors = {
        name: one.to(allowed.device, torch.float32, copy=True).requires_grad_()
        for name, one in start.items()
    }
    optimiser = torch.optim.AdamW(tensors.values(), lr=rate, weight_decay=0.01, fused=True)
    order = torch.randperm(len(texts), generator=torch.Generator().manual_seed(0)).tolist()
    for first in progress(list(range(0, len(texts), _BATCH))):
        batch, done = order[first : first + _BATCH], first / len(texts)
        optimiser.param_groups[0]["lr"] = rate * min(done / _WARM_UP + 0.02, 1 - done)
        logits = model.adapted(tensors)([texts[index] for index in batch])
        log_p = logits.log_softmax(-1)
        loss = -log_p.masked_fill(~allowed[batch], -math.inf).logsumexp(-1).mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(tensors.values(), 1.0)
        optimiser.step()
    return {name: one.detach().half().cpu() for name, one in tensors.items()}


def mean_adapter(adapters: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """The mean of the adapters' terms, exactly: their ranks are set side by side."""
    return {
        name: torch.cat([adapter[name] for adapter in adapters], dim=1)
        if name.endswith(".down")
        else torch.cat([adapter[name] for adapter in adapters]) / len(adapters)
        for name in adapters[0]
    }
