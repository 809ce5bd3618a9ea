"""The errors and warnings that a detector words alike, in this process or on a server."""

from collections.abc import Mapping

from halu_guard.schema.errors import HaluGuardError, InputError, ServerError, first_line
from halu_guard.schema.report import Notice, Report

_OTHER_NAMES_FOR_SOURCES = ("source", "context", "contexts", "documents", "retrieved_contexts")


def notice_of(error: Exception | Notice) -> Notice:
    """What a report says of the error that kept its reply from being checked."""
    if isinstance(error, Notice):
        return error
    if isinstance(error, ServerError):
        return Notice(code="server_unavailable", message=str(error))
    if isinstance(error, HaluGuardError):
        code = "bad_input" if isinstance(error, InputError) else "model_unavailable"
        return Notice(code=code, message=str(error))
    message = (
        f"The check failed ({type(error).__name__}: {first_line(error)}). "
        "Pass this exchange to Detector.check to see the traceback."
    )
    return Notice(code="check_failed", message=message)


def with_misnamed_sources(report: Report, row: object) -> Report:
    """Unknown keys are ignored, but documents under another name must not go unnoticed."""
    if not isinstance(row, Mapping) or row.get("sources") is not None:
        return report
    warnings = [
        Notice(code="sources_not_compared", message=f'"{key}" is ignored; call it "sources".')
        for key in _OTHER_NAMES_FOR_SOURCES
        if row.get(key)
    ]
    return report.model_copy(update={"warnings": report.warnings + warnings})
