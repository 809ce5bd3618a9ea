"""Fit the judge's adapter and its outputs."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from halu_guard.evidence.matching import Mark
from halu_guard.models.judge_network import CLASSES, Encoded, Weights, encode, forward
from halu_guard.models.nli import Classifier
from halu_guard.training.judge.examples import Example

_RANK = 32
# The layers below this one stay as they are, which spares their backward pass.
_FIRST_ADAPTED = 4
_MARKED_LAYERS = (4, 7)
_RATE = 5e-4
# Each kind of tensor learns at this multiple of the rate.
_RATES = {"marks": 6.0, "up": 2.0, "pool": 0.2}
_PASS_TOKENS = 900
_WEIGHT_OF_TOKENS = 0.5
_WEIGHT_OF_ACTIONS = 0.3


def new_weights(classifier: Classifier) -> dict[str, Tensor]:
    """Weights with which the judge says what the NLI model's own outputs say."""
    model, chance = classifier.deberta, torch.Generator().manual_seed(0)
    assert model is not None and isinstance(model.head, torch.nn.Sequential)
    weights: dict[str, Tensor] = {}
    for name, (width_in, width_out) in model.sizes.items():
        if int(name.partition(".")[0]) >= _FIRST_ADAPTED:
            down = (2 * torch.rand(width_in, _RANK, generator=chance) - 1) / math.sqrt(width_in)
            weights |= {f"{name}.down": down, f"{name}.up": torch.zeros(_RANK, width_out)}
    pool, pool_bias, classes, classes_bias = (one.cpu() for one in model.head.parameters())
    width = len(pool)
    outputs, bias = torch.zeros(width, len(CLASSES)), torch.full((len(CLASSES),), -2.0)
    outputs[:, :3], bias[:3] = classes[classifier.order].T, classes_bias[classifier.order]
    weights |= {f"{depth}.marks": torch.zeros(len(Mark), width) for depth in _MARKED_LAYERS}
    weights |= {"token": torch.zeros(width), "token_bias": torch.tensor(-2.0)}
    weights |= {"pool": torch.cat([pool.T, torch.zeros(2 * width, width)]), "pool_bias": pool_bias}
    return weights | {"classes": outputs, "classes_bias": bias}


class Trainer:
    """`classifier` must let gradients pass."""

    def __init__(self, classifier: Classifier, weights: Weights, device: str) -> None:
        self._classifier = classifier
        self.weights = {
            name: one.detach().to(device, torch.float32, copy=True).contiguous().requires_grad_()
            for name, one in weights.items()
        }
        groups = [
            {"params": [one], "share": _RATES.get(name.rpartition(".")[2], 1.0)}
            for name, one in self.weights.items()
        ]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.02, fused=True)

    def step(self, examples: Sequence[Example], rate: float, pool: Executor) -> float:
        """Learn from a batch at a share of the full rate. Returns the mean loss."""
        encoded = [encode(self._classifier, example.question) for example in examples]
        passes = 2 * math.ceil(sum(len(one.tokens) for one in encoded) / _PASS_TOKENS / 2)
        parts = [
            (examples[n::passes], encoded[n::passes]) for n in range(min(passes, len(encoded)))
        ]
        total = 0.0
        for loss, gradients in pool.map(self._gradients, *zip(*parts, strict=True)):
            total += loss
            for weight, gradient in zip(self.weights.values(), gradients, strict=True):
                share = gradient.div_(len(examples))
                weight.grad = share.contiguous() if weight.grad is None else weight.grad.add_(share)
        for group in self.optimiser.param_groups:
            group["lr"] = _RATE * rate * group["share"]
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return total / len(examples)

    @property
    def steps(self) -> int:
        """How many it has taken, before a `restore` too."""
        return int(self.optimiser.state[self.weights["token"]].get("step", 0))

    def state(self) -> dict[str, Tensor]:
        """The weights, and what the optimiser knows of each."""
        return {
            f"{name}/{part}": tensor.detach().cpu()
            for name, weight in self.weights.items()
            for part, tensor in {"weight": weight, **self.optimiser.state[weight]}.items()
        }

    def restore(self, state: Weights) -> None:
        """Go on from a `state`."""
        for key, tensor in state.items():
            name, _, part = key.partition("/")
            weight = self.weights[name]
            if part == "weight":
                weight.data.copy_(tensor)
            else:
                self.optimiser.state[weight][part] = tensor.to(weight.device, copy=True)

    def _gradients(
        self, examples: Sequence[Example], encoded: Sequence[Encoded]
    ) -> tuple[float, Sequence[Tensor]]:
        assert self._classifier.deberta is not None
        model = self._classifier.deberta.adapted(self.weights, positions=False)
        loss = _loss(examples, encoded, *forward(model, self.weights, encoded))
        return loss.item(), torch.autograd.grad(loss, list(self.weights.values()))


def _loss(
    examples: Sequence[Example], encoded: Sequence[Encoded], classes: Tensor, words: list[Tensor]
) -> Tensor:
    device, labels = classes.device, [example.labelled for example in examples]
    log_p = classes[:, :-1].log_softmax(-1)
    allowed = torch.tensor([one.allowed for one in labels], device=device)
    # Whether a claim is at fault matters more than which of the two faults it has.
    faults = torch.tensor([False, True, True, False], device=device)
    wider = allowed | (faults & allowed[:, 1:3].any(1, keepdim=True) & ~allowed[:, 3:])
    loss = -log_p.masked_fill(~torch.stack([allowed, wider]), -math.inf).logsumexp(-1).mean(0).sum()
    known = [place for place, one in enumerate(labels) if one.is_action is not None]
    acts = torch.tensor([float(bool(labels[place].is_action)) for place in known], device=device)
    loss += _WEIGHT_OF_ACTIONS * binary_cross_entropy_with_logits(
        classes[known, -1], acts, reduction="sum"
    )
    for example, tokens, said in zip(examples, encoded, words, strict=True):
        loss += _WEIGHT_OF_TOKENS * _token_loss(example, tokens, said)
    return loss


def _token_loss(example: Example, encoded: Encoded, logits: Tensor) -> Tensor:
    """The words at fault count as much as all the others."""
    if example.faults is None:
        return logits.new_zeros(())
    wrong = logits.new_tensor(
        [any(a < end and start < b for a, b in example.faults) for start, end in encoded.offsets]
    )
    right = 1 - wrong
    weights = wrong / wrong.sum().clamp(min=1) + 2 * right / right.sum().clamp(min=1)
    return binary_cross_entropy_with_logits(logits, wrong, weights, reduction="sum")
