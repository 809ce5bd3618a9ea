"""`halu-guard eval`."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from halu_guard.audit.logs import Columns, read_lines
from halu_guard.cli import options, reviewer_options
from halu_guard.cli.arguments import detector_arguments
from halu_guard.cli.terminal import safe, with_progress
from halu_guard.detector import Detector
from halu_guard.schema.errors import InputError
from halu_guard.schema.report import Report

if TYPE_CHECKING:
    from halu_guard.training.evaluation import Result

_METRICS = {
    "auroc": "AUROC",
    "auroc_gain": "lead over overlap",
    "auc_pr": "AUC-PR",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "ece": "calibration error",
}


def evaluate(
    file: Annotated[Path, typer.Argument(help='Exchanges with "label", and "spans" if known.')],
    reports: Annotated[
        Path | None, typer.Option(help="What `check --json` wrote for FILE; else FILE is checked.")
    ] = None,
    baseline_rows: Annotated[
        Path | None, typer.Option(help="Other labelled rows, to train the word-overlap baseline.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write one result per line.")] = False,
    mapped: options.Map = None,
    preset: options.Preset = "default",
    threshold: options.Threshold = None,
    calibration: options.Calibration = None,
    facts: options.Facts = None,
    reviewer: reviewer_options.Url = None,
    reviewer_model: reviewer_options.Model = None,
    reviewer_timeout: reviewer_options.Timeout = None,
    reviewer_option: reviewer_options.Fields = None,
    dialogue: options.Dialogue = None,
    cache: options.Cache = None,
    device: options.Device = None,
    proxy: options.Proxy = None,
    nli: options.Nli = None,
    amr: options.Amr = None,
) -> None:
    """Measure the detector on labelled replies, per task and beside the baselines."""
    from halu_guard.training import baseline, evaluation, rows

    arguments = detector_arguments(locals())
    if reports and arguments != {"preset": "default"}:
        raise InputError(
            "--reports are scored as they are; give the detector's options to `check`."
        )
    columns = Columns(options.pairs("--map", mapped))
    labelled = rows.read_rows(file, columns)
    training = rows.read_rows(baseline_rows, columns) if baseline_rows else []
    if shared := {row.group for row in training} & {row.group for row in labelled}:
        raise InputError(
            f"{len(shared)} group(s) are in both FILE and --baseline-rows. Split the rows by group."
        )
    if reports:
        ids = {row.exchange.id for row in labelled}
        checked = [one for one in _read_reports(reports) if one.id in ids or not one.tool_calls]
    else:
        detector = Detector(**arguments)
        progress = with_progress(labelled, "Checking")
        checked = [detector.check_many([row.exchange])[0] for row in progress]
    _warn_of_reviewer(checked)
    results = evaluation.evaluate(labelled, checked, baseline.WordOverlap(training))
    if as_json:
        print("\n".join(result.model_dump_json() for result in results))
        return
    console = Console()
    for _, group in groupby(results, lambda result: (result.level, result.task)):
        console.print(_table(list(group)))
    console.print("In brackets: 95% intervals, from resampling groups.", highlight=False)


def _warn_of_reviewer(reports: Sequence[Report]) -> None:
    """Else the detector's own figures would pass for those with a reviewer."""
    warnings = (one for report in reports for one in report.warnings)
    counts = Counter(one.message for one in warnings if one.code.startswith("reviewer_"))
    for message, count in counts.items():
        text = Text(f"Warning ({count} of {len(reports)}): {safe(message)}", "yellow")
        Console(stderr=True).print(text, soft_wrap=True)


def _read_reports(path: Path) -> list[Report]:
    reports = []
    for line in read_lines(path):
        try:
            reports.append(Report.model_validate(line.value))
        except ValidationError:
            raise InputError(
                f"{line.where}: not a report. Pass what `halu-guard check --json` wrote."
            ) from None
    return reports


def _table(results: Sequence["Result"]) -> Table:
    first = results[0]
    title = (
        f"{safe(first.task)}, {first.level} level: {first.positives} of {first.count} hallucinated"
    )
    scorers = (result.scorer.replace(", ", ",\n") for result in results)
    # This padding fits the table into 80 columns.
    table = Table("", *scorers, title=Text(title, "bold"), box=box.SIMPLE_HEAD, padding=0)
    for key, name in _METRICS.items():
        estimates = (result.metrics.get(key) for result in results)
        cells = (f"{e.value:.3f} ({e.low:.2f}, {e.high:.2f})" if e else "-" for e in estimates)
        table.add_row(name, *cells)
    return table
