"""Reports as a CSV file, one row per reply, in which no text of a log becomes a formula."""

import codecs
import csv
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

from halu_guard.audit.checking import Checked
from halu_guard.audit.logs import Line
from halu_guard.cli.terminal import safe
from halu_guard.page.calls import shown_call
from halu_guard.page.left_out import unchecked
from halu_guard.schema.errors import HaluGuardError
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.files import has_content, replacing
from halu_guard.schema.report import Report

_COLUMNS = (
    *("id", "row", "status", "passed", "score", "kind", "basis", "prompt", "response"),
    *("flagged_sentences", "evidence", "error", "warnings", "not_checked"),
)
_FORMULA = re.compile(r"\t|\s*[=+\-@＝＋－＠]")


def with_spreadsheet(path: Path, checked: Checked) -> Checked:
    """Pass the pairs on, and put the table at `path` after the last.

    A run that stops gets a table whose last row says so, unless that would replace an older one.
    """
    first = next(checked, None)
    if first is None:
        return
    stopped = None
    with replacing(path, "table") as file:
        # Excel takes a file without a byte-order mark for Windows-1252.
        writer = csv.writer(codecs.getwriter("utf-8-sig")(file), quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(_COLUMNS)
        try:
            for line, report in chain([first], checked):
                writer.writerow(map(_inert, _cells(line, report)))
                file.flush()
                yield line, report
        except (HaluGuardError, KeyboardInterrupt) as error:
            if has_content(path):
                raise
            stopped = error
            cause = f"The run stopped early, so later replies are missing. {error}"
            last = {"status": "error", "passed": False, "error": cause.strip()}
            writer.writerow(_inert(last.get(column)) for column in _COLUMNS)
    if stopped:
        raise stopped


def _cells(line: Line, report: Report) -> Iterator[object]:
    row = line.value if isinstance(line.value, Mapping) else {}
    flagged = [sentence for sentence in report.sentences if sentence.flagged]
    yield from (report.id, line.where, report.status, report.passed)
    yield None if report.score is None else round(report.score, 4)
    yield from (report.kind, " ".join(report.basis))
    exchange = None if report.error else Exchange.parse(row)
    yield exchange and exchange.question
    yield None if report.error else row["response"]
    calls = [call for call in report.tool_calls if call.flagged]
    yield "\n".join([*(one.text for one in flagged), *(shown_call(call).text for call in calls)])
    quoted = [sentence.evidence[0].text for sentence in flagged if sentence.evidence]
    yield "\n".join([*quoted, *(call.reason or "" for call in calls)])
    yield report.error and report.error.message
    yield " ".join(warning.code for warning in report.warnings)
    yield exchange and unchecked(report, exchange.response)


def _inert(cell: object) -> object:
    """A leading apostrophe makes a spreadsheet read the cell as text."""
    if not isinstance(cell, str):
        return cell
    return "'" * bool(_FORMULA.match(cell)) + safe(cell)
