"""Train the heads. Calibration and thresholds come from out-of-fold scores, split by group."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from halu_guard.errors import InputError
from halu_guard.lab.dialogue.heads import make_bags, train_plain_head
from halu_guard.lab.dialogue.labelled import Dialogue
from halu_guard.lab.examples import Example, fold_of, label_claims, make_example
from halu_guard.lab.fitting import Design
from halu_guard.lab.judges import Progress
from halu_guard.lab.metrics import best_f1_threshold, false_alarm_threshold, measure
from halu_guard.lab.recipe import TrainingSet
from halu_guard.reader import Reader
from halu_guard.verdict.features import claim_inputs, reply_input
from halu_guard.verdict.heads import HEADS
from halu_guard.verdict.weights import Head, Logistic, PlainHead, Scorer, Weights, load_weights

Figures = dict[str, dict[str, float]]
Scores = NDArray[np.float64]

FOLDS = 5
_STRENGTH = 0.05
_MIN_PER_LABEL = 10
# Some sets hold dozens of edits of one text; no group may count for more claims than this.
_GROUP_WEIGHT = 60
# F1 is nearly flat over a wide range of thresholds, and its peak moves with any change.
_F1_SLACK = 0.005
_FALSE_ALARMS_WITHOUT_SOURCES = 0.05
_EVIDENCE = {"grounding": "sources", "consistency": "samples", "uncertainty": "no evidence"}
# The kind reads only how a claim meets its evidence. Given the reply's shape too, it learns that
# a short reply is a corrupted row, and those are mostly contradictions.
_KIND_FEATURES = (
    "entailment neutral contradiction confirmed_clash clashing_quantities new_and_clashing "
    "new_quantities clashing_fields null_fields negation_differs new_names new_words new_share "
    "similarity"
).split()


def train_weights(
    preset: str,
    sets: Sequence[TrainingSet],
    reader: Reader,
    progress: Progress = lambda items, _: items,
    dialogues: Sequence[Dialogue] = (),
    by_fold: Sequence[Reader] = (),
) -> Weights:
    """A head for which there are no rows stays the shipped one.

    The history and relevance heads take the public sets, and with them DiaHalu's `dialogues`.
    Where `reader`'s judges were trained on these rows, `by_fold` are readers whose judges were not.
    """
    readers = by_fold or [reader]
    examples = [
        make_example(source, one, readers[fold_of(one.row.group, len(readers))])
        for source in sets
        if not (source.for_adapters and reader.settings.judges)
        for one in progress(label_claims(source), source.name)
    ]
    heads: dict[str, Head | PlainHead] = {}
    validation: Figures = {}
    for signal in HEADS:
        if own := [example for example in examples if example.labelled.signal == signal]:
            heads[signal], figures = train_head(own, reader.provenance[signal])
            validation |= figures
    for signal in ("history", "relevance") if dialogues else ():
        bags = make_bags(signal, sets, dialogues)
        heads[signal], figures = train_plain_head(signal, bags, reader, progress)
        validation |= figures
    return load_weights(preset).model_copy(update=heads | {"validation": validation})


def train_head(examples: Sequence[Example], provenance: dict[str, str]) -> tuple[Head, Figures]:
    """One signal's head, and the out-of-fold figures of its full scorer."""
    claims = Claims(examples)
    full, scores = fit_scorer(claims)
    plain = Claims(examples, is_portable=True)
    # The second judge is the plain model, so its head learns from every claim, doubted or not.
    is_appealed = any(getattr(f, "appeal", None) for e in examples for f in e.findings)
    appeal = Claims([replace(e, findings=e.plain) for e in examples]).fit() if is_appealed else None
    head = Head(
        trained_with=provenance,
        full=full,
        portable=fit_scorer(plain)[0],
        appeal=appeal,
        contradiction=_contradiction(claims),
        plain_contradiction=_contradiction(plain),
    )
    return head, _figures(examples, scores, full.threshold)


class Claims:
    """The claims of all examples, as parallel arrays. Inputs that `keeps` refuses are left out."""

    def __init__(
        self,
        examples: Sequence[Example],
        *,
        is_portable: bool = False,
        keeps: Callable[[str], bool] = bool,
    ) -> None:
        self.examples, self.signal = examples, examples[0].labelled.signal
        findings = [example.plain if is_portable else example.findings for example in examples]
        owners = [e for e in examples for _ in e.findings]
        every = (inputs for some in findings for inputs in claim_inputs(some))
        self.inputs = [{name: v for name, v in row.items() if keeps(name)} for row in every]
        states = [finding.state for some in findings for finding in some]
        has_states = not is_portable and keeps("state") and all(s is not None for s in states)
        offsets = np.array([owner.source.is_atypical for owner in owners], bool)
        self.design = Design(self.inputs, np.array(states) if has_states else None, offsets)
        labels = [label for example in examples for label in example.labelled.labels]
        self.known = np.array([label is not None for label in labels], bool)
        self.labels = np.array([bool(label) for label in labels], bool)
        self.folds = np.array([fold_of(owner.row.group, FOLDS) for owner in owners], int)
        sizes = Counter(keys := [(owner.source.name, owner.row.group) for owner in owners])
        self.weights = np.array([min(1, _GROUP_WEIGHT / sizes[key]) for key in keys])
        for fold in range(FOLDS):
            taught = self.labels[self.known & (self.folds != fold)]
            if min(taught.sum(), (~taught).sum()) < _MIN_PER_LABEL:
                raise InputError(
                    f"There are too few rows with {_EVIDENCE[self.signal]} to train on. Give at "
                    'least a few dozen of each label, in many groups, with "spans" where a reply '
                    "has several claims."
                )

    def fit(self, among: NDArray[np.bool_] | bool = True) -> Logistic:
        """A model of those of the chosen claims whose label is known."""
        return self.design.fit(self.known & among, self.labels, self.weights, _STRENGTH)

    @cached_property
    def held_out(self) -> list[Scores]:
        """Per example, each claim's score by a model that never saw its group."""
        scores = np.zeros(len(self.labels))
        for fold in range(FOLDS):
            inside = self.folds == fold
            scores[inside] = self.design.predict(inside, self.fit(~inside))
        return np.split(scores, np.cumsum([len(e.findings) for e in self.examples])[:-1])


def fit_scorer(claims: Claims) -> tuple[Scorer, Scores]:
    """The scorer, and each reply's score from its out-of-fold claims."""
    examples, parts = claims.examples, claims.held_out
    replies = Design([{"claims": reply_input(part.tolist())} for part in parts])
    labels = np.array([example.row.label for example in examples])
    checked = np.array([len(part) > 0 for part in parts])
    calibrating = np.array([example.source.calibrates for example in examples])
    reply = replies.fit(checked & calibrating, labels, np.ones(len(labels)), strength=10)
    scores = replies.predict(np.ones(len(labels), bool), reply) * checked
    if claims.signal == "grounding":
        threshold = best_f1_threshold(labels[calibrating], scores[calibrating], _F1_SLACK)
    else:
        # Without sources a flag must be rare on clean replies, and likelier right than wrong.
        clean = scores[calibrating & ~labels]
        threshold = max(false_alarm_threshold(clean, _FALSE_ALARMS_WITHOUT_SOURCES), 0.5)
    claim = claims.fit()
    return Scorer(claim=claim, reply=reply, threshold=threshold), scores


def _contradiction(claims: Claims) -> Logistic | None:
    if claims.signal != "grounding":
        return None
    conflicts = [conflict for example in claims.examples for conflict in example.labelled.conflicts]
    if min(conflicts.count(True), conflicts.count(False)) < _MIN_PER_LABEL:
        return load_weights("default").grounding.plain_contradiction
    known = np.array([conflict is not None for conflict in conflicts])
    design = Design(
        [{name: row[name] for name in _KIND_FEATURES if name in row} for row in claims.inputs]
    )
    return design.fit(known, np.array([bool(c) for c in conflicts]), claims.weights, _STRENGTH)


def _figures(examples: Sequence[Example], scores: Scores, threshold: float) -> Figures:
    tasks = defaultdict(list)
    for index, example in enumerate(examples):
        task = example.row.task if example.source.calibrates else "all"
        tasks[f"{example.source.name}/{task}, {_EVIDENCE[example.labelled.signal]}"].append(index)
    figures = {}
    for name, chosen in tasks.items():
        labels, said = [examples[index].row.label for index in chosen], scores[chosen]
        measured = measure(labels, said, said >= threshold, np.ones((1, len(chosen))))
        values = {metric: round(float(value[0]), 3) for metric, value in measured.items()}
        defined = {metric: value for metric, value in values.items() if not np.isnan(value)}
        figures[name] = {"rows": float(len(chosen))} | defined
    return figures
