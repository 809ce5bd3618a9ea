"""The proxy: a causal language model that reads a reply which another model wrote."""

import inspect
import threading
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoModelForCausalLM

from halu_guard.models.cache import Arrays, OutputCache
from halu_guard.models.devices import probed, using
from halu_guard.models.lanes import fair_share
from halu_guard.models.linear import pack_linears
from halu_guard.models.loading import encodable, leave_file, once, pretrained
from halu_guard.models.precision import pick_dtype
from halu_guard.models.prefixes import Prefix, Prefixes, Rows
from halu_guard.models.store import version_of
from halu_guard.models.tokens import TOP_K, TokenReading
from halu_guard.schema.deadline import stop_if_late
from halu_guard.schema.errors import ModelError

# Attention is only ever read between two words of one claim, so a band of this width holds it.
_REACH = 256
# So many rows of logits stay in the processor's cache, which is several times quicker than all.
_CPU_ROWS = 4
_BLOCK = 128
_PROBE = ("What is the capital of France?\n", "The capital of France is Paris.")


class ProxyModel:
    """Any transformers causal model. Text longer than `window` tokens is read in windows."""

    def __init__(
        self,
        name: str,
        device: str,
        cache: OutputCache,
        window: int = 1024,
        precision: str = "fp32",
    ) -> None:
        self.name = name
        self._device = device
        self._dtype = pick_dtype(precision, device)
        self._cache = cache
        self._window = window
        self._prefixes = Prefixes()

    @cached_property
    def _key(self) -> str:
        return f"proxy {self.name} {version_of('proxy', self.name)} {self._dtype}"

    def load(self) -> "_Reader":
        """Download and load the model now, not on first use."""
        build = partial(_Reader, self.name)
        return once(
            (self._key, self._device),
            lambda: probed(self.name, build, _probe, self._device, self._dtype),
        )

    def read(self, context: str, reply: str) -> TokenReading:
        """Read BOS, the context and a non-empty reply; describe the reply's tokens."""
        (arrays,) = self._cache.fetch(
            f"{self._key} {self._window}",
            [(context, reply)],
            lambda _: [self.load()(context, reply, self._window, self._prefixes)],
        )
        return TokenReading(**arrays)


def windows(first: int, total: int, size: int) -> Iterator[tuple[int, int, int]]:
    """Cover tokens `first` to `total` as (start of window, first token scored, end of window).

    Each scored token has at least half a window before it, where the text has that much. No
    window's start depends on `total`, so a longer reply is read in the same windows.
    """
    while first < total:
        start = 0 if first < size else first - size // 2
        end = min(start + size, total)
        yield start, first, end
        first = end


def _spread(logits: Tensor, written: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Per row: the largest probabilities, the surprisal of the written token, and the entropy."""
    below = logits.float() - logits.amax(-1, keepdim=True)
    p = below.softmax(-1)
    # The largest entries lie in the blocks with the largest maxima, and those are quick to find.
    blocks = p if p.shape[1] % _BLOCK == 0 else nn.functional.pad(p, (0, -p.shape[1] % _BLOCK))
    blocks = blocks.view(len(p), -1, _BLOCK)
    best = blocks.amax(-1).topk(min(TOP_K, blocks.shape[1])).indices
    top = blocks.take_along_dim(best[..., None], 1).flatten(1).topk(TOP_K).values
    least = -top[:, 0].log()
    return top, least - below.gather(1, written[:, None])[:, 0], least - p.mul_(below).sum(-1)


def _probe(reader: "_Reader") -> NDArray[Any]:
    """The probability of each token of the probe's reply."""
    probabilities: NDArray[Any] = np.exp(-reader(*_PROBE, 64, Prefixes())["surprisal"])
    return probabilities


def _require_causal(name: str, model: Any) -> None:
    if type(model).__name__ not in (model.config.architectures or [type(model).__name__]):
        raise _not_causal(name)


def _not_causal(name: str) -> ModelError:
    return ModelError(
        f'"{name}" is not a causal language model, so it cannot be the proxy. '
        'Name one such as "HuggingFaceTB/SmolLM2-360M".'
    )


class _Reader:
    def __init__(self, name: str, device: str, dtype: torch.dtype) -> None:
        self._model, self._tokenizer = pretrained(
            "proxy",
            name,
            AutoModelForCausalLM,
            partial(_require_causal, name),
            dtype="auto" if dtype == torch.int8 else dtype,
            attn_implementation="eager",
        )
        self._device = device
        starts = (self._tokenizer.bos_token_id, self._tokenizer.eos_token_id)
        self._bos = next((token for token in starts if token is not None), None)
        if self._bos is None:
            raise _not_causal(name)
        pack_linears(self._model.to(device).eval(), dtype)
        # Widened only now, so that no float32 copy of the linear layers is ever held.
        leave_file(self._model.float() if dtype == torch.int8 else self._model)
        takes = inspect.signature(self._model.forward).parameters
        self._trims_logits = "logits_to_keep" in takes
        # transformers has renamed this argument, and the output of the same name.
        self._past = "cache" if "cache" in takes else "past_key_values"
        self._lock = threading.Lock()
        self._strongest: Tensor | None = None
        for module in self._model.modules():
            if type(module).__name__.endswith("Attention"):
                module.register_forward_hook(self._reduce_attention)

    def _reduce_attention(self, _module: object, _inputs: object, output: object) -> None:
        """Fold one layer into the running maximum, so that no two layers' maps are ever held."""
        for item in output[1:] if isinstance(output, tuple) else ():
            if isinstance(item, Tensor) and item.dim() == 4 and item.shape[2] <= item.shape[3]:
                layer = item[0].amax(0)
                so_far = self._strongest
                self._strongest = layer if so_far is None else torch.maximum(so_far, layer)

    def __call__(self, context: str, reply: str, window: int, prefixes: Prefixes) -> Arrays:
        window = min(window, getattr(self._model.config, "max_position_embeddings", window))
        with using(self._device), self._lock, torch.inference_mode(), fair_share():
            before = [self._bos, *self._encode(context)["input_ids"]]
            encoded = self._encode(reply)
            ids = before + encoded["input_ids"]
            parts = [
                self._read_window(ids[start:end], first - start, window, prefixes)
                for start, first, end in windows(len(before), len(ids), window)
            ]
        arrays = {key: torch.cat([part[key] for part in parts]).numpy() for key in parts[0]}
        return {"offsets": np.array(encoded["offset_mapping"], dtype=np.int64), **arrays}

    def _encode(self, text: str) -> Any:
        return self._tokenizer(
            encodable(text),
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            verbose=False,
        )

    def _read_window(self, ids: list[int], first: int, window: int, prefixes: Prefixes) -> Rows:
        """Describe the tokens from `first` on, in one forward pass over those that are new."""
        stop_if_late()
        known = prefixes.take(ids, first)
        if known is None or known.ids != ids:
            described = len(known.ids) if known else first
            rows, states = self._forward(
                ids[described - 1 :] if known else ids,
                len(ids) - described,
                min(_REACH, window // 2),
                known.states if known else None,
            )
            if known:
                rows = {name: torch.cat([known.rows[name], rows[name]]) for name in rows}
            known = Prefix(ids, rows, states if len(ids) < window else None)
        prefixes.keep(known, first)
        return known.rows

    def _forward(self, new: list[int], count: int, reach: int, past: Any) -> tuple[Rows, Any]:
        """Describe the last `count` of the `new` tokens, which follow those that `past` holds."""
        self._strongest = None
        ids = torch.tensor(new, device=self._model.device)
        options = {"logits_to_keep": count + 1} if self._trims_logits else {}
        options |= {} if past is None else {self._past: past}
        output = self._model(ids[None], use_cache=True, output_hidden_states=True, **options)
        logits = output.logits[0, -count - 1 : -1]
        step = _CPU_ROWS if logits.is_cpu else count
        parts = map(_spread, logits.split(step), ids[-count:].split(step))
        top, surprisal, entropy = map(torch.cat, zip(*parts, strict=True))
        states = output.hidden_states[len(output.hidden_states) // 2][0, -count:]
        values = {
            "top": top,
            "surprisal": surprisal,
            "entropy": entropy,
            "attention": self._attention_band(count, reach).half(),
            "state": states.float().clamp(-6e4, 6e4).half(),
        }
        rows = {key: value.cpu() for key, value in values.items()}
        return rows, getattr(output, self._past, None)

    def _attention_band(self, count: int, reach: int) -> Tensor:
        strongest, self._strongest = self._strongest, None
        if strongest is None:
            return torch.zeros(count, 0)
        total = strongest.shape[1]
        rows = torch.arange(total - count, total, device=strongest.device)
        columns = rows[:, None] - torch.arange(reach, device=strongest.device)
        return strongest[-count:].gather(1, columns.clamp(min=0)) * (columns >= 0)
