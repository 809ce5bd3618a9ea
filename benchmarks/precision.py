"""What this machine's number format does to the verdicts, against float32.

python benchmarks/precision.py DATA/ragtruth/train.jsonl.gz --rows 300
"""

import argparse
from pathlib import Path

import numpy as np

from halu_guard import Detector
from halu_guard.cli.terminal import with_progress
from halu_guard.models.precision import pick_dtype
from halu_guard.training.baseline import WordOverlap
from halu_guard.training.metrics import group_draws, measure
from halu_guard.training.recipe import subset
from halu_guard.training.rows import read_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    rows = subset(read_rows(options.file), options.rows)
    labels, draws = [row.label for row in rows], group_draws([row.group for row in rows], 1000)
    scores, flags, auroc = {}, {}, {}
    for name in ("auto", "fp32"):
        detector = Detector(device="cpu", precision=name, cache=options.cache)
        reports = [detector.check_many([row.exchange])[0] for row in with_progress(rows, name)]
        scores[name] = np.array([report.score or 0.0 for report in reports])
        flags[name] = np.array([report.flagged for report in reports])
        auroc[name] = measure(labels, scores[name], flags[name], draws)["auroc"]
        print(f"{pick_dtype(name, 'cpu')}: AUROC {auroc[name][0]:.4f}", flush=True)
    low, high = np.percentile(auroc["auto"] - auroc["fp32"], [2.5, 97.5])
    gaps, changed = abs(scores["auto"] - scores["fp32"]), flags["auto"] != flags["fp32"]
    print(f"The difference, paired: {low:.4f} to {high:.4f}.")
    print(f"Scores move by {gaps.mean():.3f} on average, and {gaps.max():.3f} at most.")
    print(f"{changed.sum()} of {len(rows)} flags change.")
    overlap = [WordOverlap().reply_score(row.exchange) for row in rows]
    baseline = measure(labels, overlap, flags["fp32"], draws)["auroc"][0]
    print(f"AUROC of untrained word overlap: {baseline:.3f}; of a constant: 0.5.")


if __name__ == "__main__":
    main()
