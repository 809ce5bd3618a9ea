"""What each part adds to the verdict without sources: out-of-fold AUROC on the training rows.

python benchmarks/ablation.py DATA --adapters FOLDER --cache DIR
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from halu_guard.cli.terminal import with_progress
from halu_guard.models.bundle import Models
from halu_guard.schema.settings import resolve
from halu_guard.training.baseline import WordOverlap
from halu_guard.training.claims import Claims
from halu_guard.training.examples import Example, fold_of, label_claims, make_example
from halu_guard.training.lessons import FOLDS
from halu_guard.training.recipe import gather
from halu_guard.training.sample_adapter import train_sample_adapters
from halu_guard.training.training import fit_scorer

# Inputs by the part that makes them.
JUDGE = "entailment|neutral|contradiction|doubt|confirmed|backed|denied"
EQUATIONS = "^(sentence|entity|global)"
TOKENS = "surprisal|entropy"


def without(*patterns: str) -> Callable[[str], bool]:
    return lambda name: not any(re.search(pattern, name) for pattern in patterns)


def table(examples: list[Example], variants: dict[str, Callable[[str], bool]]) -> None:
    """A column per set. WikiBio's is for claims, the others' for replies."""
    names = np.array([example.source.name for example in examples])
    labels = np.array([example.row.label for example in examples])
    columns = [name for name in dict.fromkeys(names) if len(set(labels[names == name])) > 1]

    def line(title: str, replies: np.ndarray, claims: list[np.ndarray]) -> None:
        cells = []
        for column in columns:
            truth, said = labels[names == column], replies[names == column]
            if column == "wikibio":
                own = np.flatnonzero(names == column)
                truth = [label for place in own for label in examples[place].labelled.labels]
                said = np.concatenate([claims[place] for place in own])
            cells.append(f"{roc_auc_score(truth, said):.3f}")
        print(f"| {title} | {' | '.join(cells)} |", flush=True)

    print(f"\n| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for title, keeps in variants.items():
        claims = Claims(examples, keeps=keeps)
        line(title, fit_scorer(claims)[1], claims.held_out)
    overlap = [
        WordOverlap().sentence_scores(e.row.exchange, [(c.start, c.end) for c in e.labelled.claims])
        for e in examples
    ]
    line("word overlap, untrained", np.array([one.max(initial=0) for one in overlap]), overlap)


def report(by_signal: dict[str, list[Example]]) -> None:
    proxy = {
        "all": without(),
        "without paper 1's equations": without(EQUATIONS),
        "without surprisal and entropy": without(TOKENS),
        "without the hidden state": without("^state$"),
    }
    table(by_signal["uncertainty"], proxy)
    table(by_signal["consistency"], proxy | {"without NLI": without(JUDGE)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--adapters", type=Path, required=True, help="as for `halu-guard train`")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    sets, models = gather([options.data]), Models(resolve("default", {"cache": options.cache}))
    _, adapters = train_sample_adapters(sets, models, options.adapters, with_progress)
    folds = [models.with_adapters({"samples": adapter}) for adapter in adapters]
    by_signal = {}
    for source in (source for source in sets if not source.for_adapters):
        own = [one for one in label_claims(source) if one.signal != "grounding"]
        for one in with_progress(own, source.name):
            example = make_example(source, one, folds[fold_of(one.row.group, FOLDS)])
            by_signal.setdefault(one.signal, []).append(example)
    report(by_signal)


if __name__ == "__main__":
    main()
