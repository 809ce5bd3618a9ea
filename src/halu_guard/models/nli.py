"""Natural language inference: does a premise entail or contradict a hypothesis?"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from halu_guard.errors import ModelError
from halu_guard.models.cache import Arrays, OutputCache
from halu_guard.models.deberta import speed_up
from halu_guard.models.loading import encodable, once, pretrained

_MAX_TOKENS = 512
_BATCH_TOKENS = 1024
_MAX_PADDING = 1.2


@dataclass(frozen=True)
class Inference:
    """The model's view of one pair. `state` is its last hidden state at the first token."""

    entailment: float
    neutral: float
    contradiction: float
    state: NDArray[np.float32]
    truncated: bool


class NliModel:
    """Any transformers classifier whose labels name entailment, neutral and contradiction."""

    def __init__(self, name: str, device: str, cache: OutputCache) -> None:
        self.name = name
        self._device = device
        self._cache = cache

    def load(self) -> "_Classifier":
        """Download and load the model now, not on first use."""
        return once(("nli", self.name, self._device), lambda: _Classifier(self.name, self._device))

    def judge(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        """Judge each (premise, hypothesis)."""
        inferences = []
        for output in self._cache.fetch(f"nli {self.name}", pairs, lambda new: self.load()(new)):
            entailment, neutral, contradiction = map(float, output["probabilities"])
            state = output["state"].astype(np.float32)
            truncated = bool(output["truncated"][0])
            inferences.append(Inference(entailment, neutral, contradiction, state, truncated))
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


class _Classifier:
    def __init__(self, name: str, device: str) -> None:
        def load(offline: bool) -> tuple[Any, Any]:
            model = AutoModelForSequenceClassification.from_pretrained(
                name, dtype=torch.float32, local_files_only=offline
            )
            return model, AutoTokenizer.from_pretrained(name, local_files_only=offline)

        self._model, self._tokenizer = pretrained("NLI", name, load)
        self._order = label_order(name, self._model.config.id2label)
        self._limit: int = min(_MAX_TOKENS, self._tokenizer.model_max_length)
        self._lock = threading.Lock()
        speed_up(self._model.to(device).eval())

    def __call__(self, pairs: list[tuple[str, str]]) -> list[Arrays]:
        outputs: dict[int, Arrays] = {}
        with self._lock, torch.inference_mode():
            encoded = self._tokenizer(
                [encodable(premise) for premise, _ in pairs],
                [encodable(hypothesis) for _, hypothesis in pairs],
                truncation=True,
                max_length=self._limit,
                split_special_tokens=True,
            )
            lengths = [len(ids) for ids in encoded["input_ids"]]
            for batch in _batches(lengths):
                columns = {key: [column[i] for i in batch] for key, column in encoded.items()}
                padded = self._tokenizer.pad(columns, return_tensors="pt").to(self._model.device)
                result = self._model(**padded, output_hidden_states=True)
                probabilities = result.logits.softmax(-1)[:, self._order].cpu().numpy()
                # An encoder-decoder model such as BART reports its states under another name.
                layers = result.get("hidden_states") or result["decoder_hidden_states"]
                states = layers[-1][:, 0].half().cpu().numpy()
                for row, index in enumerate(batch):
                    outputs[index] = {
                        "probabilities": probabilities[row].copy(),
                        "state": states[row].copy(),
                        "truncated": np.array([lengths[index] >= self._limit]),
                    }
        return [outputs[index] for index in range(len(pairs))]


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Group indices of like length, since a CPU pays in full for padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        too_many = (len(batch) + 1) * lengths[index] > _BATCH_TOKENS
        if batch and (too_many or lengths[index] > _MAX_PADDING * lengths[batch[0]] + 8):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
