"""`halu-guard check`."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from halu_guard.cli import options
from halu_guard.cli.render import LEGEND, render
from halu_guard.cli.terminal import Output, complain, safe, with_progress
from halu_guard.detector import Detector
from halu_guard.errors import InputError
from halu_guard.logs import STDIN, Line, read_lines
from halu_guard.report import Notice, Report


def check(
    file: Annotated[
        Path,
        typer.Argument(help="JSON Lines, gzipped or not; - is standard input.", readable=False),
    ] = STDIN,
    as_json: Annotated[bool, typer.Option("--json", help="Write one report per line.")] = False,
    fail_on_flag: Annotated[
        bool, typer.Option("--fail-on-flag", help="Exit with 1 if any reply is flagged.")
    ] = False,
    preset: options.Preset = "default",
    threshold: options.Threshold = None,
    calibration: options.Calibration = None,
    dialogue: options.Dialogue = None,
    cache: options.Cache = None,
    device: options.Device = None,
    proxy: options.Proxy = None,
    nli: options.Nli = None,
    amr: options.Amr = None,
) -> None:
    """Check replies. Each line is an object with "response", and any of "prompt", "sources",
    "history", "logprobs" and "id"."""
    if file == STDIN and sys.stdin.isatty():
        raise InputError("Nothing to check. Name a JSON Lines file, or pipe one in.")
    changes = options.given(cache=cache, proxy=proxy, nli=nli, amr=amr, dialogue=dialogue)
    detector = Detector(
        preset=preset, threshold=threshold, calibration=calibration, device=device, **changes
    )
    console = Output(highlight=False)
    counts: Counter[str] = Counter()
    warnings: Counter[str] = Counter()
    lines = with_progress(
        read_lines(file),
        "Checking",
        count=lambda: _count(file),
        beside=None if as_json else console,
    )
    checked = ((line, _report(detector, line)) for line in lines)
    # Every exchange (`line.value`, unless the row is broken) passes here with its report, in order.
    for line, report in checked:
        counts["flagged" if report.flagged else report.status] += 1
        if as_json:
            console.write_line(json.dumps(report.model_dump()))
            if report.error:
                complain(report.error.message)
        else:
            console.print(render(report, line.where if report.id is None else str(report.id)))
            warnings.update(warning.message for warning in report.warnings)
    if not counts:
        raise InputError(
            'The input is empty. Give one object per line, such as {"response": "..."}.'
        )
    if not as_json:
        _summarise(console, counts, warnings)
    raise typer.Exit(2 if counts["error"] else 1 if fail_on_flag and counts["flagged"] else 0)


def _count(file: Path) -> int | None:
    """The bar's length. A file that breaks midway is still checked up to there."""
    try:
        return sum(1 for _ in read_lines(file)) if file != STDIN and file.is_file() else None
    except InputError:
        return None


def _report(detector: Detector, line: Line) -> Report:
    if line.problem:
        return detector.error_report(InputError(f"{line.where}: {line.problem}"))
    (report,) = detector.check_many([line.value])
    if report.error is None:
        return report
    message = f"{line.where}: {report.error.message}"
    return report.model_copy(update={"error": Notice(code=report.error.code, message=message)})


def _summarise(console: Console, counts: Counter[str], warnings: Counter[str]) -> None:
    for message, count in warnings.items():
        console.print(Text(f"Warning ({count} of {counts.total()}): {safe(message)}", "yellow"))
    names = {
        "flagged": "flagged",
        "checked": "not flagged",
        "no_claims": "without claims",
        "error": "NOT CHECKED",
    }
    console.print(Text(LEGEND, "dim"))
    console.print(", ".join(f"{counts[key]} {name}" for key, name in names.items() if counts[key]))
