"""Train the history and relevance heads, whose labels do not say which pair or turn is meant."""

import random
from collections import defaultdict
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
from halu_guard.signals.history.signal import HistoryFinding
from halu_guard.signals.registry import provenance
from halu_guard.signals.relevance.signal import RelevanceReading
from halu_guard.signals.running import read_signals
from halu_guard.training.dialogue.generated import generated_rows
from halu_guard.training.dialogue.labelled import Dialogue
from halu_guard.training.dialogue.splits import is_for_design
from halu_guard.training.examples import fold_of
from halu_guard.training.fitting import Design
from halu_guard.training.recipe import TrainingSet, subset
from halu_guard.training.rows import Row

_FOLDS = 5
_STRENGTH = 0.1
_REFITS = 4
# Faults are far rarer in an LLM's real turns than in the sets that were made to hold them.
_WEIGHT_OF_CLEAN_TURNS = 3
_ROWS_PER_SET = 400
_SWAPS_PER_SET = 100


@dataclass(frozen=True)
class Bag:
    """At fault if any of its exchanges is."""

    source: str
    group: str
    label: bool
    exchanges: tuple[Exchange, ...]


def make_bags(signal: str, sets: Sequence[TrainingSet], dialogues: Sequence[Dialogue]) -> list[Bag]:
    """A row with another kind of fault is left out. So is every dialogue that is ever tested on."""
    kind = "incoherence" if signal == "history" else "irrelevance"
    bags = [
        Bag("diahalu", one.group, bool(part.label), tuple(map(one.prefix, part.places)))
        for one in filter(is_for_design, dialogues)
        for part in one.rounds
        if part.label in (0, CLASSES.index(kind))
    ]
    by_name = {one.name: one.rows for one in sets}
    bags += [
        _bag("ci_tod", row, row.label)
        for row in by_name["ci_tod"]
        if not row.label or signal in row.faults
    ]
    if signal == "history":
        return bags + [_bag("generated", row, row.label) for row in generated_rows()]
    on_topic = {name: by_name[name] for name in ("ragtruth", "begin", "halueval")}
    for name, rows in (on_topic | {"generated": generated_rows()[::5]}).items():
        asked = [row for row in rows if row.exchange.question and not row.label]
        bags += [_bag(name, row, False) for row in subset(asked, _ROWS_PER_SET)]
    return bags + _swapped(bags)


def _bag(source: str, row: Row, label: bool) -> Bag:
    return Bag(source, row.group, label, (row.exchange,))


def _swapped(bags: list[Bag]) -> list[Bag]:
    """Exchanges whose reply is taken from another conversation."""
    chance, clean, swapped = random.Random(0), defaultdict(list), []
    for bag in bags:
        if not bag.label:
            clean[bag.source].append(bag)
    for some in clean.values():
        for bag in chance.sample(some, min(len(some), _SWAPS_PER_SET)):
            other = chance.choice(clean[chance.choice(list(clean))])
            if other.group != bag.group:
                reply = {"response": other.exchanges[-1].response}
                exchange = bag.exchanges[-1].model_copy(update=reply)
                swapped.append(Bag(bag.source, bag.group, True, (exchange,)))
    return swapped


def candidates(signal: str, bag: Bag, models: Models) -> list[Features]:
    """The inputs of everything in a bag that the head could flag."""
    found: list[Features] = []
    for exchange in bag.exchanges:
        analysis = analyse(exchange, models)
        readings = read_signals(analysis, [signal]) if analysis.claims else {}
        reading = readings.get(signal)
        if isinstance(reading, RelevanceReading) and not reading.is_open:
            found.append(reading.features)
        for finding in reading.findings if reading else ():
            if isinstance(finding, HistoryFinding):
                found += [pair.features for pair in finding.pairs if not pair.excused]
    return found


def train_plain_head(
    signal: str,
    bags: list[Bag],
    models: Models,
    progress: Callable[[list[Bag], str], Iterable[Bag]],
) -> tuple[PlainHead, dict[str, dict[str, float]]]:
    """The head, and its out-of-fold AUROC on each set that has both labels."""
    inputs = [candidates(signal, bag, models) for bag in progress(bags, signal)]
    model, scores = fit_bags(signal, bags, inputs)
    figures = {}
    for source in dict.fromkeys(bag.source for bag in bags):
        places = [place for place, bag in enumerate(bags) if bag.source == source]
        labels = [bags[place].label for place in places]
        if len(set(labels)) > 1:
            auroc = round(float(roc_auc_score(labels, scores[places])), 3)
            figures[f"{source}/{signal}"] = {"rows": float(len(places)), "auroc": auroc}
    return PlainHead(trained_with=dict(provenance(models)[signal]), model=model), figures


def fit_bags(
    signal: str, bags: list[Bag], inputs: list[list[Features]]
) -> tuple[Logistic, NDArray[np.float64]]:
    """The model of all bags, and each bag's out-of-fold score."""
    design = Design([features for some in inputs for features in some])
    owners = np.repeat(np.arange(len(bags)), [len(some) for some in inputs])
    labels = np.array([bag.label for bag in bags])[owners]
    folds = np.array([fold_of(bag.group, _FOLDS) for bag in bags])[owners]
    counts_more = np.array([signal == "relevance" or bag.source == "diahalu" for bag in bags])
    weights = np.where(counts_more[owners] & ~labels, _WEIGHT_OF_CLEAN_TURNS, 1)
    first_guess = np.array([features["contradiction"] for some in inputs for features in some])
    # Where NLI sees no conflict, a fault lies in another pair, and this one would teach noise.
    teaches = ~labels | (first_guess > 0) | (signal != "history")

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
