"""Frozen linear layers that are quick on a CPU, in each number format."""

import math
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

# oneDNN, and torch's layer over it, keep code for the last 1,024 shapes of input. Texts have every
# length, so that would grow by most of a gigabyte. Both read these when they are first used.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")

_BLOCK = 64
_ROTATION = torch.tensor(hadamard(_BLOCK) / math.sqrt(_BLOCK), dtype=torch.float32)
# AVX2 adds two products in 16 bits, and 2 * 255 * 64 is the most that fits.
_WEIGHT_STEPS = 64
_INPUT_STEPS = 127
_ZERO = 128
_NO_POST_OP: tuple[str, list[float], str] = ("none", [], "")


@cache
def has_onednn() -> bool:
    """Whether oneDNN's x86 kernels can be used."""
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and bool(torch.backends.mkldnn.is_available())


@cache
def has_int8() -> bool:
    """Whether the int8 kernel, which is private to torch, is there and right at its limits."""
    if not has_onednn():
        return False
    full = _rotated(torch.ones(1, _BLOCK))
    try:
        square: Tensor = Int8Linear(full, None)(full)
    except (AttributeError, RuntimeError):
        return False
    return abs(square.item() - _BLOCK) < 0.01


class Linear(nn.Module):
    """A frozen linear layer, through which gradients pass. With `gelu`, that function follows."""

    def __init__(self, weight: Tensor, bias: Tensor | None, *, gelu: bool = False) -> None:
        super().__init__()
        self._weight = weight.detach()
        self._bias = None if bias is None else bias.detach().clone()
        self._gelu = gelu

    def forward(self, x: Tensor) -> Tensor:
        return self._activated(self._product(x))

    def beside(self, down: Tensor, up: Tensor, x: Tensor) -> Tensor:
        """The layer's output, were `down @ up` added to its weights."""
        return self._activated(self._product(x).addmm_(x @ down, up))

    def plus(self, down: Tensor, up: Tensor) -> "Linear":
        """A copy with that term in its weights, which must be floats."""
        weight = self._weight.to_dense() + (down.float() @ up.float()).T
        return type(self)(weight.to(self._weight.dtype), self._bias, gelu=self._gelu)

    def _product(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self._weight, self._bias)

    def _activated(self, y: Tensor) -> Tensor:
        return nn.functional.gelu(y) if self._gelu else y


class PackedLinear(Linear):
    """Its weights are laid out once for oneDNN's kernels, and no gradient passes them.

    `nn.Linear` repacks them on every call in bfloat16, and in float32 it takes MKL, which runs at
    half speed on AMD's processors.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, *, gelu: bool = False) -> None:
        super().__init__(weight, bias, gelu=gelu)
        self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 256)

    def forward(self, x: Tensor) -> Tensor:
        return self._product(x, ("gelu", [], "none") if self._gelu else _NO_POST_OP)

    def _product(self, x: Tensor, then: tuple[str, list[float], str] = _NO_POST_OP) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *then)
        return y


class Int8Linear(Linear):
    """Takes and gives float32, and multiplies in int8. The input's width is a multiple of 64.

    A few of a transformer's channels are so large that they would round the rest to nothing. One
    rotation of inputs and weights spreads them out, and leaves the product as it is. Each token
    has a scale of its own, so a text's numbers do not depend on the others in its batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, *, gelu: bool = False) -> None:
        super().__init__(weight, None if bias is None else bias.float(), gelu=gelu)
        rotated = _rotated(self._weight.float())
        steps = _step_sizes(rotated, _WEIGHT_STEPS)
        whole = rotated.div_(steps).round_().to(torch.int8)
        self._weight = torch.ops.onednn.qlinear_prepack(whole, [256, whole.shape[1]])
        self._steps, self._zeros = steps[:, 0], torch.zeros(len(steps), dtype=torch.long)

    def _product(self, x: Tensor) -> Tensor:
        rotated = _rotated(x)
        steps = _step_sizes(rotated, _INPUT_STEPS)
        whole = rotated.div_(steps).add_(_ZERO + 0.5).to(torch.uint8)
        weights = (self._weight, self._steps, self._zeros)
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, _ZERO, *weights, None, 1.0, 0, torch.float32, *_NO_POST_OP
        )
        y = y.mul_(steps) if self._bias is None else torch.addcmul(self._bias, y, steps, out=y)
        return y.view(*x.shape[:-1], len(self._steps))


class LearningInt8Linear(Linear):
    """Gradients pass it, and are multiplied in int8 too. Both widths are multiples of 64."""

    def __init__(self, weight: Tensor, bias: Tensor | None, *, gelu: bool = False) -> None:
        super().__init__(torch.empty(0), None, gelu=gelu)
        self._forth, self._back = Int8Linear(weight, bias), Int8Linear(weight.T, None)

    def _product(self, x: Tensor) -> Tensor:
        through: Callable[..., Tensor] = _Through.apply
        return through(x, self._forth, self._back)


class _Through(torch.autograd.Function):
    """A linear map, and its transpose for the gradient."""

    @staticmethod
    def forward(context: Any, x: Tensor, forth: Linear, back: Linear) -> Tensor:
        context.back = back
        # torch lets nobody add to the output while that is a view.
        return forth.forward(x).detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.back(gradient), None, None


def _rotated(x: Tensor) -> Tensor:
    return (x.detach().reshape(-1, _BLOCK) @ _ROTATION).view(-1, x.shape[-1])


def _step_sizes(rows: Tensor, count: int) -> Tensor:
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    return largest.div_(count).clamp_(min=1e-20)


def joined(
    layers: Sequence[nn.Linear], dtype: torch.dtype, *, packs: bool = True, gelu: bool = False
) -> Linear:
    """Layers that read one input, as one layer with their outputs side by side."""
    weight = torch.cat([layer.weight for layer in layers])
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    can_pack = weight.is_cpu and has_onednn()
    if dtype == torch.int8:
        widths = weight.shape[1:] if packs else weight.shape
        if can_pack and not any(width % _BLOCK for width in widths):
            return (Int8Linear if packs else LearningInt8Linear)(weight, bias, gelu=gelu)
        dtype = torch.float32
    can_pack = can_pack and (dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported())
    kind = PackedLinear if packs and can_pack else Linear
    return kind(weight.to(dtype), None if bias is None else bias.to(dtype), gelu=gelu)


def pack_linears(model: nn.Module, dtype: torch.dtype) -> None:
    """Swap every `nn.Linear` below `model` in place."""
    for name, child in list(model.named_children()):
        if type(child) is nn.Linear:
            setattr(model, name, joined([child], dtype))
        else:
            pack_linears(child, dtype)
