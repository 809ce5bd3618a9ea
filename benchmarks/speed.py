"""Time the presets beside a peer: one process, the same rows, cores and threads, cold caches.

python benchmarks/speed.py DATA/ragtruth/test.jsonl.gz --rows 45
python benchmarks/speed.py DATA/wikibio_gpt3/test.jsonl.gz --rows 3

Each source gives one reply. The scorers take turns on each row, so that they share the machine's
noise. Peak memory is that of a process that runs one scorer alone on the longest rows.
"""

import argparse
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from peers import LettuceDetectBase, SelfCheckNli
from sklearn.metrics import roc_auc_score

from halu_guard import Detector, Exchange
from halu_guard.training.baseline import WordOverlap
from halu_guard.training.recipe import subset
from halu_guard.training.rows import Row, read_rows
from halu_guard.training.sampled import SAMPLES, with_samples

PEERS = {peer.name: peer for peer in (LettuceDetectBase, SelfCheckNli)}


def one_per_source(path: Path, count: int) -> list[Row]:
    groups = {}
    for row in read_rows(path):
        groups.setdefault(row.group, []).append(row)
    # Each group's replies come from several models, which take turns too.
    return subset([own[place % len(own)] for place, own in enumerate(groups.values())], count)


def scorer(name: str) -> Callable[[Exchange], float | None]:
    if name in PEERS:
        return PEERS[name]()
    detector = Detector(preset=name, device="cpu")
    detector.load()
    return lambda exchange: detector.check_many([exchange])[0].score or 0.0


def peak_gib(name: str, exchanges: list[Exchange]) -> float:
    score = scorer(name)
    for exchange in exchanges:
        score(exchange)
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=45)
    parser.add_argument("--presets", nargs="+", default=["accurate", "default", "fast"])
    parser.add_argument("--no-memory", action="store_true")
    options = parser.parse_args()
    warm_up, *rows = one_per_source(options.file, options.rows + 1)
    peer = LettuceDetectBase if rows[0].exchange.sources else SelfCheckNli
    if peer is SelfCheckNli:
        (warm_up,), rows = with_samples([warm_up], 1), with_samples(rows, SAMPLES)
    scorers = {name: scorer(name) for name in (peer.name, *options.presets)}
    seconds, scores = ({name: [] for name in scorers} for _ in range(2))
    for row in (warm_up, *rows):
        for name, score in scorers.items():
            start = time.perf_counter()
            scores[name].append(score(row.exchange))
            seconds[name].append(time.perf_counter() - start)
    labels = [row.label for row in rows]
    theirs = np.percentile(seconds[peer.name][1:], [50, 95])
    longest = sorted((row.exchange for row in rows), key=lambda one: -len(one.model_dump_json()))
    print(
        "| | p50 | p95 | Times as quick, p50 | p95 | Peak memory | AUROC |\n|---" + "|---" * 6 + "|"
    )
    for name in scorers:
        ours, memory = np.percentile(seconds[name][1:], [50, 95]), ""
        if not options.no_memory:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                memory = f"{pool.submit(peak_gib, name, longest[:3]).result():.2f} GiB"
        is_scored = name not in PEERS and len(set(labels)) > 1
        auroc = f"{roc_auc_score(labels, scores[name][1:]):.2f}" if is_scored else ""
        cells = [f"{t:.2f} s" for t in ours] + [f"{ratio:.1f}" for ratio in theirs / ours]
        print(f"| {name} | {' | '.join(cells)} | {memory} | {auroc} |", flush=True)
    if len(set(labels)) > 1:
        overlap = roc_auc_score(labels, [WordOverlap().reply_score(row.exchange) for row in rows])
        print(f"AUROC of untrained word overlap: {overlap:.2f}; of a constant: 0.50.")


if __name__ == "__main__":
    main()
