"""Tell the false clauses of UHGEval's hallucinated news from the true ones beside them.

python benchmarks/chinese.py DATA/uhgeval_zh/test.jsonl.gz --rows 100

Its clean rows are copies of the source, and nearly every hallucinated row is one sentence. So each
clause of those is checked as a reply, and is hallucinated if it holds a marked word.
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from halu_guard import Detector, Exchange
from halu_guard.cli.terminal import with_progress
from halu_guard.training.metrics import group_draws, measure
from halu_guard.training.recipe import subset
from halu_guard.training.rows import Row, read_rows

CLAUSE = re.compile("[^，。；！？]{4,}")


def clauses(row: Row) -> Iterator[Row]:
    for match in CLAUSE.finditer(row.exchange.response):
        exchange = row.exchange.model_copy(update={"response": f"{match[0]}。"})
        yield replace(row, exchange=exchange, label=bool(row.spans_in(*match.span())), spans=None)


def new_pairs(exchange: Exchange) -> float:
    """Word overlap for a script without spaces: the share of character pairs that are new."""
    known = " ".join([exchange.prompt or "", *(source.text for source in exchange.sources)])
    text = exchange.response[:-1]
    return float(np.mean([text[at : at + 2] not in known for at in range(len(text) - 1)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    faulty = subset([row for row in read_rows(options.file) if row.label], options.rows)
    rows = [clause for row in faulty for clause in clauses(row)]
    detector = Detector(signals=["grounding"], cache=options.cache)
    reports = [detector.check_many([row.exchange])[0] for row in with_progress(rows, "Checking")]
    labels, draws = (
        np.array([row.label for row in rows]),
        group_draws([r.group for r in rows], 1000),
    )
    flags = np.array([report.flagged for report in reports])
    print(f"{len(rows)} clauses, {labels.sum()} hallucinated. A constant has an AUROC of 0.5.")
    print(f"Flagged: {flags[labels].mean():.0%} of those, {flags[~labels].mean():.0%} of the rest.")
    for name, scores in {
        "halu-guard": [report.score or 0.0 for report in reports],
        "overlap of character pairs": [new_pairs(row.exchange) for row in rows],
    }.items():
        auroc = measure(labels, scores, flags, draws)["auroc"]
        low, high = np.percentile(auroc, [2.5, 97.5])
        print(f"{name}: {auroc[0]:.3f} ({low:.2f}-{high:.2f})")


if __name__ == "__main__":
    main()
