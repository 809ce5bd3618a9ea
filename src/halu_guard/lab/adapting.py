"""Fit a low-rank adapter, so that an NLI model judges claims as the annotators of replies do."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import torch
from torch import Tensor

from halu_guard.models.deberta import Deberta

_BATCH = 16
_RANK = 16
_RATE = 1.5e-3
_WARM_UP = 0.05
# The lowest third of the layers stays as it is, which spares that much of the backward pass.
_FROZEN_SHARE = 1 / 3


def fit_adapter(
    model: Deberta,
    texts: Sequence[Sequence[int]],
    allowed: Tensor,
    progress: Callable[[list[int]], Iterable[int]] = iter,
) -> dict[str, Tensor]:
    """One pass. `allowed[i, c]` says whether class c is right for text i; any of several may be."""
    chance = torch.Generator().manual_seed(0)
    tensors: dict[str, Tensor] = {}
    layers = list(model.sizes.items())
    for name, (width_in, width_out) in layers[round(_FROZEN_SHARE * len(layers)) :]:
        down = (2 * torch.rand(width_in, _RANK, generator=chance) - 1) / math.sqrt(width_in)
        tensors |= {f"{name}.down": down, f"{name}.up": torch.zeros(_RANK, width_out)}
    tensors = {name: one.to(allowed.device).requires_grad_() for name, one in tensors.items()}
    optimiser = torch.optim.AdamW(tensors.values(), lr=_RATE, weight_decay=0.01, fused=True)
    order = torch.randperm(len(texts), generator=chance).tolist()
    for start in progress(list(range(0, len(texts), _BATCH))):
        batch, done = order[start : start + _BATCH], start / len(texts)
        optimiser.param_groups[0]["lr"] = _RATE * min(done / _WARM_UP + 0.02, 1 - done)
        logits, _ = model.adapted(tensors)([texts[index] for index in batch])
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
