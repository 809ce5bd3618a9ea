"""Natural language inference: does a premise entail or contradict a hypothesis?"""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from halu_guard.models.adapter import Adapter
from halu_guard.models.batching import Batcher
from halu_guard.models.cache import Arrays, OutputCache
from halu_guard.models.deberta import MAX_TOKENS, Deberta, is_supported
from halu_guard.models.devices import probed, using
from halu_guard.models.lanes import fair_share
from halu_guard.models.loading import encodable, once, pretrained
from halu_guard.models.precision import pick_dtype
from halu_guard.models.store import version_of
from halu_guard.schema.deadline import stop_if_late
from halu_guard.schema.errors import ModelError

_BATCH_TOKENS = 768
_GPU_BATCH_TOKENS = 16_384
_MAX_PADDING = 1.2
# Of several lengths, so that a batch is padded.
_PROBE = [
    ("The ferry holds 120 people.", "It holds 450 people."),
    ("The shop closes at six on weekdays, and at noon on Saturdays.", "It is open at five."),
    ("Refunds are paid within 30 days of the purchase. " * 20, "A refund may take a month."),
]

Pair = tuple[str, str]
Runner = Callable[[dict[str, Any]], Tensor]

# A tokenizer changes its own settings as it works, and models may share one.
_tokenizing = threading.Lock()


@dataclass(frozen=True)
class Inference:
    """The model's view of one pair."""

    entailment: float
    neutral: float
    contradiction: float
    truncated: bool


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
        self.device = device
        self._dtype = pick_dtype(precision, device)
        self._cache = cache

    def load(self) -> Batcher[Pair, Arrays]:
        """Download and load the model now, not on first use."""
        return self.classifier().batcher(self.adapter)

    def classifier(self) -> "Classifier":
        """The loaded model, which all adapters share."""
        build = partial(Classifier, self.name)
        return once(
            (self._base_key, self.device),
            lambda: probed(self.name, build, _probe, self.device, self._dtype),
        )

    @cached_property
    def _base_key(self) -> str:
        return f"nli {self.name} {version_of('NLI', self.name)} {self._dtype}"

    @property
    def key(self) -> str:
        """What its outputs depend on, beside the pair."""
        return f"{self._base_key} {self.adapter.digest if self.adapter else ''}"

    def judge(self, pairs: Sequence[Pair]) -> list[Inference]:
        """Judge each (premise, hypothesis)."""
        inferences = []
        for output in self._cache.fetch(self.key, pairs, lambda new: self.load()(new)):
            entailment, neutral, contradiction = map(float, output["probabilities"])
            truncated = bool(output["truncated"][0])
            inferences.append(Inference(entailment, neutral, contradiction, truncated))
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
        model, tokenizer = pretrained(
            "NLI",
            name,
            AutoModelForSequenceClassification,
            lambda model: label_order(name, model.config.id2label),
            dtype="auto",
        )
        self._tokenizer = _shared(tokenizer)
        self.order = label_order(name, model.config.id2label)
        self._name, self.device = name, device
        self._limit: int = min(MAX_TOKENS, tokenizer.model_max_length)
        self._lock = threading.Lock()
        self._batchers: dict[str | None, Batcher[Pair, Arrays]] = {}
        model.to(device).eval()
        self.deberta = Deberta(model, dtype, learns=learns) if is_supported(model.config) else None
        # Nobody has measured what half precision does to other architectures.
        self._stock = None if self.deberta else model.float()

    def encode(self, pairs: Sequence[Pair]) -> Any:
        """The tokens of each pair, unpadded."""
        with _tokenizing:
            return self._tokenizer(
                [encodable(premise) for premise, _ in pairs],
                [encodable(hypothesis) for _, hypothesis in pairs],
                truncation=True,
                max_length=self._limit,
                split_special_tokens=True,
            )

    def tokenize(self, texts: Sequence[str], most: int) -> list[list[tuple[int, tuple[int, int]]]]:
        """The first tokens of each text, with their offsets and without any special one."""
        with _tokenizing:
            found = self._tokenizer(
                list(map(encodable, texts)),
                add_special_tokens=False,
                truncation=True,
                max_length=most,
                split_special_tokens=True,
                return_offsets_mapping=True,
            )
        columns = zip(found["input_ids"], found["offset_mapping"], strict=True)
        return [list(zip(*text, strict=True)) for text in columns]

    @property
    def special_tokens(self) -> tuple[int, int]:
        """The token that opens a text, and the one that ends a part of it."""
        return self._tokenizer.cls_token_id, self._tokenizer.sep_token_id

    def batcher(self, adapter: Adapter | None) -> Batcher[Pair, Arrays]:
        """The model with this adapter, ready to judge pairs."""
        key = adapter.digest if adapter else None
        with using(self.device), self._lock:
            if key not in self._batchers:
                self._batchers[key] = Batcher(partial(self._judge, self._runner(adapter)))
            return self._batchers[key]

    def _judge(self, run: Runner, pairs: list[Pair]) -> list[Arrays]:
        outputs: dict[int, Arrays] = {}
        encoded = self.encode(pairs)
        lengths = [len(ids) for ids in encoded["input_ids"]]
        for batch in self.batches(lengths):
            columns = {key: [column[i] for i in batch] for key, column in encoded.items()}
            with using(self.device), torch.inference_mode(), fair_share():
                probabilities = run(columns).softmax(-1)[:, self.order].cpu().numpy()
            for row, index in enumerate(batch):
                outputs[index] = {
                    "probabilities": probabilities[row].copy(),
                    "truncated": np.array([lengths[index] >= self._limit]),
                }
        return [outputs[index] for index in range(len(pairs))]

    def batches(self, lengths: list[int]) -> Iterator[list[int]]:
        """The places of the texts that make one pass."""
        size = _BATCH_TOKENS if self.device == "cpu" else _GPU_BATCH_TOKENS
        for batch in _batches(lengths, size, self.device == "cpu" and self.deberta is None):
            stop_if_late()
            yield batch

    def adapted(self, adapter: Adapter, *, positions: bool = True) -> Deberta:
        """The model with this adapter."""
        if self.deberta is None or not adapter.sizes.items() <= self.deberta.sizes.items():
            raise ModelError(
                f'"{self._name}" bears the name of {adapter.model}, but is another model. '
                "Give its folder another name."
            )
        return self.deberta.adapted(adapter.tensors, positions=positions)

    def _runner(self, adapter: Adapter | None) -> Runner:
        model = self.adapted(adapter) if adapter else self.deberta
        return self._run_stock if model is None else lambda columns: model(columns["input_ids"])

    def _run_stock(self, columns: dict[str, Any]) -> Tensor:
        assert self._stock is not None
        padded = self._tokenizer.pad(columns, return_tensors="pt").to(self.device)
        logits: Tensor = self._stock(**padded).logits
        return logits


def _probe(classifier: Classifier) -> NDArray[Any]:
    return np.array([output["probabilities"] for output in classifier.batcher(None)(_PROBE)])


def _shared(tokenizer: Any) -> Any:
    """An equal tokenizer that is loaded already, if there is one. DeBERTa's takes 110 MiB."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None:
        return tokenizer
    backend.no_truncation()
    rules = hashlib.sha256(backend.to_str().encode()).hexdigest()
    inputs = (*tokenizer.model_input_names, tokenizer.padding_side, str(tokenizer.pad_token))
    return once(("tokenizer", rules, *inputs), lambda: tokenizer)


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
