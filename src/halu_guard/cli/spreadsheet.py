"""Reports as a CSV file, one row per reply, in which no text of a log becomes a formula."""

import csv
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from halu_guard.audit.checking import Checked
from halu_guard.audit.logs import Line
from halu_guard.cli.terminal import safe
from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import Report

_COLUMNS = (
    *("id", "row", "status", "passed", "score", "kind", "basis", "prompt", "response"),
    *("flagged_sentences", "evidence", "error", "warnings"),
)
_FORMULA = re.compile(r"\t|\s*[=+\-@＝＋－＠]")


def with_spreadsheet(path: Path, checked: Checked) -> Checked:
    """Pass the pairs on, and write each to `path`, which is replaced once the first is there."""
    for place, (line, report) in enumerate(checked):
        try:
            # Excel takes a file without a byte-order mark for Windows-1252.
            with path.open("a" if place else "w", encoding="utf-8-sig", newline="") as file:
                writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
                if not place:
                    writer.writerow(_COLUMNS)
                writer.writerow(map(_inert, _cells(line, report)))
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Make room, or name another file."
            ) from error
        yield line, report


def _cells(line: Line, report: Report) -> Iterator[object]:
    row = line.value if isinstance(line.value, Mapping) else {}
    flagged = [sentence for sentence in report.sentences if sentence.flagged]
    yield from (report.id, line.where, report.status, report.passed)
    yield None if report.score is None else round(report.score, 4)
    yield from (report.kind, " ".join(report.basis))
    yield None if report.error else Exchange.parse(row).question
    yield None if report.error else row["response"]
    yield "\n".join(sentence.text for sentence in flagged)
    yield "\n".join(sentence.evidence[0].text for sentence in flagged if sentence.evidence)
    yield report.error and report.error.message
    yield " ".join(warning.code for warning in report.warnings)


def _inert(cell: object) -> object:
    """A leading apostrophe makes a spreadsheet read the cell as text."""
    if not isinstance(cell, str):
        return cell
    return "'" * bool(_FORMULA.match(cell)) + safe(cell)
