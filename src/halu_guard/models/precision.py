"""The number format that a model runs in, and linear layers that are quick in it."""

import os
from collections.abc import Sequence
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
    half speed on AMD's processors. No gradient passes through packed weights. With `gelu`, that
    function follows in the same pass.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, *, packs: bool = True, gelu: bool = False
    ) -> None:
        super().__init__()
        self._bias = None if bias is None else bias.detach().clone()
        self._gelu = gelu
        self._is_packed = packs and weight.device.type == "cpu" and _has_onednn()
        self._weight = weight.detach()
        if self._is_packed:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 256)

    def forward(self, x: Tensor) -> Tensor:
        return self._run(x, self._gelu)

    def beside(self, down: Tensor, up: Tensor, x: Tensor) -> Tensor:
        """The layer's output, were `down @ up` added to its weights."""
        y = self._run(x, gelu=False).addmm_(x @ down, up)
        return nn.functional.gelu(y) if self._gelu else y

    def plus(self, down: Tensor, up: Tensor) -> "PackedLinear":
        """A copy with that term in its weights."""
        weight = self._weight.to_dense() + (down.float() @ up.float()).T
        return PackedLinear(weight.to(self._weight.dtype), self._bias, gelu=self._gelu)

    def _run(self, x: Tensor, gelu: bool) -> Tensor:
        if not self._is_packed:
            y = nn.functional.linear(x, self._weight, self._bias)
            return nn.functional.gelu(y) if gelu else y
        then: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
        fused: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *then)
        return fused


def joined(layers: Sequence[nn.Linear], dtype: torch.dtype, **options: bool) -> PackedLinear:
    """Layers that read one input, as one layer with their outputs side by side."""
    weight = torch.cat([layer.weight for layer in layers]).to(dtype)
    return PackedLinear(weight, torch.cat([layer.bias for layer in layers]).to(dtype), **options)


def pack_linears(model: nn.Module) -> None:
    """Swap every `nn.Linear` below `model` in place."""
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, PackedLinear(child.weight, child.bias))
