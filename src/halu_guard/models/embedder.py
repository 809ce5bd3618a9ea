"""Sentence embeddings, which find evidence that shares meaning but not words with a claim."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halu_guard.models.batching import Batcher
from halu_guard.models.cache import Arrays, OutputCache
from halu_guard.models.lanes import fair_share
from halu_guard.models.linear import pack_linears
from halu_guard.models.loading import encodable, leave_file, once, pretrained
from halu_guard.models.precision import floats_of, pick_dtype


class Embedder:
    """Any sentence-transformers model."""

    def __init__(self, name: str, device: str, cache: OutputCache, precision: str = "fp32") -> None:
        self.name = name
        self._device = device
        self._dtype = pick_dtype(precision, device)
        self._cache = cache

    def load(self) -> Batcher[str, Arrays]:
        """Download and load the model now, not on first use."""

        def load(offline: bool) -> Batcher[str, Arrays]:
            from sentence_transformers import SentenceTransformer

            model = SentenceTransformer(self.name, device=self._device, local_files_only=offline)
            pack_linears(model.to(floats_of(self._dtype)), self._dtype)
            leave_file(model)
            return Batcher(partial(_encode, model, 8 if self._device == "cpu" else 128))

        key = ("embedder", self.name, self._device, str(self._dtype))
        return once(key, lambda: pretrained("embedding", self.name, load))

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector per text."""
        key = f"embedder {self.name} {self._dtype}"
        outputs = self._cache.fetch(key, texts, lambda new: self.load()(new))
        return np.array([output["vector"] for output in outputs], dtype=np.float32)


def _encode(model: Any, batch: int, texts: list[str]) -> list[Arrays]:
    with fair_share():
        vectors = model.encode(
            [encodable(text) for text in texts],
            batch_size=batch,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
    return [{"vector": vector.astype(np.float16)} for vector in vectors]
