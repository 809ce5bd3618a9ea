"""The device that models run on, and what it takes to trust a GPU."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from halu_guard.schema.errors import InputError, first_line

Model = TypeVar("Model")

# In a probability, or in an entry of a unit vector. Rounding to bfloat16 stays well within it.
_TOLERANCE = 0.05

_log = logging.getLogger("halu_guard")
_mps = threading.RLock()


def pick_device(wanted: str | None) -> str:
    """The device that was asked for, once it is seen to work; else CUDA, or else the CPU."""
    if wanted is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        with using(str(wanted)):
            torch.zeros(1, device=wanted).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f'The device "{wanted}" cannot be used: {first_line(error)}. '
            'Use "cpu", or leave the device out to have one picked.'
        ) from error
    return str(wanted)


def using(device: str) -> AbstractContextManager[object]:
    """Around all work on a device. torch lets only one thread at a time use MPS."""
    return _mps if device.startswith("mps") else nullcontext()


def probed(
    name: str,
    build: Callable[[str, torch.dtype], Model],
    probe: Callable[[Model], NDArray[Any]],
    device: str,
    dtype: torch.dtype,
) -> Model:
    """`build(device, dtype)`, or float32 if a GPU's answers to a fixed probe differ from that."""
    if device == "cpu" or dtype == torch.float32:
        with using(device):
            return build(device, dtype)
    # On the CPU, since a GPU may have room for the model only in half precision.
    expected = probe(build("cpu", torch.float32))
    with using(device):
        try:
            model = build(device, dtype)
            if np.allclose(probe(model), expected, rtol=0, atol=_TOLERANCE):
                return model
            del model
        except (RuntimeError, TypeError) as error:  # Not every kernel exists in half precision.
            _log.debug("The probe failed: %s", first_line(error))
        _log.warning('"%s" is not exact enough in %s on %s; it uses float32.', name, dtype, device)
        return build(device, torch.float32)
