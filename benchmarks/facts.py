"""What facts do for replies without sources, on `everyday`'s held-out training rows.

python benchmarks/facts.py --scenarios 40

Each scenario's sources become the detector's facts. For their silence, its true reply is then
checked against the facts of another scenario. Only the `facts` signal has a say.
"""

import argparse
from pathlib import Path

from reviewer import SILENT
from traffic import EVERYDAY, share

from halu_guard import Detector, Report
from halu_guard.training.judge.mix import FOR_THE_HEAD, held_out_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", type=int, default=40)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the models' outputs")
    options = parser.parse_args()
    rows = held_out_rows("everyday", Path(), EVERYDAY, FOR_THE_HEAD["everyday"])
    rows = [row for row in rows if row.get("sources")]
    rows = [row for row in rows if all(m["role"] != "tool" for m in row.get("history") or ())]
    true = [row for row in rows if not row["label"]][: options.scenarios]
    faulty = [row for row in rows if row["label"] and row["group"] in {r["group"] for r in true}]

    def check(row: dict, facts: list) -> Report:
        detector = Detector(facts=facts, signals=["facts"], cache=options.cache)
        return detector.check(row["response"], prompt=row.get("prompt"), history=row.get("history"))

    cases = {
        "True, own facts": [(row, row) for row in true],
        "Denied fault, own facts": [(r, r) for r in faulty if not r["fault"].startswith(SILENT)],
        "Added fault, own facts": [(r, r) for r in faulty if r["fault"].startswith(SILENT)],
        "True, another app's facts": list(zip(true, [*true[1:], true[0]], strict=True)),
    }
    print("| Replies | Count | Flagged | Claims supported |\n" + "|---" * 4 + "|")
    for title, pairs in cases.items():
        reports = [(row["group"], check(row, other["sources"])) for row, other in pairs]
        flagged = share([(group, report.flagged) for group, report in reports])
        supported = share([(g, one.supported) for g, report in reports for one in report.sentences])
        print(f"| {title} | {len(pairs)} | {flagged} | {supported} |", flush=True)


if __name__ == "__main__":
    main()
