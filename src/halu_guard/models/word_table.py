"""A model's word embeddings, read from its file row by row.

They are most of a small DeBERTa, and a check needs a few hundred of their 128,000 rows.
"""

import json
import os
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor

Lookup = Callable[[Sequence[int]], Tensor]

_FILE = "model.safetensors"
_DTYPES = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}


def word_table(folder: str, weight: Tensor) -> Lookup:
    """The rows of `weight`, which was loaded from the model's files in `folder`."""
    path = Path(folder, _FILE)
    if folder and weight.is_cpu and hasattr(os, "pread") and path.is_file():
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(size))
        key = next((key for key in header if key.endswith("word_embeddings.weight")), None)
        if key and _DTYPES.get(header[key]["dtype"]) == weight.dtype:
            return _OnDisk(path, 8 + size + header[key]["data_offsets"][0], weight)
    return lambda ids: weight[torch.tensor(ids, device=weight.device)]


class _OnDisk:
    def __init__(self, path: Path, start: int, weight: Tensor) -> None:
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        self._start, self._dtype = start, weight.dtype
        self._size = weight.shape[1] * weight.element_size()

    def __call__(self, ids: Sequence[int]) -> Tensor:
        rows = {
            token: os.pread(self._file, self._size, self._start + token * self._size)
            for token in set(ids)
        }
        content = bytearray().join(rows[token] for token in ids)
        return torch.frombuffer(content, dtype=self._dtype).view(len(ids), -1)
