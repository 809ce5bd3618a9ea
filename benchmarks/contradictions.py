"""AUROC of the history signal alone and of plain NLI, on a file of labelled exchanges.

python benchmarks/contradictions.py DATA/decode/test.jsonl.gz --cache DIR

Plain NLI is the strongest contradiction of the reply by any earlier turn of the assistant. For the
whole detector beside the other baselines, run `halu-guard eval` on the same file.
"""

import argparse
from pathlib import Path

import numpy as np

from halu_guard import Detector, Exchange
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.cli.terminal import with_progress
from halu_guard.models.bundle import Models
from halu_guard.schema.settings import Settings
from halu_guard.training.metrics import group_draws, measure
from halu_guard.training.rows import read_rows


def plain_nli(exchange: Exchange, models: Models) -> float:
    turns = collect_evidence(exchange, finds_pasted=False).turns
    pairs = [(turn.text, exchange.response) for turn in turns if turn.role == "assistant"]
    return max((one.contradiction for one in models.nli.judge(pairs)), default=0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    rows = read_rows(options.file)
    detector = Detector(signals=["history"], cache=options.cache)
    models = Models(Settings(cache=options.cache))
    scorers = {
        "history signal": lambda exchange: detector.check_many([exchange])[0].score or 0.0,
        "plain NLI": lambda exchange: plain_nli(exchange, models),
    }
    labels, draws = [row.label for row in rows], group_draws([row.group for row in rows], 1000)
    for name, scorer in scorers.items():
        scores = np.array([scorer(row.exchange) for row in with_progress(rows, name)])
        auroc = measure(labels, scores, scores >= 0.5, draws)["auroc"]
        low, high = np.percentile(auroc, [2.5, 97.5])
        print(f"{name}: {auroc[0]:.3f} ({low:.2f}-{high:.2f})")


if __name__ == "__main__":
    main()
