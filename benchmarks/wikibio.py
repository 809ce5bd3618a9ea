"""Reproduce paper 1's tables on WikiBio, as Markdown.

python benchmarks/wikibio.py DATA/wikibio_gpt3/test.jsonl.gz --cache DIR [--proxy NAME]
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
from halu_guard.training.wikibio import (
    COLUMNS,
    Figures,
    Passage,
    Reproduction,
    five_metrics,
    read_passage,
)


def word_overlap(passages: list[Passage]) -> Figures:
    """With no sources, a sentence can only overlap with the prompt."""
    scores = [
        WordOverlap()
        .sentence_scores(p.analysis.exchange, [(c.start, c.end) for c in p.analysis.claims])
        .tolist()
        for p in passages
    ]
    return five_metrics([p.gold for p in passages], scores, [float(np.mean(s)) for s in scores])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--cache", type=Path, help="keeps model outputs, so that a run can resume")
    parser.add_argument("--proxy")
    parser.add_argument("--amr", type=Path)
    options = vars(parser.parse_args())
    rows = [line.value for line in read_lines(options.pop("file"))]
    settings = resolve("paper", {name: value for name, value in options.items() if value})
    models = Models(settings)
    passages = [read_passage(models, row) for row in track(rows, console=Console(stderr=True))]
    paper = Reproduction(passages, settings)
    low, median, high = np.percentile(np.concatenate(paper.full), [25, 50, 75])
    print(
        f"Proxy {settings.proxy}. Eq. 6 has median {median:.1f}, quartiles {low:.1f}, {high:.1f}."
    )
    print(f"{sum(not p.linked for p in passages)} of {len(passages)} passages have no link.")
    tables = {
        "Baselines": [*paper.baselines(), ("word overlap", word_overlap(passages))],
        "Ablations": paper.ablations(),
        "Substitutions": paper.substitutions(),
        "Projections": paper.projected(),
        "Sweeps": paper.sweeps(),
    }
    for title, table in tables.items():
        print(f"\n| {title} | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}")
        for name, figures in table:
            cells = ("" if figure is None else f"{figure:.1f}" for figure in figures)
            print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
