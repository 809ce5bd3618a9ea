"""How time grows with the input, and memory with the number of checks.

python benchmarks/growth.py DATA/ragtruth/train.jsonl.gz --checks 2000
"""

import argparse
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from timing import gib

from halu_guard import Detector
from halu_guard.text.sentences import all_sentences
from halu_guard.training.rows import read_rows


def sentences(path: Path) -> Iterator[str]:
    """Real sentences, none of them twice, so that no cache helps."""
    texts = (row.exchange.response for row in read_rows(path) if row.task != "Data2txt")
    found = (text[a:b] for text in texts for a, b in all_sentences(text) if 60 < b - a < 200)
    return iter(dict.fromkeys(found))


def exchange(said: Iterator[str], sources: int = 20, reply: int = 3, history: int = 0) -> dict:
    """Sizes are in sentences; a turn of history has one."""
    roles = ("user", "assistant")
    return {
        "response": " ".join(islice(said, reply)),
        "sources": [" ".join(islice(said, sources))],
        "history": [{"role": roles[n % 2], "content": next(said)} for n in range(history)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--checks", type=int, default=2000)
    options = parser.parse_args()
    said, detector = sentences(options.file), Detector(device="cpu")
    detector.load()

    def seconds(**sizes: int) -> float:
        made, start = exchange(said, **sizes), time.perf_counter()
        detector.check(made.pop("response"), **made)
        return time.perf_counter() - start

    seconds(history=2)
    for done in range(1, options.checks + 1):
        seconds(sources=4, reply=1)
        if done % (options.checks // 8) == 0:
            print(f"{done} checks: {gib('VmRSS'):.2f} GiB, peak {gib('VmHWM'):.2f}", flush=True)
    print("| Sentences | Once | Ten times | Ratio |\n|---|---|---|---|")
    for name, size in (("sources", 50), ("reply", 6), ("history", 21)):
        small = sorted(seconds(**{name: size}) for _ in range(3))[1]
        large = seconds(**{name: 10 * size})
        print(f"| {size} of {name} | {small:.2f} s | {large:.2f} s | {large / small:.1f} |")


if __name__ == "__main__":
    main()
