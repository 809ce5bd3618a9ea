"""What guarding buys: replay each question's labelled answers, in every order, as attempts.

python benchmarks/replay.py DATA/ragtruth/test.jsonl.gz reports.jsonl

The answers were written beforehand, so the guard's feedback plays no part. The policy is the
guard's: stop at the first answer that passes, or else deliver the one with the lowest score.
"""

import argparse
from collections import defaultdict
from itertools import permutations
from pathlib import Path

import numpy as np

from halu_guard import Report
from halu_guard.text.intent import expresses
from halu_guard.training.metrics import group_draws
from halu_guard.training.rows import Row, read_rows

ATTEMPTS = 3


def outcome(answers: list[tuple[Row, Report]], attempts: int) -> np.ndarray:
    """Over all orders: the share delivered that is hallucinated, that declines, and the calls."""
    results = []
    for order in permutations(answers, min(attempts, len(answers))):
        calls = next((n for n, (_, report) in enumerate(order, 1) if report.passed), len(order))
        row, report = order[calls - 1]
        if not report.passed:
            row, report = min(order, key=lambda answer: answer[1].score)
        is_refusal = expresses(row.exchange.response, "refusal")
        results.append((row.label, is_refusal, is_refusal and not report.sentences, calls))
    return np.mean(results, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("reports", type=Path, help="what `halu-guard check --json` wrote")
    options = parser.parse_args()
    reports = map(Report.model_validate_json, options.reports.read_text().splitlines())
    tasks = defaultdict(lambda: defaultdict(list))
    for row, report in zip(read_rows(options.file), reports, strict=True):
        tasks[row.task][row.group].append((row, report))
    print(
        "| Task | Hallucinated | Fall | Declines in part | Declines wholly | Calls |\n"
        + "|---" * 6
        + "|"
    )
    for task, questions in tasks.items():
        draws = group_draws(list(questions), 1000) / len(questions)
        plain, guarded = (
            draws @ np.array([outcome(answers, attempts) for answers in questions.values()])
            for attempts in (1, ATTEMPTS)
        )
        falls = 1 - guarded[:, 0] / plain[:, 0]
        low, high = np.percentile(falls, [2.5, 97.5])
        wrong, partly, wholly = (f"{plain[0, i]:.1%} to {guarded[0, i]:.1%}" for i in range(3))
        fall = f"{falls[0]:.0%} ({low:.0%}-{high:.0%})"
        print(f"| {task} | {wrong} | {fall} | {partly} | {wholly} | {guarded[0, 3]:.2f} |")


if __name__ == "__main__":
    main()
