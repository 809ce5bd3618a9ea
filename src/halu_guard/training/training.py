"""Train the heads. Calibration and thresholds come from out-of-fold scores, split by group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from halu_guard.models.bundle import Models
from halu_guard.signals.features import reply_input
from halu_guard.signals.heads import Head, PlainHead, Scorer
from halu_guard.signals.registry import provenance
from halu_guard.training.claims import EVIDENCE, Claims, Scores
from halu_guard.training.dialogue.labelled import Dialogue
from halu_guard.training.dialogue.pairs import make_bags, train_pair_head
from halu_guard.training.examples import Example, fold_of, label_claims, make_example
from halu_guard.training.fitting import Design
from halu_guard.training.judge.course import Progress
from halu_guard.training.judge.head import Read, fit_head, read_rows
from halu_guard.training.metrics import false_alarm_threshold, measure
from halu_guard.training.recipe import TrainingSet
from halu_guard.verdict.weights import Weights, load_weights

Figures = dict[str, dict[str, float]]

# Without sources a flag must be rare on clean replies: 5%. With no evidence at all, the other
# checks take two of those five.
_FALSE_ALARMS = {"consistency": 0.05, "uncertainty": 0.03}


def train_weights(
    preset: str,
    sets: Sequence[TrainingSet],
    models: Models,
    progress: Progress = lambda items, _: items,
    dialogues: Sequence[Dialogue] = (),
    by_fold: Sequence[Models] = (),
) -> Weights:
    """A head for which there are no rows stays the shipped one.

    History's pair head takes the public sets, and with them DiaHalu's `dialogues`.
    With those, `shipped.py` fits the head for sources.
    Where the adapters in `models` were trained on these rows, those in `by_fold` were not.
    """
    folds = by_fold or [models]
    examples: list[Example] = []
    reads: list[Read] = []
    for source in (source for source in sets if not source.for_adapters):
        labelled = label_claims(source, finds_pasted=models.settings.pasted_sources)
        rows = [one.row for one in labelled if one.signal not in EVIDENCE]
        reads += (
            read_rows(source.name, progress(rows, source.name), models, source.facts)
            if rows and not dialogues
            else []
        )
        examples += [
            make_example(source, one, folds[fold_of(one.row.group, len(folds))])
            for one in progress([one for one in labelled if one.signal in EVIDENCE], source.name)
        ]
    shipped = load_weights(preset)
    heads: dict[str, Head | PlainHead] = {}
    validation: Figures = {}
    if reads:
        scorer, validation = train_on_sources(reads)
        changes = {"full": scorer, "trained_with": dict(provenance(models)["grounding"])}
        heads["grounding"] = shipped.grounding.model_copy(update=changes)
    for signal in EVIDENCE:
        if own := [example for example in examples if example.labelled.signal == signal]:
            heads[signal], figures = train_head(own, provenance(models)[signal])
            validation |= figures
    if dialogues:
        heads["history"], figures = train_pair_head(make_bags(sets, dialogues), models, progress)
        validation |= figures
    return shipped.model_copy(update=heads | {"validation": validation})


def train_on_sources(reads: Sequence[Read]) -> tuple[Scorer, Figures]:
    """The scorer for replies with sources, and its out-of-fold figures."""
    return with_figures(reads, *fit_head(reads))


def with_figures(reads: Sequence[Read], scorer: Scorer, scores: Scores) -> tuple[Scorer, Figures]:
    """A scorer that `fit_head` gave, and the figures of its scores."""
    names = [f"{read.source}, sources" for read in reads]
    return scorer, _figures(names, [read.row.label for read in reads], scores, scorer.threshold)


def train_head(
    examples: Sequence[Example], trained_with: Mapping[str, str]
) -> tuple[Head, Figures]:
    """One signal's head, and the out-of-fold figures of its full scorer."""
    claims = Claims(examples)
    full, scores = fit_scorer(claims)
    portable, _ = fit_scorer(Claims(examples, is_portable=True))
    names = [
        f"{one.source.name}/{one.row.task if one.source.calibrates else 'all'}, "
        f"{EVIDENCE[claims.signal]}"
        for one in examples
    ]
    figures = _figures(names, [one.row.label for one in examples], scores, full.threshold)
    return Head(trained_with=dict(trained_with), full=full, portable=portable), figures


def fit_scorer(claims: Claims) -> tuple[Scorer, Scores]:
    """The scorer, and each reply's score from its out-of-fold claims."""
    examples, parts = claims.examples, claims.held_out
    replies = Design([{"claims": reply_input(part.tolist())} for part in parts])
    labels = np.array([example.row.label for example in examples])
    checked = np.array([len(part) > 0 for part in parts])
    calibrating = np.array([example.source.calibrates for example in examples])
    reply = replies.fit(checked & calibrating, labels, np.ones(len(labels)), strength=10)
    scores = replies.predict(np.ones(len(labels), bool), reply) * checked
    threshold = false_alarm_threshold(scores[calibrating & ~labels], _FALSE_ALARMS[claims.signal])
    claim, biography = claims.fit()
    return Scorer(claim=claim, biography=biography, reply=reply, threshold=threshold), scores


def _figures(
    names: Sequence[str], truth: Sequence[bool], scores: Scores, threshold: float
) -> Figures:
    tasks = defaultdict(list)
    for index, name in enumerate(names):
        tasks[name].append(index)
    figures = {}
    for name, chosen in tasks.items():
        labels, said = np.array(truth)[chosen], scores[chosen]
        measured = measure(labels.tolist(), said, said >= threshold, np.ones((1, len(chosen))))
        values = {metric: round(float(value[0]), 3) for metric, value in measured.items()}
        if not labels.all():
            values["false_alarms"] = round(float((said[~labels] >= threshold).mean()), 3)
        defined = {metric: value for metric, value in values.items() if not np.isnan(value)}
        figures[name] = {"rows": float(len(chosen))} | defined
    return figures
