"""What the proxy computed for the latest replies, so that a longer one pays only for its end."""

from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache
from torch import Tensor
from transformers.cache_utils import DynamicLayer

Rows = dict[str, Tensor]

# One whole window of the default proxy in fp32, or about six usual exchanges in half precision.
_BYTES = 48 * 2**20
# Fewer shared tokens save next to nothing.
_WORTHWHILE = 16


@dataclass(frozen=True)
class Prefix:
    """`rows` describe the tokens after the context. `states` are transformers' keys and values."""

    ids: list[int]
    rows: Rows
    states: Any = None

    @property
    def size(self) -> int:
        """In bytes."""
        layers = self.states.layers if self.states is not None else ()
        kept = [*self.rows.values(), *(one for each in layers for one in (each.keys, each.values))]
        return sum(tensor.untyped_storage().nbytes() for tensor in kept) + 80 * len(self.ids)


class Prefixes:
    """The newest window for each context. The lock of the model that fills it guards it too."""

    def __init__(self) -> None:
        self._kept: LRUCache[tuple[int, ...], Prefix] = LRUCache(_BYTES, lambda one: one.size)

    def take(self, ids: list[int], first: int) -> Prefix | None:
        """Remove what is known of `ids`, whose context ends at `first`.

        Unless that is all of them, its `states` stop one token short: that token's logits are not
        kept, and describe the next.
        """
        kept = self._kept.pop(tuple(ids[:first]), None)
        if kept is None or kept.ids == ids:
            return kept
        pairs = zip(kept.ids, ids[:-1], strict=False)
        shared = next((n for n, (a, b) in enumerate(pairs) if a != b), None)
        shared = min(len(kept.ids), len(ids) - 1) if shared is None else shared
        if kept.states is None or shared < _WORTHWHILE:
            return None
        for layer in kept.states.layers:
            layer.keys = layer.keys[..., : shared - 1, :]
            layer.values = layer.values[..., : shared - 1, :]
        rows = {name: values[: shared - first] for name, values in kept.rows.items()}
        return Prefix(ids[:shared], rows, kept.states)

    def keep(self, prefix: Prefix, first: int) -> None:
        """States are dropped if they cannot be cut back, as with a sliding or recurrent layer."""
        layers = getattr(prefix.states, "layers", None) or [None]
        is_plain = all(type(layer) is DynamicLayer and layer.is_initialized for layer in layers)
        if not is_plain or prefix.size > _BYTES:
            prefix = Prefix(prefix.ids, prefix.rows)
        if prefix.size <= _BYTES:
            self._kept[tuple(prefix.ids[:first])] = prefix
