"""Judges of a claim against its evidence: the trained one, or any plain NLI model."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial

import numpy as np
import torch

from halu_guard.models.adapter import Adapter
from halu_guard.models.batching import Batcher
from halu_guard.models.cache import Arrays, OutputCache
from halu_guard.models.deberta import Deberta
from halu_guard.models.devices import using
from halu_guard.models.judge_network import Question, Weights, encode, forward
from halu_guard.models.lanes import fair_share
from halu_guard.models.loading import once
from halu_guard.models.nli import Classifier, NliModel


@dataclass(frozen=True)
class Judgement:
    """The probability of each answer. Only the trained judge gives the last three fields.

    `action` is the probability that the claim says that the assistant did something. `words` has
    the logit of a fault for each token of the statement, after its range.
    """

    supported: float
    unsupported: float
    contradicted: float
    truncated: bool
    needs_no_evidence: float = 0.0
    action: float | None = None
    words: tuple[tuple[int, int, float], ...] = ()

    @property
    def doubt(self) -> float:
        """The probability of either fault."""
        return min(self.unsupported + self.contradicted, 1.0)


class Judge:
    """`nli` as it is, or with the `trained` weights that make it the trained judge."""

    def __init__(self, nli: NliModel, cache: OutputCache, trained: Adapter | None = None) -> None:
        self.name, self.adapter = nli.name, trained
        self._nli, self._cache = nli, cache

    def load(self) -> object:
        """Download and load the model now, not on first use."""
        return self._batcher(self.adapter) if self.adapter else self._nli.load()

    def judge(self, questions: Sequence[Question]) -> list[Judgement]:
        """One judgement per question, whatever the others are."""
        trained = self.adapter
        if trained is None:
            pairs = [
                (one.premise.text, f"{one.context} {one.statement.text}".strip())
                for one in questions
            ]
            return [Judgement(*astuple(one)) for one in self._nli.judge(pairs)]
        keys = [json.dumps(astuple(question)) for question in questions]
        asked = dict(zip(keys, questions, strict=True))
        outputs = self._cache.fetch(
            f"{self._nli.key} judge {trained.digest}",
            keys,
            lambda new: self._batcher(trained)([asked[key] for key in new]),
        )
        return list(map(_judgement, outputs))

    def _batcher(self, trained: Adapter) -> Batcher[Question, Arrays]:
        def load() -> Batcher[Question, Arrays]:
            classifier = self._nli.classifier()
            with using(classifier.device):
                model = classifier.adapted(trained, positions=False)
                weights = {
                    name: one.to(classifier.device, torch.float32)
                    for name, one in trained.tensors.items()
                    if not name.endswith((".down", ".up"))
                }
            return Batcher(partial(_run, classifier, model, weights))

        return once((self._nli.key, self._nli.device, "judge", trained.digest), load)


def _run(
    classifier: Classifier, model: Deberta, weights: Weights, questions: list[Question]
) -> list[Arrays]:
    encoded = [encode(classifier, question) for question in questions]
    outputs: dict[int, Arrays] = {}
    for batch in classifier.batches([len(one.tokens) for one in encoded]):
        with torch.inference_mode(), using(classifier.device), fair_share():
            classes, words = forward(model, weights, [encoded[place] for place in batch])
            answers = torch.cat([classes[:, :-1].softmax(1), classes[:, -1:].sigmoid()], 1)
            for place, row, logits in zip(batch, answers.cpu(), words, strict=True):
                outputs[place] = {
                    "probabilities": row.numpy().copy(),
                    "words": logits.cpu().numpy().copy(),
                    "offsets": np.array(encoded[place].offsets, np.int32).reshape(-1, 2),
                    "truncated": np.array([encoded[place].truncated]),
                }
    return [outputs[place] for place in range(len(questions))]


def _judgement(output: Arrays) -> Judgement:
    supported, unsupported, contradicted, aside, action = output["probabilities"].tolist()
    words = zip(output["offsets"].tolist(), output["words"].tolist(), strict=True)
    return Judgement(
        supported,
        unsupported,
        contradicted,
        bool(output["truncated"][0]),
        aside,
        action,
        tuple((start, end, logit) for (start, end), logit in words),
    )
