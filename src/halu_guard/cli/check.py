"""`halu-guard check`."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from halu_guard.audit.checking import Checker, check_lines
from halu_guard.audit.journal import resumed
from halu_guard.audit.logs import STDIN, Columns, Line, read_exchanges
from halu_guard.audit.parallel import check_on_ray
from halu_guard.audit.versions import weights_in_force
from halu_guard.cli import options, reviewer_options
from halu_guard.cli.arguments import detector_arguments
from halu_guard.cli.outputs import earlier_outputs, require_writable
from halu_guard.cli.page_file import with_page
from halu_guard.cli.render import LEGEND, render
from halu_guard.cli.spreadsheet import with_spreadsheet
from halu_guard.cli.terminal import Output, complain, safe, with_progress
from halu_guard.detector import Detector
from halu_guard.page.context import Context
from halu_guard.schema.errors import InputError
from halu_guard.schema.limits import Limits
from halu_guard.schema.report import Notice


def check(
    file: Annotated[
        Path,
        typer.Argument(
            help="JSON Lines, JSON, CSV or TSV, or a folder of them; - is standard input.",
            readable=False,
        ),
    ] = STDIN,
    as_json: Annotated[bool, typer.Option("--json", help="Write one report per line.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="Keep the reports in this file, and resume from it.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Write a table for a spreadsheet.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a page for a browser.")] = None,
    no_labels: Annotated[
        bool,
        typer.Option("--no-labels", help="Keep whole inputs, which labelling needs, off the page."),
    ] = False,
    fail_on_flag: Annotated[
        bool, typer.Option("--fail-on-flag", help="Exit with 1 if any reply is flagged.")
    ] = False,
    mapped: options.Map = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    ray_address: options.RayAddress = None,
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
    """Check replies. A row has "response" and any of "prompt", "sources", "history", "logprobs",
    "tool_calls", "tools" and "id", or is a conversation. docs/logs.md lists the other forms."""
    if file == STDIN and sys.stdin.isatty():
        raise InputError("Nothing to check. Name a file or a folder of logs, or pipe one in.")
    written = [path for path in (out, csv, html) if path]
    require_writable(file, [calibration, dialogue, *(facts or ())], out=out, csv=csv, html=html)
    columns = Columns(options.pairs("--map", mapped))
    arguments = detector_arguments(locals())
    detector = Detector(**arguments)
    checker: Checker = partial(check_lines, detector)
    if workers:
        checker = partial(check_on_ray, arguments, workers, ray_address)
    elif ray_address:
        raise InputError("--ray-address needs --workers, the number of detectors to run there.")

    skipped = [*written, *(facts or ()), *earlier_outputs(file)]
    read = partial(read_exchanges, file, columns, detector.limits, skipped=skipped)
    if out:
        # These decide a report by their content, wherever they lie.
        files = options.given(calibration=calibration, amr=amr, dialogue=dialogue)
        weights = weights_in_force(files, options.given(proxy=proxy, NLI=nli))
        checked = resumed(out, _deciding(arguments, detector.limits), weights, checker, read())
    else:
        checked = checker(read())
    if csv:
        checked = with_spreadsheet(csv, checked)
    if html:
        title = "Standard input" if file == STDIN else file.absolute().name
        checked = with_page(html, title, checked, labels=not no_labels)

    console = Output(file=sys.stdout, highlight=False)
    shows_each = not (as_json or written)
    counts: Counter[str] = Counter()
    warnings: Counter[str] = Counter()
    with_code = 0
    count, beside = partial(_count, file, read), console if shows_each else None
    # Every exchange (`line.value`, unless the row is broken) passes here with its report, in order.
    for line, report in with_progress(checked, "Checking", count=count, beside=beside):
        counts["flagged" if report.flagged else report.status] += 1
        warnings.update(warning.message for warning in report.warnings)
        with_code += any(one.reason == "code" for one in report.left_out)
        if as_json:
            console.write_line(json.dumps(report.model_dump()))
        if shows_each:
            name = line.where if report.id is None else str(report.id)
            console.show(render(report, name, Context.of(line.value).response))
        elif report.error:
            complain(_for_a_log(line, report.error))
    if not counts:
        raise InputError(
            'The input is empty. Give one object per line, such as {"response": "..."}.'
        )
    aside = Output(stderr=True, highlight=False, soft_wrap=True) if as_json else console
    _warn(aside, warnings, with_code, counts.total())
    if not as_json:
        _summarise(console, counts, has_marks=shows_each)
    raise typer.Exit(2 if counts["error"] else 1 if fail_on_flag and counts["flagged"] else 0)


def _deciding(arguments: dict[str, Any], limits: Limits) -> dict[str, Any]:
    """A run resumes only with the same. A reviewer's key and timeout decide no report."""
    plain = {name: arguments.get(name) for name in ("preset", "threshold", "proxy", "nli")}
    reviewer = arguments.get("reviewer")
    return options.given(
        **plain,
        limits=limits.model_dump(exclude_defaults=True),
        facts=arguments.get("facts"),
        reviewer=reviewer and [reviewer.url, reviewer.model, sorted(reviewer.options.items())],
    )


def _count(file: Path, read: Callable[[], Iterator[Line]]) -> int | None:
    """The bar's length. A pipe can be read only once."""
    try:
        is_stored = file != STDIN and (file.is_file() or file.is_dir())
        return sum(1 for _ in read()) if is_stored else None
    except InputError:
        return None


def _for_a_log(line: Line, error: Notice) -> str:
    """Standard error often ends up in a log, and another library's message may quote the reply."""
    if error.code == "check_failed":
        return f"{line.where}: the check failed. Its report names the cause."
    return error.message


def _warn(console: Output, warnings: Counter[str], with_code: int, total: int) -> None:
    for message, count in warnings.items():
        console.show(Text(f"Warning ({count} of {total}): {safe(message)}", "yellow"))
    if with_code:
        console.show(Text(f"Code was not checked ({with_code} of {total}).", "dim"))


def _summarise(console: Output, counts: Counter[str], *, has_marks: bool) -> None:
    names = {
        "flagged": "flagged",
        "checked": "not flagged",
        "no_claims": "without claims",
        "error": "NOT CHECKED",
    }
    if has_marks:
        console.show(Text(LEGEND, "dim"))
    console.show(", ".join(f"{counts[key]} {name}" for key, name in names.items() if counts[key]))
