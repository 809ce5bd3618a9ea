"""The number format that a model runs in."""

import torch

from halu_guard.models.linear import has_int8, has_onednn


def pick_dtype(precision: str, device: str) -> torch.dtype:
    """For "auto", the quickest format that the hardware has instructions for."""
    if precision == "fp32":
        return torch.float32
    if device.startswith(("cuda", "mps")):
        return torch.bfloat16 if _gpu_has_bf16(device) else torch.float16
    # Without those instructions bfloat16 is emulated, and slower than float32.
    if has_onednn() and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.int8 if has_int8() else torch.float32


def floats_of(dtype: torch.dtype) -> torch.dtype:
    """The format of all but the linear layers' products, which alone are made in int8."""
    return dtype if dtype.is_floating_point else torch.float32


def _gpu_has_bf16(device: str) -> bool:
    """It is the safer of the two: some models overflow float16."""
    return device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] >= 8
