"""The number format that a model runs in, and linear layers that are quick in it."""

import os
from functools import cache

import torch
from torch import Tensor, nn

# oneDNN, and torch's layer over it, keep code for the last 1,024 shapes of input. Texts have every
# length, so that would grow by most of a gigabyte. Both read these when they are first used.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")


def pick_dtype(precision: str, device: str) -> torch.dtype:
    """For "auto", half precision wherever the hardware has instructions for it."""
    if precision == "fp32":
        return torch.float32
    if device.startswith(("cuda", "mps")):
        return torch.bfloat16 if _gpu_has_bf16(device) else torch.float16
    return torch.bfloat16 if _has_bf16() else torch.float32


def _gpu_has_bf16(device: str) -> bool:
    """It is the safer of the two: some models overflow float16."""
    return device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] >= 8


@cache
def _has_bf16() -> bool:
    # Elsewhere bfloat16 is emulated, and slower than float32.
    return _has_onednn() and bool(torch.cpu._is_avx512_bf16_supported())


@cache
def _has_onednn() -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and bool(torch.backends.mkldnn.is_available())


class PackedLinear(nn.Module):
    """A frozen linear layer. On x86 its weights are laid out once for oneDNN's kernels.

    `nn.Linear` repacks them on every call in bfloat16, and in float32 it takes MKL, which runs at
    half speed on AMD's processors. No gradient passes through packed weights.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, *, packs: bool = True) -> None:
        super().__init__()
        self._bias = None if bias is None else bias.detach()
        self._weight = weight.detach()
        self._is_packed = packs and weight.device.type == "cpu" and _has_onednn()
        if self._is_packed:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 256)

    def forward(self, x: Tensor) -> Tensor:
        if not self._is_packed:
            return nn.functional.linear(x, self._weight, self._bias)
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, "none", [], "")
        return y


def pack_linears(model: nn.Module) -> None:
    """Swap every `nn.Linear` below `model` in place."""
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, PackedLinear(child.weight, child.bias))
