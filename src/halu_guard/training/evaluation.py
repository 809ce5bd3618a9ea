"""Score reports against labels: per task, per level, with intervals and beside the baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from halu_guard.schema.errors import InputError
from halu_guard.schema.report import Report
from halu_guard.training.baseline import WordOverlap
from halu_guard.training.metrics import Floats, group_draws, measure
from halu_guard.training.rows import Row

DETECTOR = "halu-guard"
CONSTANT = "always flag"


class Estimate(BaseModel):
    """A figure with its 95% interval over resampled groups."""

    value: float
    low: float
    high: float


class Result(BaseModel):
    """One scorer on one task at one level. A metric that is undefined there is null."""

    level: str
    task: str
    scorer: str
    count: int
    positives: int
    metrics: dict[str, Estimate | None]


@dataclass(frozen=True)
class _Unit:
    """A reply or a sentence, with the (score, flag) of the detector and of word overlap."""

    row: Row
    label: bool
    detector: tuple[float, bool]
    overlap: tuple[float, bool]


def evaluate(
    rows: Sequence[Row], reports: Sequence[Report], baseline: WordOverlap, draws: int = 1000
) -> list[Result]:
    """The detector's results carry `auroc_gain`, its paired lead over word overlap."""
    _check_pairing(rows, reports)
    pairs = list(zip(rows, reports, strict=True))
    levels = {
        "reply": [_reply(row, report, baseline) for row, report in pairs],
        "sentence": [unit for row, report in pairs for unit in _sentences(row, report, baseline)],
    }
    results: list[Result] = []
    for level, units in levels.items():
        tasks = sorted({unit.row.task for unit in units})
        for task in tasks:
            chosen = [unit for unit in units if unit.row.task == task]
            results += _results(level, task, chosen, baseline.name, draws)
        if len(tasks) > 1:
            results += _results(level, "all tasks", units, baseline.name, draws)
    return results


def _check_pairing(rows: Sequence[Row], reports: Sequence[Report]) -> None:
    cure = "Pass what `halu-guard check --json` wrote for this file."
    if len(rows) != len(reports):
        raise InputError(f"There are {len(rows)} rows but {len(reports)} reports. {cure}")
    for number, (row, report) in enumerate(zip(rows, reports, strict=True), 1):
        reply = row.exchange.response
        is_own = all(reply[s.start : s.end] == s.text for s in report.sentences)
        if report.id != row.exchange.id or not is_own:
            raise InputError(f"Report {number} is not about row {number}. {cure}")
        if report.error:
            raise InputError(f"Row {number} was not checked: {report.error.message}")


def _reply(row: Row, report: Report, baseline: WordOverlap) -> _Unit:
    overlap = baseline.reply_score(row.exchange)
    ours = (report.score or 0.0, report.flagged)
    return _Unit(row, row.label, ours, (overlap, overlap >= baseline.reply_threshold))


def _sentences(row: Row, report: Report, baseline: WordOverlap) -> Iterator[_Unit]:
    if row.spans is None or (row.label and not row.spans and row.unlabelled is None):
        return
    scored = {(s.start, s.end): (s.score, s.flagged) for s in report.sentences}
    # A labelled span outside every claim is a miss, and must not drop out of the count.
    for span in row.spans:
        if not any(start < span.end and span.start < end for start, end in scored):
            scored[span.start, span.end] = (0.0, False)
    overlaps = baseline.sentence_scores(row.exchange, list(scored))
    for (place, ours), overlap in zip(scored.items(), overlaps.tolist(), strict=True):
        theirs = (overlap, overlap >= baseline.sentence_threshold)
        if (label := row.label_in(*place)) is not None:
            yield _Unit(row, label, ours, theirs)


def _results(level: str, task: str, units: list[_Unit], overlap: str, draws: int) -> list[Result]:
    labels = [unit.label for unit in units]
    weights = group_draws([unit.row.group for unit in units], draws)
    outputs = {
        DETECTOR: [unit.detector for unit in units],
        overlap: [unit.overlap for unit in units],
        CONSTANT: [(1.0, True)] * len(units),
    }
    measured = {
        scorer: measure(labels, [score for score, _ in said], [flag for _, flag in said], weights)
        for scorer, said in outputs.items()
    }
    measured[DETECTOR]["auroc_gain"] = measured[DETECTOR]["auroc"] - measured[overlap]["auroc"]
    return [
        Result(
            level=level,
            task=task,
            scorer=scorer,
            count=len(units),
            positives=sum(labels),
            metrics={name: _estimate(values) for name, values in metrics.items()},
        )
        for scorer, metrics in measured.items()
    ]


def _estimate(values: Floats) -> Estimate | None:
    if np.isnan(values[0]):
        return None
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return Estimate(value=float(values[0]), low=float(low), high=float(high))
