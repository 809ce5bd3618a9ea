"""The trained verdict's recipe on WikiBio, out of fold, with 5 samples and with none.

python benchmarks/wikibio_trained.py DATA --preset accurate --cache DIR
"""

import argparse
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from halu_guard.audit.logs import read_lines
from halu_guard.models.bundle import Models
from halu_guard.schema.settings import resolve
from halu_guard.training.baseline import WordOverlap
from halu_guard.training.claims import Claims
from halu_guard.training.examples import Example, label_claims, make_example
from halu_guard.training.recipe import WIKIBIO, gather
from halu_guard.training.wikibio import COLUMNS, chance, five_metrics, labelled_sentences

DRAWS = 300


def line(name: str, gold: list[list[float]], scores: list[list[float]]) -> str:
    """A passage's score is the mean of its sentences'. Intervals resample passages."""

    def figures(chosen: np.ndarray) -> tuple:
        some = [scores[place] for place in chosen]
        return five_metrics([gold[place] for place in chosen], some, list(map(np.mean, some)))

    draws = np.random.default_rng(0).integers(len(gold), size=(DRAWS, len(gold)))
    low, high = np.percentile([figures(chosen) for chosen in draws], [2.5, 97.5], axis=0)
    cells = zip(figures(np.arange(len(gold))), low, high, strict=True)
    return f"| {name} | " + " | ".join(f"{v:.1f} ({a:.0f}-{b:.0f})" for v, a, b in cells) + " |"


def report(examples: list[Example], rows: list[dict]) -> None:
    sentences, gold = zip(*map(labelled_sentences, rows), strict=True)
    print(f"| | {' | '.join(COLUMNS)} |\n|---|{'---|' * len(COLUMNS)}")
    print("| chance | " + " | ".join(f"{value:.1f}" for value in chance(gold)) + " |")
    for signal, title in (("consistency", "5 samples"), ("uncertainty", "no samples")):
        own = [example for example in examples if example.labelled.signal == signal]
        for is_portable in (False, True):
            scored = zip(own, Claims(own, is_portable=is_portable).held_out, strict=True)
            bios = [
                (example, scores) for example, scores in scored if example.source.name == "wikibio"
            ]
            # A labelled sentence takes the score of the worst claim in it.
            scores = [
                [
                    max(
                        (
                            s
                            for c, s in zip(e.labelled.claims, said, strict=True)
                            if c.start < one.end and one.start < c.end
                        ),
                        default=0.0,
                    )
                    for one in passage
                ]
                for (e, said), passage in zip(bios, sentences, strict=True)
            ]
            print(line(title + ", portable form" * is_portable, gold, scores), flush=True)
        overlap = []
        for (example, _), passage in zip(bios, sentences, strict=True):
            exchange = example.row.exchange
            known = exchange.model_copy(
                update={"prompt": " ".join([exchange.prompt, *(exchange.samples or ())])}
            )
            overlap.append(
                WordOverlap().sentence_scores(known, [(c.start, c.end) for c in passage]).tolist()
            )
        print(line(f"{title}, word overlap", gold, overlap))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="keeps model outputs, so that a run can resume")
    parser.add_argument("--preset", default="default")
    options = parser.parse_args()
    models = Models(resolve(options.preset, {"cache": options.cache}))
    work = [
        (s, one)
        for s in gather([options.data])
        if not s.for_adapters
        for one in label_claims(s)
        if one.signal != "grounding"
    ]
    examples = [make_example(*one, models) for one in track(work, console=Console(stderr=True))]
    report(examples, [line.value for line in read_lines(options.data / WIKIBIO)])


if __name__ == "__main__":
    main()
