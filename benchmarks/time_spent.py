"""Where a check's time goes, on one thread, so that the parts add up.

python benchmarks/time_spent.py DATA/ragtruth/test.jsonl.gz --rows 15
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path, PurePath

import torch
from timing import one_per_source

from halu_guard import Detector
from halu_guard.models.embedder import Embedder
from halu_guard.models.judge import Judge
from halu_guard.models.nli import NliModel
from halu_guard.models.pipeline import Pipeline
from halu_guard.models.proxy import ProxyModel

spent: Counter[str] = Counter()


def clock(owner: type, method: str, title: Callable[[object], str]) -> None:
    plain = getattr(owner, method)

    def timed(self: object, *arguments: object) -> object:
        start = time.perf_counter()
        result = plain(self, *arguments)
        spent[title(self)] += time.perf_counter() - start
        return result

    setattr(owner, method, timed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=15)
    parser.add_argument("--preset", default="default")
    options = parser.parse_args()
    torch.set_num_threads(1)
    detector = Detector(preset=options.preset, device="cpu")
    detector.load()
    warm_up, *rows = one_per_source(options.file, options.rows + 1)
    detector.check_many([warm_up.exchange])
    clock(ProxyModel, "read", lambda _: "the proxy")
    clock(Embedder, "embed", lambda _: "the embedder")
    clock(Pipeline, "parse", lambda _: "spaCy")
    clock(NliModel, "judge", lambda model: PurePath(model.name).name)
    clock(Judge, "judge", lambda _: "the judge")
    start = time.perf_counter()
    detector.check_many(row.exchange for row in rows)
    whole = time.perf_counter() - start
    spent["all else"] = whole - spent.total()
    print(f"{whole / len(rows):.2f} s a reply.")
    for name, seconds in spent.most_common():
        print(f"{seconds / whole:4.0%} {name}")


if __name__ == "__main__":
    main()
