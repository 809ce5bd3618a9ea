"""Sentence embeddings, which find evidence that shares meaning but not words with a claim."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halu_guard.models.cache import Arrays, OutputCache
from halu_guard.models.loading import encodable, once, pretrained
from halu_guard.models.precision import pack_linears, pick_dtype

_lock = threading.Lock()


class Embedder:
    """Any sentence-transformers model."""

    def __init__(self, name: str, device: str, cache: OutputCache, precision: str = "fp32") -> None:
        self.name = name
        self._device = device
        self._dtype = pick_dtype(precision, device)
        self._cache = cache

    def load(self) -> Any:
        """Download and load the model now, not on first use."""

        def load(offline: bool) -> Any:
            from sentence_transformers import SentenceTransformer

            model = SentenceTransformer(self.name, device=self._device, local_files_only=offline)
            pack_linears(model.to(self._dtype))
            return model

        key = ("embedder", self.name, self._device, str(self._dtype))
        return once(key, lambda: pretrained("embedding", self.name, load))

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector per text."""
        outputs = self._cache.fetch(f"embedder {self.name} {self._dtype}", texts, self._encode)
        return np.array([output["vector"] for output in outputs], dtype=np.float32)

    def _encode(self, texts: list[str]) -> list[Arrays]:
        model = self.load()
        with _lock:
            vectors = model.encode(
                [encodable(text) for text in texts],
                batch_size=8 if self._device == "cpu" else 128,
                normalize_embeddings=True,
                show_progress_bar=False,
            )
        return [{"vector": vector.astype(np.float16)} for vector in vectors]
