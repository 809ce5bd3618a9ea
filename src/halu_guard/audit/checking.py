"""Check the rows of a log. Each is checked alone, so its neighbours cannot change its score."""

from collections.abc import Callable, Iterator, Mapping

from halu_guard.audit.logs import Line
from halu_guard.detector import Detector
from halu_guard.schema.errors import InputError
from halu_guard.schema.report import Notice, Report

Checked = Iterator[tuple[Line, Report]]
# Gives every line back with its report, in order.
Checker = Callable[[Iterator[Line]], Checked]


def check_lines(detector: Detector, lines: Iterator[Line]) -> Checked:
    """The `Checker` for one process."""
    return ((line, check_line(detector, line)) for line in lines)


def check_line(detector: Detector, line: Line) -> Report:
    """The row's report. An error in it names the row's place."""
    if line.problem:
        identifier = line.value.get("id") if isinstance(line.value, Mapping) else None
        return detector.error_report(InputError(f"{line.where}: {line.problem}"), id=identifier)
    (report,) = detector.check_many([line.value])
    if report.error is None:
        return report
    message = f"{line.where}: {report.error.message}"
    return report.model_copy(update={"error": Notice(code=report.error.code, message=message)})
