"""A small convolutional network that reads what a sentence does. It needs numpy alone."""

import json
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

SHIPPED = Path(__file__).with_name("intents.safetensors")
# A filter sees this many tokens at once.
WINDOW = 5

# Chinese and Japanese have no spaces, so each of their characters is a token.
_UNSPACED = r"\u3040-\u30ff\u4e00-\u9fff"
_TOKEN = re.compile(rf"n't|'(?:s|m|d|re|ve|ll)\b|\d+|(?:(?!n't)[^\W\d_{_UNSPACED}])+|[^\s*_`#]")
_ADDRESS = re.compile(r"(?:https?://|www\.)\S*\w|(?<![\w.])[\w.]+@\w[\w.]*\w")
_AROUND = ' \t.!:,;"“”¡。、'


def tokens(text: str) -> list[str]:
    """Words and marks, between marks for the start and the end. An address counts as a number."""
    plain = _ADDRESS.sub("0", unicodedata.normalize("NFKC", text).replace("’", "'"))
    return ["<s>", *_TOKEN.findall(plain.strip(_AROUND)), "</s>"]


def features(token: str) -> tuple[str, str, str, str]:
    """The word, and what still tells something of an unknown one: its ends and its shape."""
    word = "0" if token.isdigit() else token.lower()
    shape = "<Aa>" if token[0].isupper() else "<a>" if token.isalpha() else "<.>"
    return word, f"{word[:4]}…", f"…{word[-3:]}", shape


@dataclass(frozen=True, eq=False)
class IntentModel:
    """`vocabulary` has each feature's row of the embeddings. Row 0 is for unknown ones."""

    labels: list[str]
    vocabulary: dict[str, int]
    tensors: dict[str, NDArray[np.float32]]

    def read(self, text: str) -> dict[str, float]:
        """Each label's probability."""
        rows = [[self.vocabulary.get(one, 0) for one in features(t)] for t in tokens(text)]
        weights, count = self.tensors, len(rows)
        padded = np.zeros((count + WINDOW - 1, weights["embeddings"].shape[1]), np.float32)
        padded[WINDOW // 2 : WINDOW // 2 + count] = weights["embeddings"][rows].sum(axis=1)
        windows = np.hstack([padded[shift : shift + count] for shift in range(WINDOW)])
        found = (windows @ weights["filters.weight"].T).max(axis=0) + weights["filters.bias"]
        hidden = weights["hidden.weight"] @ found.clip(0) + weights["hidden.bias"]
        logits = weights["output.weight"] @ hidden.clip(0) + weights["output.bias"]
        return dict(zip(self.labels, (0.5 + np.tanh(logits / 2) / 2).tolist(), strict=True))

    def to_bytes(self) -> bytes:
        """The content of its file."""
        about = {
            "format_version": 1,
            "labels": self.labels,
            "vocabulary": " ".join(sorted(self.vocabulary, key=self.vocabulary.__getitem__)),
        }
        tensors = {name: one.astype(np.float16) for name, one in self.tensors.items()}
        return save(tensors, {"speech_acts": json.dumps(about, ensure_ascii=False)})


def read_intent_model(path: Path) -> IntentModel:
    """A model that `to_bytes` wrote."""
    with safe_open(path, "np") as stored:
        about, names = json.loads(stored.metadata()["speech_acts"]), stored.keys()
        tensors = {name: stored.get_tensor(name).astype(np.float32) for name in names}
    vocabulary = {one: row for row, one in enumerate(about["vocabulary"].split(" "), 1)}
    return IntentModel(about["labels"], vocabulary, tensors)


@lru_cache(maxsize=4096)
def probabilities(sentence: str) -> dict[str, float]:
    """What the shipped model reads in a sentence or a clause."""
    return _shipped().read(sentence)


@cache
def _shipped() -> IntentModel:
    return read_intent_model(SHIPPED)
