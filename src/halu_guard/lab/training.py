"""Train the heads. Calibration and thresholds come from out-of-fold scores, split by group."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halu_guard.errors import InputError
from halu_guard.lab.dialogue.heads import make_bags, train_plain_head
from halu_guard.lab.dialogue.labelled import Dialogue
from halu_guard.lab.examples import Example, make_examples
from halu_guard.lab.fitting import Design
from halu_guard.lab.metrics import best_f1_threshold, measure
from halu_guard.lab.recipe import TrainingSet
from halu_guard.reader import Reader
from halu_guard.verdict.features import claim_inputs, reply_input
from halu_guard.verdict.weights import Head, Logistic, PlainHead, Scorer, Weights, load_weights

Figures = dict[str, dict[str, float]]

_FOLDS = 5
_STRENGTH = 0.05
_MIN_PER_LABEL = 10
# Some sets hold dozens of edits of one text; no group may count for more claims than this.
_GROUP_WEIGHT = 60
# F1 is nearly flat over a wide range of thresholds, and its peak moves with any change.
_F1_SLACK = 0.005
_FALSE_ALARMS_WITHOUT_EVIDENCE = 0.05
# The kind reads only how a claim meets its evidence. Given the reply's shape too, it learns that
# a short reply is a corrupted row, and those are mostly contradictions.
_KIND_FEATURES = (
    "entailment neutral contradiction confirmed_clash clashing_quantities new_and_clashing "
    "new_quantities clashing_fields null_fields negation_differs new_names new_words new_share "
    "similarity"
).split()


def train_weights(
    sets: Sequence[TrainingSet],
    reader: Reader,
    progress: Callable[[list[Any], str], Iterable[Any]] = lambda items, _: items,
    dialogues: Sequence[Dialogue] = (),
) -> Weights:
    """A head for which there are no rows stays the shipped one.

    The history and relevance heads take the public sets, and with them DiaHalu's `dialogues`.
    """
    examples = [e for one in sets for e in make_examples(one, progress(one.rows, one.name), reader)]
    heads: dict[str, Head | PlainHead] = {}
    validation: Figures = {}
    for signal in ("grounding", "uncertainty"):
        if own := [example for example in examples if example.signal == signal]:
            heads[signal], figures = train_head(own, reader.provenance[signal])
            validation |= figures
        else:
            heads[signal] = getattr(load_weights(), signal)
    for signal in ("history", "relevance"):
        if dialogues:
            bags = make_bags(signal, sets, dialogues)
            heads[signal], figures = train_plain_head(signal, bags, reader, progress)
            validation |= figures
        else:
            heads[signal] = getattr(load_weights(), signal)
    return Weights.model_validate(heads | {"validation": validation})


def train_head(examples: Sequence[Example], provenance: dict[str, str]) -> tuple[Head, Figures]:
    """One signal's head, and the out-of-fold figures of its full scorer."""
    claims = _Claims(examples)
    full, scores = _scorer(examples, claims, Design(claims.inputs, claims.states))
    portable, _ = _scorer(examples, claims, Design(claims.inputs))
    contradiction = _contradiction(examples, claims)
    head = Head(trained_with=provenance, full=full, portable=portable, contradiction=contradiction)
    return head, _figures(examples, scores, full.threshold)


class _Claims:
    """The claims of all examples, as parallel arrays."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.inputs = [inputs for e in examples for inputs in claim_inputs(e.findings)]
        self.states = np.array([finding.state for e in examples for finding in e.findings])
        self.known = np.array([label is not None for e in examples for label in e.labels], bool)
        self.labels = np.array([bool(label) for e in examples for label in e.labels], bool)
        groups = [e.row.group for e in examples for _ in e.labels]
        self.folds = np.array([zlib.crc32(group.encode()) % _FOLDS for group in groups])
        keys = [(e.source.name, e.row.group) for e in examples for _ in e.labels]
        sizes = Counter(keys)
        self.weights = np.array([min(1, _GROUP_WEIGHT / sizes[key]) for key in keys])
        for fold in range(_FOLDS):
            labels = self.labels[self.known & (self.folds != fold)]
            if min(labels.sum(), (~labels).sum()) < _MIN_PER_LABEL:
                kind = "with" if examples[0].signal == "grounding" else "without"
                raise InputError(
                    f"There are too few rows {kind} sources to train on. Give at least a few dozen "
                    'of each label, in many groups, with "spans" where a reply has several claims.'
                )


def _scorer(
    examples: Sequence[Example], claims: _Claims, design: Design
) -> tuple[Scorer, NDArray[np.float64]]:
    held_out = np.zeros(len(claims.labels))
    for fold in range(_FOLDS):
        inside = claims.folds == fold
        model = design.fit(claims.known & ~inside, claims.labels, claims.weights, _STRENGTH)
        held_out[inside] = design.predict(inside, model)
    parts = np.split(held_out, np.cumsum([len(e.labels) for e in examples])[:-1])
    replies = Design([{"claims": reply_input(part.tolist())} for part in parts])
    labels = np.array([example.row.label for example in examples])
    checked = np.array([len(part) > 0 for part in parts])
    calibrating = np.array([example.source.calibrates for example in examples])
    reply = replies.fit(checked & calibrating, labels, np.ones(len(labels)), strength=10)
    scores = replies.predict(np.ones(len(labels), bool), reply) * checked
    threshold = _threshold(examples[0].signal, labels[calibrating], scores[calibrating])
    claim = design.fit(claims.known, claims.labels, claims.weights, _STRENGTH)
    return Scorer(claim=claim, reply=reply, threshold=threshold), scores


def _threshold(signal: str, labels: NDArray[np.bool_], scores: NDArray[np.float64]) -> float:
    if signal == "grounding":
        return best_f1_threshold(labels, scores, _F1_SLACK)
    # Without evidence a flag must be rare on clean replies, and likelier right than wrong.
    rare = float(np.quantile(scores[~labels], 1 - _FALSE_ALARMS_WITHOUT_EVIDENCE))
    return round(max(0.5, rare), 2)


def _contradiction(examples: Sequence[Example], claims: _Claims) -> Logistic | None:
    if examples[0].signal != "grounding":
        return None
    conflicts = [conflict for example in examples for conflict in example.conflicts]
    if min(conflicts.count(True), conflicts.count(False)) < _MIN_PER_LABEL:
        return load_weights().grounding.contradiction
    known = np.array([conflict is not None for conflict in conflicts])
    design = Design([{name: row[name] for name in _KIND_FEATURES} for row in claims.inputs])
    return design.fit(known, np.array([bool(c) for c in conflicts]), claims.weights, _STRENGTH)


def _figures(examples: Sequence[Example], scores: NDArray[np.float64], threshold: float) -> Figures:
    tasks = defaultdict(list)
    for index, example in enumerate(examples):
        task = example.row.task if example.source.calibrates else "all"
        basis = "" if example.signal == "grounding" else ", no sources"
        tasks[f"{example.source.name}/{task}{basis}"].append(index)
    figures = {}
    for name, chosen in tasks.items():
        labels, said = [examples[index].row.label for index in chosen], scores[chosen]
        measured = measure(labels, said, said >= threshold, np.ones((1, len(chosen))))
        values = {metric: round(float(value[0]), 3) for metric, value in measured.items()}
        defined = {metric: value for metric, value in values.items() if not np.isnan(value)}
        figures[name] = {"rows": float(len(chosen))} | defined
    return figures
