"""Conflicts with earlier turns: the whole verdict beside its history signal and plain NLI.

python benchmarks/contradictions.py DATA --out FOLDER --cache DIR

Plain NLI is the strongest contradiction of the reply by any earlier turn, flagged from one half.
In the two public sets only the assistant's turns count, since their labels know no others.
A stopped run resumes from FOLDER, so name a new one after any change.
"""

import argparse
import gzip
import json
import random
from collections.abc import Callable, Collection
from pathlib import Path

from traffic import EVERYDAY, ROWS, as_report, figures, reports_of

from halu_guard import Detector, Exchange, Report
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.models.bundle import Models
from halu_guard.schema.settings import Settings

SETS = ("everyday", "decode", "rgm_contradiction")


def rows_of(data: Path, name: str) -> list[dict]:
    """All the chats of `everyday`, all of `decode`, and a fixed random choice of the third."""
    path = (EVERYDAY if name == "everyday" else data / name) / "test.jsonl.gz"
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    if name == "everyday":
        return [row for row in rows if row["task"] == "chat"]
    return rows if name == "decode" else random.Random(0).sample(rows, ROWS)


def plain_nli(models: Models, roles: Collection[str]) -> Callable[[dict], Report]:
    def check(row: dict) -> Report:
        turns = collect_evidence(Exchange.parse(row), finds_pasted=False).turns
        pairs = [(turn.text, row["response"]) for turn in turns if turn.role in roles]
        worst = max((one.contradiction for one in models.nli.judge(pairs)), default=0.0)
        return as_report([(0, len(row["response"]), worst)])

    return check


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the models' outputs")
    options = parser.parse_args()
    whole, history = (Detector(signals=some, cache=options.cache) for some in (None, ["history"]))
    models = Models(Settings(cache=options.cache))
    print("| Set | Scorer | True / faulty replies | True flagged | Faults caught | Reply AUROC |")
    print("|---" * 6 + "|")
    for name in options.sets:
        roles = ("assistant", "user", "system") if name == "everyday" else ("assistant",)
        scorers = {
            "halu-guard": lambda row: whole.check_many([row])[0],
            "history alone": lambda row: history.check_many([row])[0],
            "plain NLI": plain_nli(models, roles),
        }
        rows = rows_of(options.data, name)
        for title, check in scorers.items():
            reports = reports_of(rows, check, options.out / f"{name}-chat.{title}.jsonl")
            print(f"| `{name}` | {title} | {' | '.join(figures(rows, reports)[:4])} |", flush=True)


if __name__ == "__main__":
    main()
