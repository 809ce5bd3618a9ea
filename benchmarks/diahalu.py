"""Paper 2's tables on DiaHalu, and the served model under the same protocol, as Markdown.

python benchmarks/diahalu.py DATA/diahalu/DiaHalu_Bench.jsonl.gz --cache DIR

Each finished run is kept in DIR/diahalu, so the command resumes. Delete that folder after a change.
"""

import argparse
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from halu_guard.cli.terminal import with_progress
from halu_guard.models.bundle import Models
from halu_guard.papers.dialogue.classes import CLASSES
from halu_guard.papers.dialogue.encoded import EncodedGraph
from halu_guard.schema.settings import Settings
from halu_guard.training.dialogue import figures, published, serving
from halu_guard.training.dialogue.labelled import Dialogue, read_dialogues
from halu_guard.training.dialogue.prefixes import Prefixes, read_prefixes
from halu_guard.training.dialogue.splits import split
from halu_guard.training.metrics import Floats, best_f1_threshold

Arrays = dict[str, Floats]


class Runs:
    """What each model says of each run's test dialogues."""

    def __init__(self, dialogues: list[Dialogue], folder: Path, count: int) -> None:
        self.dialogues = dialogues
        self.labels = np.array([one.label for one in dialogues])
        self.splits = [split(dialogues, run) for run in range(count)]
        self._models = Models(Settings(cache=folder))
        self._folder = folder / "diahalu"
        self._folder.mkdir(exist_ok=True)

    def published(self, name: str) -> list[Arrays]:
        @cache
        def graphs() -> list[EncodedGraph]:
            variant = published.VARIANTS[name]
            return [published.whole_graph(one, variant, self._models) for one in self.dialogues]

        def fit(run: int) -> Arrays:
            parts = self.splits[run]
            network = published.fit(graphs(), self.labels, parts.train, parts.validation, run)
            return {"dialogues": published.predict(network, [graphs()[i] for i in parts.test])}

        return self._kept(name, fit)

    def served(self) -> list[Arrays]:
        def fit(run: int) -> Arrays:
            parts = self.splits[run]
            train, validation = (
                [one for i in part for one in self._prefixes[i]]
                for part in (parts.train, parts.validation)
            )
            model = serving.fit_served(train, validation, {}, run)
            held, test = (
                [serving.score_rounds(model, self._prefixes[i]) for i in part]
                for part in (parts.validation, parts.test)
            )
            scores = [1 - serving.score_dialogue(rounds)[0] for rounds in held]
            return {
                "dialogues": np.array([serving.score_dialogue(rounds) for rounds in test]),
                "rounds": np.concatenate([1 - rounds[:, 0] for rounds in test]),
                "threshold": np.array(best_f1_threshold(self.labels[parts.validation] > 0, scores)),
            }

        return self._kept("served", fit)

    @cached_property
    def _prefixes(self) -> list[list[Prefixes]]:
        progress = with_progress(self.dialogues, "Reading")
        return [read_prefixes(one, self._models) for one in progress]

    def _kept(self, name: str, fit: Callable[[int], Arrays]) -> list[Arrays]:
        paths = [self._folder / f"{name}-{run}.npz" for run in range(len(self.splits))]
        for run, path in enumerate(with_progress(paths, name)):
            if not path.exists():
                np.savez(self._folder / f"{name}.part.npz", **fit(run))
                (self._folder / f"{name}.part.npz").replace(path)
        return [dict(np.load(path)) for path in paths]


def print_table(title: str, columns: Iterable[str], rows: dict[str, Floats]) -> None:
    """A row holds one line of figures per run; their mean and standard deviation are shown."""
    names = list(columns)
    print(f"\n| {title} | {' | '.join(names)} |\n|---|{'---|' * len(names)}")
    for name, runs in rows.items():
        cells = zip(runs.mean(0), runs.std(0), strict=True)
        shown = ("" if np.isnan(mean) else f"{mean:.3f} ± {sd:.3f}" for mean, sd in cells)
        print(f"| {name} | {' | '.join(shown)} |")


def dialogue_tables(runs: Runs, said: dict[str, list[Arrays]]) -> None:
    tasks = np.array([one.task for one in runs.dialogues])
    overlap = np.array([np.mean(figures.new_words(one)) for one in runs.dialogues])
    for task in ("all", *sorted(set(tasks))):
        rows: dict[str, list[dict[str, float]]] = {}
        for run, parts in enumerate(runs.splits):
            inside = (tasks[parts.test] == task) | (task == "all")
            labels = runs.labels[parts.test][inside]
            outputs = {name: own[run] for name, own in said.items()}
            for name, label in (("always clean", 0), ("always non_factual", 1)):
                outputs[name] = {"dialogues": figures.constant(label, len(inside))}
            for name, output in outputs.items():
                classes = output["dialogues"][inside]
                rows.setdefault(name, []).append(figures.table_one(labels, classes))
                if "threshold" in output:
                    measured = figures.table_one(labels, classes, float(output["threshold"]))
                    rows.setdefault(f"{name}, threshold", []).append(measured)
            ranked = {"AUROC": figures.auroc(labels > 0, overlap[parts.test][inside])}
            blank = dict.fromkeys(rows["always clean"][0], np.nan)
            rows.setdefault("word overlap", []).append(blank | ranked)
        table = {name: np.array([list(one.values()) for one in own]) for name, own in rows.items()}
        print_table(f"Table 1, {task}", rows["always clean"][0], table)
    for name in sorted({"ET", "served"} & set(said)):
        per_run = [
            figures.table_two(runs.labels[parts.test], output["dialogues"])
            for parts, output in zip(runs.splits, said[name], strict=True)
        ]
        table = dict(zip((*CLASSES, "weighted"), np.swapaxes(per_run, 0, 1), strict=True))
        print_table(f"Table 2, {name}", ("precision", "recall", "F1"), table)


def round_table(runs: Runs, served: list[Arrays]) -> None:
    names = ["all", *sorted({one.task for one in runs.dialogues})]
    overlap = [figures.new_words(one) for one in runs.dialogues]
    rows: dict[str, list[list[float]]] = {}
    for parts, output in zip(runs.splits, served, strict=True):
        train, test = ([runs.dialogues[i] for i in part] for part in (parts.train, parts.test))
        labels = np.array([part.label for one in test for part in one.rounds], dtype=float)
        tasks = np.array([one.task for one in test for _ in one.rounds])
        masks = [~np.isnan(labels) & ((tasks == name) | (name == "all")) for name in names]
        scorers = {
            "served": output["rounds"],
            "position and domain": figures.position_and_domain(train, test),
            "word overlap": np.concatenate([overlap[i] for i in parts.test]),
        }
        for name, scores in scorers.items():
            aurocs = [figures.auroc(labels[mask] > 0, scores[mask]) for mask in masks]
            rows.setdefault(name, []).append(aurocs)
    print_table("AUROC per round", names, {name: np.array(own) for name, own in rows.items()})


def main() -> None:
    choices = [*published.VARIANTS, "served"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=25)
    parser.add_argument("--models", nargs="+", choices=choices, default=choices)
    options = parser.parse_args()
    runs = Runs(read_dialogues(options.file), options.cache, options.runs)
    said = {n: runs.served() if n == "served" else runs.published(n) for n in options.models}
    dialogue_tables(runs, said)
    if "served" in said:
        round_table(runs, said["served"])


if __name__ == "__main__":
    main()
