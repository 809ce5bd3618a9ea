"""Sentence embeddings, which find evidence that shares meaning but not words with a claim."""

import threading
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from halu_guard.models.batching import Batcher
from halu_guard.models.cache import Arrays, OutputCache
from halu_guard.models.devices import probed, using
from halu_guard.models.lanes import fair_share
from halu_guard.models.linear import pack_linears
from halu_guard.models.loading import (
    encodable,
    leave_file,
    no_progress_bars,
    once,
    require_words,
)
from halu_guard.models.precision import floats_of, pick_dtype
from halu_guard.models.store import from_files, version_of
from halu_guard.models.token_vectors import TokenVectors
from halu_guard.schema.deadline import stop_if_late

_PROBE = ["Yes.", "The ferry holds 120 people, and leaves at nine on every day but Sunday."]


class Embedder:
    """Any sentence-transformers model."""

    def __init__(self, name: str, device: str, cache: OutputCache, precision: str = "fp32") -> None:
        # That library's own models go by their last names too.
        is_short = "/" not in name and not Path(name).is_dir()
        self.name = f"sentence-transformers/{name}" if is_short else name
        self._device = device
        self._dtype = pick_dtype(precision, device)
        self._cache = cache

    @cached_property
    def key(self) -> str:
        """What its outputs depend on, beside the text."""
        return f"embedder {self.name} {version_of('embedding', self.name)} {self._dtype}"

    def load(self) -> "_Encoder":
        """Download and load the model now, not on first use."""
        return once(
            (self.key, self._device),
            lambda: probed(self.name, self._build, _probe, self._device, self._dtype),
        )

    def _build(self, device: str, dtype: torch.dtype) -> "_Encoder":
        model = from_files("embedding", self.name, partial(_read, device))
        pack_linears(model.to(floats_of(dtype)), dtype)
        leave_file(model)
        # The library loops over the batches itself.
        model[0].register_forward_pre_hook(lambda *_: stop_if_late())
        return _Encoder(model, device)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector per text."""
        outputs = self._cache.fetch(self.key, texts, lambda new: self.load()(new))
        return np.array([output["vector"] for output in outputs], dtype=np.float32)


class _Encoder(Batcher[str, Arrays]):
    """A model that is no transformer has no `tokens`, and embeds quickly enough without them."""

    def __init__(self, model: Any, device: str) -> None:
        lock = threading.Lock()
        super().__init__(partial(_encode, model, device, lock))
        self.tokens: TokenVectors | None = None
        if encoder := getattr(model[0], "auto_model", None):
            self.tokens = TokenVectors(model.tokenizer, encoder.get_input_embeddings().weight, lock)


def _read(device: str, folder: Path) -> Any:
    from sentence_transformers import SentenceTransformer

    with no_progress_bars():
        model = SentenceTransformer(str(folder), device=device, local_files_only=True)
    if encoder := getattr(model[0], "auto_model", None):
        require_words(model.tokenizer, encoder.config)
    return model


def _probe(encode: Batcher[str, Arrays]) -> NDArray[Any]:
    return np.array([output["vector"] for output in encode(_PROBE)])


def _encode(model: Any, device: str, lock: threading.Lock, texts: list[str]) -> list[Arrays]:
    with lock, using(device), fair_share():
        vectors = model.encode(
            [encodable(text) for text in texts],
            batch_size=8 if device == "cpu" else 128,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
    return [{"vector": vector.astype(np.float16)} for vector in vectors]
