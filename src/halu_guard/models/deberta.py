"""DeBERTa-v3 as a classifier of short pairs: the stock model's numbers, with less work.

The stock layers project all 512 positions on every call, score each token against all of them,
pad every pair to the longest, and run the last layer for tokens that nobody reads.
"""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from halu_guard.models.linear import Linear, joined
from halu_guard.models.precision import floats_of
from halu_guard.models.word_table import word_table

Map = Callable[[Tensor], Tensor]

MAX_TOKENS = 512
_SMALL_WIDTH = 384


def is_supported(config: Any) -> bool:
    """Whether a model has DeBERTa-v3's architecture, which `Deberta` takes for granted."""
    return (
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and getattr(config, "position_buckets", -1) > 0
        and not getattr(config, "conv_kernel_size", 0)
        and not config.position_biased_input
        and not config.type_vocab_size
        and getattr(config, "embedding_size", config.hidden_size) == config.hidden_size
        and config.hidden_act == config.pooler_hidden_act == "gelu"
    )


@dataclass(frozen=True)
class _Layer:
    project: Map
    merge: Map
    widen: Map
    narrow: Map
    after_attention: Map
    after_mixing: Map


class Deberta:
    """Takes the weights of a `DebertaV2ForSequenceClassification`, which may then be dropped.

    Sums and norms stay in float32. `learns` lets gradients reach an adapter.
    """

    def __init__(self, model: Any, dtype: torch.dtype, *, learns: bool = False) -> None:
        def linear(*layers: nn.Linear, gelu: bool = False) -> Linear:
            return joined(layers, dtype, packs=not learns, gelu=gelu)

        base, config = model.requires_grad_(False).base_model, model.config
        self._dtype, self._heads = floats_of(dtype), config.num_attention_heads
        self._learns = learns
        is_small = config.hidden_size <= _SMALL_WIDTH
        self._copies = is_small and dtype.is_floating_point and not learns
        self._words = word_table(model.name_or_path, base.embeddings.word_embeddings.weight)
        self._norm = _own(base.embeddings.LayerNorm)
        self._layers = [
            _Layer(
                linear(own.query_proj, own.key_proj, own.value_proj),
                linear(layer.attention.output.dense),
                linear(layer.intermediate.dense, gelu=True),
                linear(layer.output.dense),
                _own(layer.attention.output.LayerNorm),
                _own(layer.output.LayerNorm),
            )
            for layer in base.encoder.layer
            for own in [layer.attention.self]
        ]
        self.head = _own(nn.Sequential(model.pooler.dense, nn.GELU(), model.classifier))
        self._positions = _by_distance(base.encoder).to(self._dtype)
        self._tables: dict[int, tuple[Tensor, Tensor]] = {}
        self._unadapted: Deberta | None = None
        narrow, wide = config.hidden_size, config.intermediate_size
        sizes = {"project": (narrow, 3 * narrow), "merge": (narrow, narrow)}
        sizes |= {"widen": (narrow, wide), "narrow": (wide, narrow)}
        # The widths in and out of each linear layer, by the name that an adapter knows it by.
        self.sizes = {
            f"{depth}.{name}": size
            for depth in range(len(self._layers))
            for name, size in sizes.items()
        }

    def adapted(self, adapter: Mapping[str, Tensor], *, positions: bool = True) -> "Deberta":
        """This model with a low-rank term, NAME.down times NAME.up, beside the layers it names.

        Small layers are copied with the term in them, which is quicker. Large ones are shared, and
        so are those in int8, which would be rounded twice. Without `positions`, the term does not
        reach the position embeddings, whose projections are then shared too.
        """
        other = copy.copy(self)
        other._layers, other._tables = list(self._layers), {}
        other._unadapted = None if positions else self
        for key in (key for key in self.sizes if f"{key}.down" in adapter):
            depth, name = key.split(".")
            layer = other._layers[int(depth)]
            down, up = (adapter[f"{key}.{part}"].to(self._positions) for part in ("down", "up"))
            linear = getattr(layer, name)
            new = linear.plus(down, up) if self._copies else partial(linear.beside, down, up)
            changed: dict[str, Any] = {name: new}
            other._layers[int(depth)] = replace(layer, **changed)
        return other

    def __call__(self, texts: Sequence[Sequence[int]]) -> Tensor:
        """Each text's logits."""
        return self.head(self.states(texts, [[0]] * len(texts)))

    def states(
        self,
        texts: Sequence[Sequence[int]],
        wanted: Sequence[Sequence[int]],
        marks: Sequence[Sequence[int]] = (),
        shifts: Mapping[int, Tensor] | None = None,
    ) -> Tensor:
        """The last layer's output at the `wanted` places of each text. On a CPU nothing is padded.

        Before a layer that `shifts` names, each token gets the row that its mark numbers added.
        """
        lengths, device = [len(text) for text in texts], self._positions.device
        longest, mask = max(lengths), None
        if device.type != "cpu":
            beyond = torch.arange(longest) >= torch.tensor(lengths)[:, None]
            mask = (beyond[:, None, None] * -1e4).to(device, self._dtype)
            texts, marks = (
                [[*one, *[0] * (longest - len(one))] for one in some] for some in (texts, marks)
            )
            lengths = [longest] * len(texts)
        starts = accumulate(lengths, initial=0)
        kept = [
            start + place for places, start in zip(wanted, starts, strict=False) for place in places
        ]
        marked = torch.tensor([mark for text in marks for mark in text], device=device)
        x = self._norm(self._words([token for text in texts for token in text]).float())
        for depth, layer in enumerate(self._layers):
            if shifts and depth in shifts:
                x = torch.addmm(x, one_hot(marked, len(shifts[depth])).float(), shifts[depth])
            if self._learns and self._unadapted is None:
                table = self._table(layer, longest)
            else:
                table = (self._unadapted or self)._whole_table(depth)
            projected = layer.project(x.to(self._dtype))
            if mask is None:
                batches = [part[None] for part in projected.split(lengths)]
            else:
                batches = [projected.view(len(texts), longest, -1)]
            attended = torch.cat([self._attend(batch, table, mask) for batch in batches])
            if layer is self._layers[-1]:
                x, attended = x[kept], attended[kept]
            x = layer.after_attention(x + layer.merge(attended))
            x = layer.after_mixing(x + layer.narrow(layer.widen(x.to(self._dtype))))
        return x

    def _whole_table(self, depth: int) -> tuple[Tensor, Tensor]:
        if depth not in self._tables:
            self._tables[depth] = self._table(self._layers[depth], MAX_TOKENS)
        return self._tables[depth]

    def _table(self, layer: _Layer, longest: int) -> tuple[Tensor, Tensor]:
        """Scaled queries by rising distance and keys by falling, each (head, width, distance)."""
        near = self._positions[MAX_TOKENS - longest : MAX_TOKENS + longest - 1]
        parts = layer.project(near).view(len(near), 3, self._heads, -1).permute(1, 2, 3, 0)
        scale = math.sqrt(3 * parts.shape[2])
        return (parts[0] / scale).contiguous(), (parts[1].flip(2) / scale).contiguous()

    def _attend(self, batch: Tensor, table: tuple[Tensor, Tensor], mask: Tensor | None) -> Tensor:
        count, length, _ = batch.shape
        by_head = batch.view(count, length, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
        query, key, value = by_head.contiguous()
        scores = (query / math.sqrt(3 * query.shape[-1])) @ key.transpose(-1, -2)
        scores += _against(query, table[1])
        scores += _against(key, table[0]).transpose(-1, -2).contiguous()
        attended: Tensor = (scores if mask is None else scores + mask).softmax(-1) @ value
        return attended.transpose(1, 2).reshape(count * length, -1)


def _own(module: nn.Module) -> Map:
    """A copy, since one weight that is left in its mapped file keeps all of that in memory."""
    return copy.deepcopy(module).float()


def _by_distance(encoder: Any) -> Tensor:
    """The position embedding of each distance from 1 - MAX_TOKENS to MAX_TOKENS - 1."""
    buckets, distances = encoder.position_buckets, torch.arange(1 - MAX_TOKENS, MAX_TOKENS)
    places = make_log_bucket_position(distances, buckets, encoder.max_relative_positions).long()
    table = encoder.rel_embeddings.weight.float()
    if "layer_norm" in encoder.norm_rel_ebd:
        table = encoder.LayerNorm.float()(table)
    chosen: Tensor = table[(places + buckets).clamp(0, 2 * buckets - 1)]
    return chosen.detach()


def _against(content: Tensor, table: Tensor) -> Tensor:
    """[..., a, b] is token a against the table's entry at b - a from its middle."""
    length, middle = content.shape[2], table.shape[2] // 2
    scores = content @ table[..., middle - length + 1 : middle + length]
    shift: Map = _Shifted.apply if scores.requires_grad else _shifted
    return shift(scores)


def _shifted(scores: Tensor) -> Tensor:
    """Reading rows one entry short shifts each by one more place, with no copy."""
    count, heads, length, width = scores.shape
    strides = (heads * length * width, length * width, width - 1, 1)
    return scores.as_strided((count, heads, length, length), strides, length - 1)


class _Shifted(torch.autograd.Function):
    """`_shifted` with a gradient that takes one copy, where torch's own takes several."""

    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        context.shape = scores.shape
        return _shifted(scores)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        whole = gradient.new_zeros(context.shape)
        _shifted(whole).copy_(gradient)
        return whole
