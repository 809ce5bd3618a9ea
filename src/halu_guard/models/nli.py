"""Natural language inference: does a premise entail or contradict a hypothesis?"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from halu_guard.errors import ModelError
from halu_guard.models.adapter import Adapter
from halu_guard.models.cache import Arrays, OutputCache
from halu_guard.models.deberta import MAX_TOKENS, Deberta, is_supported
from halu_guard.models.loading import encodable, once, pretrained
from halu_guard.models.precision import pick_dtype

_BATCH_TOKENS = 1024
_GPU_BATCH_TOKENS = 16_384
_MAX_PADDING = 1.2


@dataclass(frozen=True)
class Inference:
    """The model's view of one pair. `state` is DeBERTa's last hidden state, and else empty."""

    entailment: float
    neutral: float
    contradiction: float
    truncated: bool
    state: NDArray[np.float32]


class NliModel:
    """Any transformers classifier whose labels name entailment, neutral and contradiction."""

    def __init__(
        self,
        name: str,
        device: str,
        cache: OutputCache,
        precision: str = "fp32",
        adapter: Adapter | None = None,
    ) -> None:
        self.name = name
        self.adapter = adapter
        self._device = device
        self._dtype = pick_dtype(precision, device)
        self._cache = cache

    def load(self) -> "Classifier":
        """Download and load the model now, not on first use."""
        key = ("nli", self.name, self._device, str(self._dtype))
        return once(key, lambda: Classifier(self.name, self._device, self._dtype))

    @property
    def key(self) -> str:
        """What its outputs depend on, beside the pair."""
        return f"nli {self.name} {self._dtype} {self.adapter.digest if self.adapter else ''}"

    def judge(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        """Judge each (premise, hypothesis)."""
        inferences = []
        for output in self._cache.fetch(
            self.key, pairs, lambda new: self.load()(new, self.adapter)
        ):
            entailment, neutral, contradiction = map(float, output["probabilities"])
            truncated = bool(output["truncated"][0])
            state = output["state"].astype(np.float32)
            inferences.append(Inference(entailment, neutral, contradiction, truncated, state))
        return inferences


def label_order(name: str, id2label: dict[int, str]) -> list[int]:
    """Where entailment, neutral and contradiction are among a model's outputs."""
    by_stem = {label.lower()[:6]: int(index) for index, label in id2label.items()}
    try:
        return [by_stem[stem] for stem in ("entail", "neutra", "contra")]
    except KeyError:
        raise ModelError(
            f'"{name}" is not a three-way NLI model: its labels are {list(id2label.values())}. '
            "Use one whose config names entailment, neutral and contradiction in id2label."
        ) from None


class Classifier:
    """A loaded model. `order` is its `label_order`."""

    def __init__(self, name: str, device: str, dtype: torch.dtype, *, learns: bool = False) -> None:
        def load(offline: bool) -> tuple[Any, Any]:
            model = AutoModelForSequenceClassification.from_pretrained(
                name, dtype="auto", local_files_only=offline
            )
            return model, AutoTokenizer.from_pretrained(name, local_files_only=offline)

        model, self._tokenizer = pretrained("NLI", name, load)
        self.order = label_order(name, model.config.id2label)
        self._name, self._device = name, device
        self._limit: int = min(MAX_TOKENS, self._tokenizer.model_max_length)
        self._lock = threading.Lock()
        self._adapted: dict[str, Deberta] = {}
        model.to(device).eval()
        self.deberta = Deberta(model, dtype, learns=learns) if is_supported(model.config) else None
        # Nobody has measured what half precision does to other architectures.
        self._stock = None if self.deberta else model.float()

    def encode(self, pairs: Sequence[tuple[str, str]]) -> Any:
        """The tokens of each pair, unpadded."""
        return self._tokenizer(
            [encodable(premise) for premise, _ in pairs],
            [encodable(hypothesis) for _, hypothesis in pairs],
            truncation=True,
            max_length=self._limit,
            split_special_tokens=True,
        )

    def __call__(self, pairs: list[tuple[str, str]], adapter: Adapter | None) -> list[Arrays]:
        outputs: dict[int, Arrays] = {}
        with self._lock, torch.inference_mode():
            encoded, run = self.encode(pairs), self._runner(adapter)
            lengths = [len(ids) for ids in encoded["input_ids"]]
            size = _BATCH_TOKENS if self._device == "cpu" else _GPU_BATCH_TOKENS
            pads_dearly = self._device == "cpu" and self.deberta is None
            for batch in _batches(lengths, size, pads_dearly):
                columns = {key: [column[i] for i in batch] for key, column in encoded.items()}
                logits, states = run(columns)
                probabilities = logits.softmax(-1)[:, self.order].cpu().numpy()
                for row, index in enumerate(batch):
                    outputs[index] = {
                        "probabilities": probabilities[row].copy(),
                        "state": states[row].half().cpu().numpy(),
                        "truncated": np.array([lengths[index] >= self._limit]),
                    }
        return [outputs[index] for index in range(len(pairs))]

    def _runner(self, adapter: Adapter | None) -> Callable[[dict[str, Any]], tuple[Tensor, Tensor]]:
        model = self.deberta
        if adapter:
            if model is None or not adapter.sizes.items() <= model.sizes.items():
                raise ModelError(
                    f'"{self._name}" bears the name of {adapter.model}, but is another model. '
                    "Give its folder another name."
                )
            if adapter.digest not in self._adapted:
                self._adapted[adapter.digest] = model.adapted(adapter.tensors)
            model = self._adapted[adapter.digest]
        return self._run_stock if model is None else lambda columns: model(columns["input_ids"])

    def _run_stock(self, columns: dict[str, Any]) -> tuple[Tensor, Tensor]:
        assert self._stock is not None
        padded = self._tokenizer.pad(columns, return_tensors="pt").to(self._device)
        logits = self._stock(**padded).logits
        return logits, logits[:, :0]


def _batches(lengths: list[int], size: int, pads_dearly: bool) -> Iterator[list[int]]:
    """Group indices of like length, up to `size` tokens."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (
            (len(batch) + 1) * lengths[index] > size
            or (pads_dearly and lengths[index] > _MAX_PADDING * lengths[batch[0]] + 8)
        ):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
