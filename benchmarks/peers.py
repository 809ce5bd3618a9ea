"""The computations of two well-known detectors, to time ours against."""

import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
)

from halu_guard import Exchange
from halu_guard.text.sentences import all_sentences


class LettuceDetectBase:
    """ModernBERT-base as a token classifier. Its head is untrained, which does not change time."""

    name = "LettuceDetect-base"

    def __init__(self) -> None:
        model = "answerdotai/ModernBERT-base"
        self._tokenizer = AutoTokenizer.from_pretrained(model)
        self._model = AutoModelForTokenClassification.from_pretrained(model, dtype=torch.float32)

    @torch.inference_mode()
    def __call__(self, exchange: Exchange) -> None:
        turns = [message.content for message in exchange.history or ()]
        sources = [source.text for source in exchange.sources or ()]
        pair = ("\n".join([*turns, exchange.prompt or "", *sources]), exchange.response)
        # Leaving out the end of a long conversation is in the peer's favour.
        tokens = self._tokenizer(
            *pair, truncation="only_first", max_length=4096, return_tensors="pt"
        )
        self._model(tokens["input_ids"], tokens["attention_mask"]).logits.softmax(-1)


class SelfCheckNli:
    """DeBERTa-v3-large on each sentence and each whole sample, one pair per call."""

    name = "SelfCheckGPT-NLI"

    def __init__(self) -> None:
        model = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
        self._tokenizer = AutoTokenizer.from_pretrained(model)
        self._model = AutoModelForSequenceClassification.from_pretrained(model, dtype=torch.float32)

    @torch.inference_mode()
    def __call__(self, exchange: Exchange) -> None:
        for start, end in all_sentences(exchange.response):
            for sample in exchange.samples or ():
                pair = (exchange.response[start:end], sample)
                self._model(**self._tokenizer(*pair, truncation=True, return_tensors="pt"))
