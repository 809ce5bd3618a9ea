"""Fit the head for log-probabilities to the replies of local models."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from halu_guard.annotate.analysis import analyse
from halu_guard.models.bundle import Models
from halu_guard.papers.formulas.projections import logit
from halu_guard.schema.exchange import Exchange
from halu_guard.signals.heads import Logistic, LogprobsHead
from halu_guard.signals.logprobs.score import reply_score
from halu_guard.signals.logprobs.signal import Logprobs
from halu_guard.signals.registry import provenance
from halu_guard.training.fitting import Design
from halu_guard.training.judge.course import Progress
from halu_guard.training.logprobs.answers import Answer
from halu_guard.training.logprobs.mix import training_answers
from halu_guard.training.training import Figures

# Each form of the head, and how many alternatives it is trained with.
FORMS = {"with_alternatives": 5, "alone": 0}

_FALSE_ALARMS = 0.1
_STRENGTH = 0.3
# Each reply on a well-known matter has several claims.
_OPEN_WEIGHT = 0.3


@dataclass(frozen=True)
class Read:
    """A reply, and the features of its claims in one form."""

    answer: Answer
    claims: list[dict[str, float]]


def exchange_of(answer: Answer, alternatives: int) -> Exchange:
    """What a provider that was asked for so many alternatives would have given."""
    tokens = [t | {"top_logprobs": t["top_logprobs"][:alternatives]} for t in answer["logprobs"]]
    fields = {"prompt": answer["prompt"], "response": answer["response"], "logprobs": tokens}
    return Exchange.parse(fields)


def read_answers(rows: Iterable[Answer], models: Models) -> dict[str, list[Read]]:
    """By form. A reply that claims nothing is left out."""
    reads: dict[str, list[Read]] = {form: [] for form in FORMS}
    for answer in rows:
        for form, alternatives in FORMS.items():
            analysis = analyse(exchange_of(answer, alternatives), models)
            if analysis.found and (reading := Logprobs(models.settings).read(analysis)):
                reads[form].append(Read(answer, [one.features for one in reading.findings]))
    return reads


def fit_logprobs_head(
    data: Path, folder: Path, models: Models, progress: Progress
) -> tuple[LogprobsHead, Figures]:
    """The head, and its AUROC on each generator when it is fitted to the others alone."""
    reads = read_answers(progress(training_answers(data, folder), "logprobs"), models)
    forms = {form: fit_form(own) for form, own in reads.items()}
    figures = {f"nq_open, {form}": _by_generator(own) for form, own in reads.items()}
    return LogprobsHead(trained_with=dict(provenance(models)["logprobs"]), **forms), figures


def fit_form(reads: Sequence[Read], keeps: Callable[[str], bool] = bool) -> Logistic:
    """A small model's rate of faults says nothing of a user's, so false alarms set the bias.

    `keeps` chooses the features by name.
    """
    # Which claim of a longer answer is the wrong one is not known.
    placed = [one for one in reads if len(one.claims) == 1 or not one.answer["label"]]
    inputs = [{k: v for k, v in c.items() if keeps(k)} for one in placed for c in one.claims]
    labels = np.array([one.answer["label"] for one in placed for _ in one.claims])
    styles = np.array([one.answer["style"] for one in placed for _ in one.claims])
    weights = np.where(styles == "open", _OPEN_WEIGHT, 1)
    # Right and wrong answers count alike in each style, so that a style is no sign of a fault.
    for own in (styles == style for style in set(styles[labels])):
        weights[own & labels] = (own & ~labels).sum() / (own & labels).sum()
    model = Design(inputs).fit(np.ones(len(labels), bool), labels, weights, _STRENGTH)
    right = [one for one in reads if not one.answer["label"] and one.answer["style"] != "open"]
    highest_passed = float(np.quantile(scores_of(right, model), 1 - _FALSE_ALARMS))
    return model.model_copy(update={"bias": round(model.bias - logit(highest_passed), 6)})


def scores_of(reads: Sequence[Read], model: Logistic) -> NDArray[np.float64]:
    """Each reply's score, were its request one for facts."""
    return np.array([reply_score(list(map(model, one.claims))) for one in reads])


def _by_generator(reads: Sequence[Read]) -> dict[str, float]:
    """AUROC on each generator's answers to NQ-Open, of a fit to the other generators."""
    figures = {}
    for name in dict.fromkeys(one.answer["model"] for one in reads):
        model = fit_form([one for one in reads if one.answer["model"] != name])
        own = [
            one for one in reads if one.answer["model"] == name and one.answer["style"] != "open"
        ]
        labels = [one.answer["label"] for one in own]
        figures[name] = round(float(roc_auc_score(labels, scores_of(own, model))), 3)
    return figures
