"""Paper 2's tables on DiaHalu, and the served model under the same protocol, as Markdown.

python benchmarks/diahalu.py DATA/diahalu/DiaHalu_Bench.jsonl.gz --chats DATA --cache DIR

With --chats the served models also learn from everyday conversations, as the shipped one does.
Each finished run is kept in DIR/diahalu, so the command resumes. Delete that folder after a change.
"""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from zlib import crc32

import numpy as np

from halu_guard.cli.terminal import with_progress
from halu_guard.models.bundle import Models
from halu_guard.papers.dialogue.classes import CLASSES
from halu_guard.papers.dialogue.encoded import EncodedGraph
from halu_guard.papers.dialogue.window import Features, Window
from halu_guard.schema.settings import Settings
from halu_guard.signals.dialogue.comparison import UNREAD
from halu_guard.training.dialogue import figures, published, serving
from halu_guard.training.dialogue.everyday import everyday_dialogues
from halu_guard.training.dialogue.labelled import Dialogue, read_dialogues
from halu_guard.training.dialogue.prefixes import Prefixes, read_prefixes
from halu_guard.training.dialogue.splits import Split, folds, split
from halu_guard.training.metrics import Floats, best_f1_threshold

Arrays = dict[str, Floats]

SERVED = ("served", "no-graph", "no-judge")


def without_judge(window: Window) -> Window:
    """Less the judge's edges, and its answers on the newest node."""

    def kept(features: Features) -> Features:
        return {k: v for k, v in features.items() if not (k in UNREAD or k.startswith("judge "))}

    edges = [(i, j, kept(e)) for i, j, e in window.edges if e["temporal"] or e["entities"]]
    return replace(window, nodes=list(map(kept, window.nodes)), edges=edges)


class Runs:
    """What each model says of each run's test dialogues."""

    def __init__(
        self, dialogues: list[Dialogue], chats: list[Dialogue], folder: Path, splits: list[Split]
    ) -> None:
        self.dialogues, self._chats = dialogues, chats
        self.labels = np.array([one.label for one in dialogues])
        self.splits = splits
        self._models = Models(Settings(cache=folder, proxy=None))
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

    def served(self, name: str) -> list[Arrays]:
        @cache
        def prefixes() -> list[list[Prefixes]]:
            if name != "no-judge":
                return self._prefixes
            return [
                [replace(one, windows=list(map(without_judge, one.windows))) for one in rounds]
                for rounds in self._prefixes
            ]

        def fit(run: int) -> Arrays:
            parts = self.splits[run]
            chats = range(len(self.dialogues), len(prefixes()))
            train, validation = (
                [one for i in part for one in prefixes()[i]]
                for part in ([*parts.train, *chats], parts.validation)
            )
            model = serving.fit_served(train, validation, {}, run, with_graph=name != "no-graph")
            held, test = (
                [serving.score_rounds(model, prefixes()[i]) for i in part]
                for part in (parts.validation, parts.test)
            )
            scores = [1 - serving.score_dialogue(rounds)[0] for rounds in held]
            return {
                "dialogues": np.array([serving.score_dialogue(rounds) for rounds in test]),
                "rounds": np.concatenate([1 - rounds[:, 0] for rounds in test]),
                "threshold": np.array(best_f1_threshold(self.labels[parts.validation] > 0, scores)),
            }

        return self._kept(name, fit)

    @cached_property
    def _prefixes(self) -> list[list[Prefixes]]:
        progress = with_progress([*self.dialogues, *self._chats], "Reading")
        return [read_prefixes(one, self._models) for one in progress]

    def _kept(self, name: str, fit: Callable[[int], Arrays]) -> list[Arrays]:
        paths = [self._folder / f"{name}-{crc32(one.test.tobytes())}.npz" for one in self.splits]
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


def round_table(runs: Runs, served: dict[str, list[Arrays]]) -> None:
    names = ["all", *sorted({one.task for one in runs.dialogues})]
    overlap = [figures.new_words(one) for one in runs.dialogues]
    rows: dict[str, list[list[float]]] = {}
    for run, parts in enumerate(runs.splits):
        train, test = ([runs.dialogues[i] for i in part] for part in (parts.train, parts.test))
        labels = np.array([part.label for one in test for part in one.rounds], dtype=float)
        tasks = np.array([one.task for one in test for _ in one.rounds])
        masks = [~np.isnan(labels) & ((tasks == name) | (name == "all")) for name in names]
        scorers = {
            **{name: own[run]["rounds"] for name, own in served.items()},
            "position and domain": figures.position_and_domain(train, test),
            "word overlap": np.concatenate([overlap[i] for i in parts.test]),
        }
        for name, scores in scorers.items():
            aurocs = [figures.auroc(labels[mask] > 0, scores[mask]) for mask in masks]
            rows.setdefault(name, []).append(aurocs)
    print_table("AUROC per round", names, {name: np.array(own) for name, own in rows.items()})


def main() -> None:
    choices = [*published.VARIANTS, *SERVED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--chats", type=Path, help="The folder of public sets.")
    parser.add_argument("--everyday", type=Path, default=Path("data/everyday"))
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=25)
    parser.add_argument("--folds", type=int, help="Test each dialogue once, in place of --runs.")
    parser.add_argument("--models", nargs="+", choices=choices, default=choices)
    options = parser.parse_args()
    chats = everyday_dialogues(options.chats, options.everyday) if options.chats else []
    dialogues = read_dialogues(options.file)
    drawn = [split(dialogues, run) for run in range(options.runs)]
    splits = folds(dialogues, options.folds) if options.folds else drawn
    runs = Runs(dialogues, chats, options.cache, splits)
    said = {n: runs.served(n) if n in SERVED else runs.published(n) for n in options.models}
    dialogue_tables(runs, said)
    if served := {name: said[name] for name in SERVED if name in said}:
        round_table(runs, served)


if __name__ == "__main__":
    main()
