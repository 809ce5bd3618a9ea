"""A quicker, numerically equal form of DeBERTa's relative-position attention, for inference."""

import math
from typing import Any

import torch
from torch import Tensor


class _PositionBias:
    """Projects the position table once, and multiplies by just the distances that a batch holds.

    The stock layer projects all 512 positions on every call and scores each token against all of
    them, which is much of the work on texts as short as a claim and its evidence.
    """

    def __init__(self, attention: Any, table: Tensor) -> None:
        self._heads: int = attention.num_attention_heads
        self._centre: int = attention.pos_ebd_size
        self._keys = self._by_head(attention.key_proj(table))
        self._queries = self._by_head(attention.query_proj(table))

    def _by_head(self, projected: Tensor) -> Tensor:
        return projected.view(len(projected), self._heads, -1).permute(1, 2, 0).contiguous()

    def __call__(
        self, query: Tensor, key: Tensor, distance: Tensor, _table: Tensor, scale_factor: int
    ) -> Tensor:
        length, width = query.shape[-2:]
        index = (distance.reshape(length, length) + self._centre).clamp(0, 2 * self._centre - 1)
        low, high = int(index.min()), int(index.max()) + 1
        scale = math.sqrt(width * scale_factor)

        def against(content: Tensor, positions: Tensor, where: Tensor) -> Tensor:
            scores = content.view(-1, self._heads, length, width) @ (
                positions[..., low:high] / scale
            )
            return scores.gather(-1, (where - low).expand(*scores.shape[:2], -1, -1))

        bias = against(query, self._keys, index)
        bias += against(key, self._queries, index.T).transpose(-1, -2)
        return bias.view(-1, length, length)


def speed_up(model: Any) -> None:
    """Swap the position bias of a DeBERTa-v3 model in place; leave any other model as it is."""
    config = model.config
    if (
        config.model_type != "deberta-v2"
        or not getattr(config, "relative_attention", False)
        or not getattr(config, "share_att_key", False)
        or set(config.pos_att_type or ()) != {"c2p", "p2c"}
    ):
        return
    encoder = model.base_model.encoder
    with torch.no_grad():
        table = encoder.get_rel_embedding()
        for layer in encoder.layer:
            attention = layer.attention.self
            attention.disentangled_attention_bias = _PositionBias(attention, table)
