"""Time the presets beside a peer: one process, the same rows, cores and threads, cold caches.

python benchmarks/speed.py DATA
python benchmarks/speed.py DATA/ragtruth/test.jsonl.gz --rows 45
python benchmarks/speed.py DATA/wikibio_gpt3/test.jsonl.gz --rows 3

With the folder, the default preset is measured against each of its targets. With a file, the
presets are compared on its rows. Each source gives one reply. The scorers take turns on each row,
so that they share the machine's noise. Peak memory is that of a process that runs one scorer alone.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from peers import LettuceDetectBase, SelfCheckNli
from sklearn.metrics import roc_auc_score
from targets import MEASURES, Run, print_targets
from timing import alone, gib, one_per_source

from halu_guard import Detector, Exchange
from halu_guard.training.baseline import WordOverlap
from halu_guard.training.sampled import SAMPLES, with_samples

PEERS = {peer.name: peer for peer in (LettuceDetectBase, SelfCheckNli)}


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
    return gib("VmHWM")


def print_presets(options: argparse.Namespace) -> None:
    warm_up, *rows = one_per_source(options.data, options.rows + 1)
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
            memory = f"{alone(peak_gib, name, longest[:3]):.2f} GiB"
        is_scored = name not in PEERS and len(set(labels)) > 1
        auroc = f"{roc_auc_score(labels, scores[name][1:]):.2f}" if is_scored else ""
        cells = [f"{t:.2f} s" for t in ours] + [f"{ratio:.1f}" for ratio in theirs / ours]
        print(f"| {name} | {' | '.join(cells)} | {memory} | {auroc} |", flush=True)
    if len(set(labels)) > 1:
        overlap = roc_auc_score(labels, [WordOverlap().reply_score(row.exchange) for row in rows])
        print(f"AUROC of untrained word overlap: {overlap:.2f}; of a constant: 0.50.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=45)
    group = parser.add_argument_group("with a file")
    group.add_argument("--presets", nargs="+", default=["accurate", "default", "fast"])
    group.add_argument("--no-memory", action="store_true")
    group = parser.add_argument_group("with the folder")
    group.add_argument("--only", nargs="+", choices=list(MEASURES), default=list(MEASURES))
    group.add_argument("--inputs", type=int, default=5, help="how many large inputs of each kind")
    group.add_argument("--scale", type=float, default=1, help="times 100 pages, and times 1 MB")
    group.add_argument("--checks", type=int, default=2000, help="over which memory is watched")
    group.add_argument("--cpu-time", action="store_true", help="for a machine that is not quiet")
    options = parser.parse_args()
    sizes = (options.rows, options.inputs, options.scale, options.checks)
    if min(sizes) <= 0:
        parser.error("--rows, --inputs, --scale and --checks must be above 0.")
    if options.data.is_dir():
        clock = time.process_time if options.cpu_time else time.perf_counter
        print_targets(Run(options.data, *sizes, clock), options.only)
    else:
        print_presets(options)


if __name__ == "__main__":
    main()
