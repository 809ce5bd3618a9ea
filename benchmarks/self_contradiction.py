"""How often the `coherence` signal finds that a reply contradicts itself, and what that costs.

python benchmarks/self_contradiction.py DATA --rows 200

The baseline is the rule for linked claims, which other languages and other models get.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from traffic import EVERYDAY, sample, share

from halu_guard import Exchange
from halu_guard.annotate.analysis import Analysis, analyse
from halu_guard.models.bundle import Models
from halu_guard.schema.settings import Settings
from halu_guard.signals.coherence.score import score
from halu_guard.signals.registry import BUILT_IN
from halu_guard.signals.scoring import UNTRAINED_THRESHOLD, Scoring
from halu_guard.training.within.written import contradictions
from halu_guard.verdict.weights import load_weights


def flags(analysis: Analysis) -> tuple[bool, bool, float]:
    """By the head, and by the rule; and the CPU time of the search for rivals."""
    if analysis.judged or len(analysis.claims) < 2:
        return False, False, 0.0
    signal = BUILT_IN["coherence"].create(analysis.models)
    _ = analysis.nodes, analysis.docs  # Other signals need these too.
    start = time.process_time()
    signal.rivals.find(analysis)
    spent = time.process_time() - start
    if (reading := signal.read(analysis)) is None:
        return False, False, spent
    scoring = Scoring(analysis, {}, load_weights("default").heads, {}, {}, None)
    parts = (score(one, scoring) for one in (reading, replace(reading, found_with={})))
    return *(part.score >= UNTRAINED_THRESHOLD for part in parts), spent


def measure(data: Path, rows: int, models: Models) -> None:
    sets = defaultdict(list)
    for one in (one for one in contradictions(EVERYDAY) if one.is_held_out):
        name = "contradicts itself" if one.marks else f"true: {one.kind}"
        sets[name].append((one.group, one.exchange))
    for row in sample(data, "assistant_chat", slice(rows)):
        exchange = Exchange.parse({key: row[key] for key in ("prompt", "response")})
        sets["assistant_chat"].append((str(row["group"]), exchange))
    print("| Replies | Number | Flagged | By the rule | CPU time a reply |")
    for name, own in sets.items():
        found = [(group, *flags(analyse(exchange, models))) for group, exchange in own]
        ours, rule = (share([(one[0], one[place]) for one in found]) for place in (1, 2))
        spent = 1000 * sum(one[3] for one in found) / len(found)
        print(f"| {name} | {len(found)} | {ours} | {rule} | {spent:.0f} ms |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=300, help="of the test file's fixed sample")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    models = Models(Settings(cache=options.cache))
    models.load(BUILT_IN["coherence"].models(models))
    measure(options.data, options.rows, models)


if __name__ == "__main__":
    main()
