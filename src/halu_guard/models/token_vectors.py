"""The vectors that an embedder has for its tokens before any of its layers reads them."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from numpy.typing import NDArray

from halu_guard.models.devices import using
from halu_guard.models.loading import encodable
from halu_guard.schema.deadline import stop_if_late

_REMEMBERED_BYTES = 16 * 2**20
# What Python spends on an entry, beside its text and its ids.
_ENTRY_BYTES = 400
_TEXTS_AT_ONCE = 256


class TokenVectors:
    """`lock` is held by whoever else uses the tokenizer, which changes its settings as it works."""

    def __init__(self, tokenizer: Any, table: torch.Tensor, lock: threading.Lock) -> None:
        self.count = len(table)
        self._tokenizer, self._table, self._lock = tokenizer, table.detach(), lock
        self._recent: LRUCache[str, tuple[int, NDArray[np.int32]]] = LRUCache(
            _REMEMBERED_BYTES, lambda known: known[0] + known[1].nbytes + _ENTRY_BYTES
        )

    def ids(self, texts: Sequence[str]) -> list[NDArray[np.int32]]:
        """The first tokens of each text, as many as the model reads, without any special one."""
        found: list[NDArray[np.int32]] = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            stop_if_late()
            with self._lock:
                found += self._ids(texts[start : start + _TEXTS_AT_ONCE])
        return found

    def vectors(self, ids: NDArray[np.integer]) -> NDArray[np.float32]:
        """A row for each token."""
        with using(str(self._table.device)):
            return self._table[torch.from_numpy(ids)].float().cpu().numpy()

    def _ids(self, texts: Sequence[str]) -> list[NDArray[np.int32]]:
        known = {text: self._recent[text][1] for text in texts if text in self._recent}
        if new := [text for text in texts if text not in known]:
            tokens = self._tokenizer(
                list(map(encodable, new)), add_special_tokens=False, truncation=True
            )
            for text, ids in zip(new, tokens["input_ids"], strict=True):
                known[text] = np.array(ids, np.int32)
                if len(text) < _REMEMBERED_BYTES // 100:
                    self._recent[text] = len(text), known[text]
        return [known[text] for text in texts]
