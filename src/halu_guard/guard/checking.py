"""Run a check so that its failure is a report, for the policy to act on."""

import logging

from halu_guard.guard.attempts import Check
from halu_guard.schema.protocol import AnyDetector
from halu_guard.schema.report import Report

_log = logging.getLogger("halu_guard")


def report_on(check: Check, detector: AnyDetector) -> Report:
    """It never raises."""
    try:
        (report,) = detector.check_many([check.exchange()])
    except Exception as error:
        return detector.error_report(error)
    return report


def final_report_on(check: Check, detector: AnyDetector) -> Report:
    """`report_on` a whole reply, whose failure is also logged."""
    report = report_on(check, detector)
    if error := report.error:
        # Another library's message may quote the reply, so it stays in the report.
        cause = error.code if error.code == "check_failed" else error.message
        _log.warning("A reply was not checked: %s", cause)
    return report


def prepare(check: Check, detector: AnyDetector) -> None:
    """Fill the detector's caches for a reply that begins with the check's text."""
    detector.prepare(check.exchange())
