"""Train the head that compares two statements, by labels that do not say which pair is meant."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from halu_guard.annotate.analysis import analyse
from halu_guard.models.bundle import Models
from halu_guard.papers.dialogue.classes import CLASSES
from halu_guard.papers.dialogue.window import Features
from halu_guard.schema.exchange import Exchange
from halu_guard.signals.heads import Logistic, PlainHead
from halu_guard.signals.history.signal import History
from halu_guard.signals.registry import provenance
from halu_guard.training.dialogue.generated import generated_rows
from halu_guard.training.dialogue.labelled import Dialogue
from halu_guard.training.dialogue.splits import is_for_design
from halu_guard.training.examples import fold_of
from halu_guard.training.fitting import Design
from halu_guard.training.recipe import TrainingSet
from halu_guard.training.rows import Row

_FOLDS = 5
_STRENGTH = 0.1
_REFITS = 4
# Faults are far rarer in an LLM's real turns than in the sets that were made to hold them.
_WEIGHT_OF_CLEAN_TURNS = 3


@dataclass(frozen=True)
class Bag:
    """At fault if any of its exchanges is."""

    source: str
    group: str
    label: bool
    exchanges: tuple[Exchange, ...]


def make_bags(sets: Sequence[TrainingSet], dialogues: Sequence[Dialogue]) -> list[Bag]:
    """A row with another kind of fault is left out. So is every dialogue that is ever tested on."""
    bags = [
        Bag("diahalu", one.group, bool(part.label), tuple(map(one.prefix, part.places)))
        for one in filter(is_for_design, dialogues)
        for part in one.rounds
        if part.label in (0, CLASSES.index("incoherence"))
    ]
    tasks = next(one.rows for one in sets if one.name == "ci_tod")
    bags += [_bag("ci_tod", row) for row in tasks if not row.label or "history" in row.faults]
    return bags + [_bag("generated", row) for row in generated_rows()]


def _bag(source: str, row: Row) -> Bag:
    return Bag(source, row.group, row.label, (row.exchange,))


def candidates(bag: Bag, models: Models) -> list[Features]:
    """The inputs of every pair in a bag."""
    analyses = (analyse(exchange, models) for exchange in bag.exchanges)
    return [
        pair.features
        for analysis in analyses
        if analysis.claims
        for pairs, _ in History(models.nli, None).compare(analysis)
        for pair in pairs
    ]


def train_pair_head(
    bags: list[Bag], models: Models, progress: Callable[[list[Bag], str], Iterable[Bag]]
) -> tuple[PlainHead, dict[str, dict[str, float]]]:
    """The head, and its out-of-fold AUROC on each set that has both labels."""
    model, scores = fit_bags(bags, [candidates(bag, models) for bag in progress(bags, "history")])
    figures = {}
    for source in dict.fromkeys(bag.source for bag in bags):
        places = [place for place, bag in enumerate(bags) if bag.source == source]
        labels = [bags[place].label for place in places]
        if len(set(labels)) > 1:
            auroc = round(float(roc_auc_score(labels, scores[places])), 3)
            figures[f"{source}/history"] = {"rows": float(len(places)), "auroc": auroc}
    return PlainHead(trained_with=dict(provenance(models)["history"]), model=model), figures


def fit_bags(bags: list[Bag], inputs: list[list[Features]]) -> tuple[Logistic, NDArray[np.float64]]:
    """The model of all bags, and each bag's out-of-fold score."""
    design = Design([features for some in inputs for features in some])
    owners = np.repeat(np.arange(len(bags)), [len(some) for some in inputs])
    labels = np.array([bag.label for bag in bags])[owners]
    folds = np.array([fold_of(bag.group, _FOLDS) for bag in bags])[owners]
    counts_more = np.array([bag.source == "diahalu" for bag in bags])
    weights = np.where(counts_more[owners] & ~labels, _WEIGHT_OF_CLEAN_TURNS, 1)
    first_guess = np.array([features["contradiction"] for some in inputs for features in some])
    # Where NLI sees no conflict, a fault lies in another pair, and this one would teach noise.
    teaches = ~labels | (first_guess > 0)

    def fit(allowed: NDArray[np.bool_]) -> Logistic:
        """Each bag stands in by its likeliest candidate, which every refit chooses anew."""
        said = first_guess
        for _ in range(_REFITS):
            order = np.lexsort((-said, ~teaches, owners))
            chosen = np.zeros(len(owners), bool)
            chosen[order[np.diff(owners[order], prepend=-1) > 0]] = True
            model = design.fit(chosen & allowed & teaches, labels, weights, _STRENGTH)
            said = design.predict(np.ones(len(labels), bool), model)
        return model

    scores = np.zeros(len(bags))
    for fold in range(_FOLDS):
        inside = folds == fold
        np.maximum.at(scores, owners[inside], design.predict(inside, fit(~inside)))
    return fit(np.ones(len(labels), bool)), scores
