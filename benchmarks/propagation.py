"""Precision and recall of flagged claims, with and without passing doubt on, and what that costs.

python benchmarks/propagation.py DATA --everyday 40 --ragtruth 40

Without `--cache`, the times are those of a first check.
"""

import argparse
import random
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from traffic import EVERYDAY, INPUT, sample, share

from halu_guard import Detector
from halu_guard.training.within.written import consequences
from halu_guard.verdict.propagation import with_propagation

# The control lowers the threshold in a flagged reply, whatever its claims have to do with another.
LOWER = 0.75


def written() -> Iterator[dict]:
    for one in (one for one in consequences(EVERYDAY) if one.is_held_out):
        given = one.exchange
        spans = [{"start": at, "end": at + 1, "sign": sign} for at, sign in one.marks.items()]
        row = {"response": given.response, "prompt": given.question, "group": one.group}
        yield row | {"sources": [source.text for source in given.sources], "spans": spans}


def everyday(data: Path, groups: int) -> list[dict]:
    rows = sample(data, "everyday", slice(None))
    names = sorted({row["group"] for row in rows})
    chosen = random.Random(0).sample(names, len(names))[:groups]
    return [row for row in rows if row["group"] in chosen]


def ragtruth(data: Path, count: int) -> list[dict]:
    return [row for row in sample(data, "ragtruth", slice(None)) if row["label"]][:count]


def measure(name: str, rows: list[dict], detector: Detector) -> None:
    before, spent, claims, roots = [], [], [], []

    def watched(verdict, *arguments):
        start = time.process_time()
        after = with_propagation(verdict, *arguments)
        before[:] = [claim.score for claim in verdict.claims]
        spent.extend([time.process_time() - start] * (verdict.score >= verdict.threshold))
        return after

    start = time.process_time()
    for row in rows:
        with patch("halu_guard.pipeline.with_propagation", watched):
            (report,) = detector.check_many([{key: row.get(key) for key in INPUT}])
        for one, own in zip(report.sentences, before, strict=False):
            spans = [s for s in row["spans"] if s["start"] < one.end and one.start < s["end"]]
            flags = {
                "no propagation": own >= report.threshold,
                "propagation": one.flagged,
                "a lower threshold": report.flagged and own >= LOWER * report.threshold,
            }
            claims.append((str(row["group"]), bool(spans), flags))
            roots.append((one.builds_on is not None, any(s.get("sign") == "~" for s in spans)))
    whole = time.process_time() - start
    for variant in claims[0][2]:
        flagged = [(group, wrong) for group, wrong, flags in claims if flags[variant]]
        faulty = [(group, flags[variant]) for group, wrong, flags in claims if wrong]
        counts = f"{sum(wrong for _, wrong in flagged)} / {len(flagged)} / {len(faulty)}"
        print(f"| {name} | {variant} | {counts} | {share(flagged)} | {share(faulty)} |")
    print(
        f"{len(rows)} replies, {len(spent)} flagged. A root is named for "
        f"{sum(named for named, _ in roots)} claims, of which {sum(map(all, roots))} are among the "
        f"{sum(marked for _, marked in roots)} that are marked as having one. CPU time: "
        f"{1000 * sum(spent) / max(len(spent), 1):.0f} ms a flagged reply, "
        f"{sum(spent) / whole:.1%} of all.",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--everyday", type=int, default=154, help="scenarios of its test file")
    parser.add_argument("--ragtruth", type=int, default=100, help="faulty replies of its test file")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    detector = Detector(cache=options.cache)
    detector.load()
    print("| Set | Variant | Right / flagged / faulty claims | Precision | Recall |")
    measure("written", list(written()), detector)
    measure("everyday", everyday(options.data, options.everyday), detector)
    measure("ragtruth", ragtruth(options.data, options.ragtruth), detector)


if __name__ == "__main__":
    main()
