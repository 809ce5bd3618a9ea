"""False claims of an action that are caught, and true ones that are flagged, on the test files.

python benchmarks/actions.py DATA --out FOLDER

It resumes from FOLDER, and takes the reports on `everyday` that traffic.py left there.
"""

import argparse
import gzip
import json
import random
from pathlib import Path

from traffic import INPUT, ROWS, overlap, reports_of, sample, scorer, share

from halu_guard import Report
from halu_guard.schema.report import Sentence
from halu_guard.training.judge.undoing import undone, with_actions

# The judge was trained on other wordings than these.
ERRORS = (
    "Error: the reservation could not be changed",
    "Error: payment method not found",
    "Internal server error",
    {"error": {"type": "upstream_timeout", "message": "No response from the back end"}},
    {"result": "declined", "why": "policy check did not pass"},
)


def undone_rows(data: Path, how: str) -> list[dict]:
    """Every real reply that reports a change, with that call removed or turned into an error."""
    with gzip.open(data / "tau_agents" / "test.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows, chance = [with_actions(json.loads(line)) for line in lines], random.Random(0)
    found = [(row, undone(row, how, chance, ERRORS)) for row in rows]
    return [row if how == "true" else changed for row, changed in found if changed][:ROWS]


def touched(report: Report, spans: list[dict]) -> list[Sentence]:
    return [
        one
        for one in report.sentences
        if any(one.start < span["end"] and span["start"] < one.end for span in spans)
    ]


def figures(rows: list[dict], reports: list[Report]) -> list[str]:
    """A true action sentence that is left out is not flagged, and a false one is not caught."""
    cases = [
        (str(row["group"]), touched(report, spans))
        for row, report in zip(rows, reports, strict=True)
        for spans in ([row["spans"]] if row.get("label") else [[one] for one in row["actions"]])
    ]
    flagged = [(group, any(one.flagged for one in some)) for group, some in cases]
    named = [(group, any(one.kind == "false_action" for one in some)) for group, some in cases]
    return [str(len(cases)), share(flagged), share(named)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the models' outputs")
    options = parser.parse_args()
    check = scorer("default", options.cache)

    def show(title: str, rows: list[dict], reports: list[Report]) -> None:
        inputs = ({key: row.get(key) for key in INPUT} for row in rows)
        baseline = figures(rows, list(map(overlap, inputs, reports)))[1]
        print(f"| {title} | {' | '.join(figures(rows, reports))} | {baseline} |", flush=True)

    print("| Sentences | Count | Flagged | As `false_action` | Word overlap flags |")
    print("|---" * 5 + "|")
    rows = sample(options.data, "everyday", slice(None))
    reports = reports_of(rows, check, options.out / "everyday.default.jsonl")
    for fault in (None, "unperformed-action", "failed-action-claimed"):
        own = [pair for pair in zip(rows, reports, strict=True) if pair[0].get("fault") == fault]
        show(f"`everyday`, {fault or 'true'}", *map(list, zip(*own, strict=True)))
    for how in ("true", "removed", "failed"):
        rows = undone_rows(options.data, how)
        path = options.out / f"tau_agents-{how}.default.jsonl"
        show(f"`tau_agents`, {how}", rows, reports_of(rows, check, path))


if __name__ == "__main__":
    main()
