"""Train the heads. Calibration and thresholds come from out-of-fold scores, split by group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from halu_guard.models.bundle import Models
from halu_guard.signals.features import reply_input
from halu_guard.signals.heads import Head, Logistic, PlainHead, Scorer
from halu_guard.signals.registry import provenance
from halu_guard.training.claims import EVIDENCE, MIN_PER_LABEL, STRENGTH, Claims, Scores
from halu_guard.training.dialogue.heads import make_bags, train_plain_head
from halu_guard.training.dialogue.labelled import Dialogue
from halu_guard.training.examples import Example, fold_of, label_claims, make_example
from halu_guard.training.fitting import Design
from halu_guard.training.judges import Progress
from halu_guard.training.metrics import best_f1_threshold, false_alarm_threshold, measure
from halu_guard.training.recipe import TrainingSet
from halu_guard.verdict.weights import Weights, load_weights

Figures = dict[str, dict[str, float]]

# F1 is nearly flat over a wide range of thresholds, and its peak moves with any change.
_F1_SLACK = 0.005
# Without sources a flag must be rare on clean replies: 5%. With no evidence at all, the other
# checks take two of those five.
_FALSE_ALARMS = {"consistency": 0.05, "uncertainty": 0.03}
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
    models: Models,
    progress: Progress = lambda items, _: items,
    dialogues: Sequence[Dialogue] = (),
    by_fold: Sequence[Models] = (),
) -> Weights:
    """A head for which there are no rows stays the shipped one.

    The history and relevance heads take the public sets, and with them DiaHalu's `dialogues`.
    Where the judges in `models` were trained on these rows, those in `by_fold` were not.
    """
    folds = by_fold or [models]
    examples = [
        make_example(source, one, folds[fold_of(one.row.group, len(folds))])
        for source in sets
        if not (source.for_adapters and models.settings.judges)
        for one in progress(
            label_claims(source, finds_pasted=models.settings.pasted_sources), source.name
        )
    ]
    heads: dict[str, Head | PlainHead] = {}
    validation: Figures = {}
    for signal in EVIDENCE:
        if own := [example for example in examples if example.labelled.signal == signal]:
            heads[signal], figures = train_head(own, provenance(models)[signal])
            validation |= figures
    for signal in ("history", "relevance") if dialogues else ():
        bags = make_bags(signal, sets, dialogues)
        heads[signal], figures = train_plain_head(signal, bags, models, progress)
        validation |= figures
    return load_weights(preset).model_copy(update=heads | {"validation": validation})


def train_head(
    examples: Sequence[Example], trained_with: Mapping[str, str]
) -> tuple[Head, Figures]:
    """One signal's head, and the out-of-fold figures of its full scorer."""
    claims = Claims(examples)
    full, scores = fit_scorer(claims)
    plain = Claims(examples, is_portable=True)
    head = Head(
        trained_with=dict(trained_with),
        full=full,
        portable=fit_scorer(plain)[0],
        contradiction=_contradiction(claims),
        plain_contradiction=_contradiction(plain),
    )
    return head, _figures(examples, scores, full.threshold)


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
        clean = scores[calibrating & ~labels]
        threshold = false_alarm_threshold(clean, _FALSE_ALARMS[claims.signal])
    claim, biography = claims.fit()
    appeal = claims.fit_appeal()
    scorer = Scorer(
        claim=claim, biography=biography, appeal=appeal, reply=reply, threshold=threshold
    )
    return scorer, scores


def _contradiction(claims: Claims) -> Logistic | None:
    if claims.signal != "grounding":
        return None
    conflicts = [conflict for example in claims.examples for conflict in example.labelled.conflicts]
    if min(conflicts.count(True), conflicts.count(False)) < MIN_PER_LABEL:
        return load_weights("default").grounding.plain_contradiction
    known = np.array([conflict is not None for conflict in conflicts])
    design = Design(
        [{name: row[name] for name in _KIND_FEATURES if name in row} for row in claims.inputs]
    )
    return design.fit(known, np.array([bool(c) for c in conflicts]), claims.weights, STRENGTH)


def _figures(examples: Sequence[Example], scores: Scores, threshold: float) -> Figures:
    tasks = defaultdict(list)
    for index, example in enumerate(examples):
        task = example.row.task if example.source.calibrates else "all"
        tasks[f"{example.source.name}/{task}, {EVIDENCE[example.labelled.signal]}"].append(index)
    figures = {}
    for name, chosen in tasks.items():
        labels, said = [examples[index].row.label for index in chosen], scores[chosen]
        measured = measure(labels, said, said >= threshold, np.ones((1, len(chosen))))
        values = {metric: round(float(value[0]), 3) for metric, value in measured.items()}
        defined = {metric: value for metric, value in values.items() if not np.isnan(value)}
        figures[name] = {"rows": float(len(chosen))} | defined
    return figures
