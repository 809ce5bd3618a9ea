"""Run a check so that its failure is a report, for the policy to act on."""

import logging
import time
from functools import partial

from halu_guard.guard.attempts import Check
from halu_guard.guard.lookahead import Lookahead
from halu_guard.schema.protocol import AnyDetector
from halu_guard.schema.report import Notice, Report
from halu_guard.schema.workers import within
from halu_guard.telemetry import recorded

_log = logging.getLogger("halu_guard")


class FinalCheck:
    """Waits for the report on a whole reply. `catch_up` and `report_on` share one `timeout`."""

    def __init__(
        self, detector: AnyDetector, lookahead: Lookahead, timeout: float | None = None
    ) -> None:
        self._detector, self._lookahead, self._timeout = detector, lookahead, timeout
        self._waited = 0.0

    def catch_up(self) -> None:
        """Wait for the work that began while the LLM wrote."""
        started = time.monotonic()
        self._lookahead.finish(self._timeout)
        self._waited = time.monotonic() - started

    def report_on(self, check: Check) -> Report:
        """A failure is also logged."""
        waited, self._waited = self._waited, 0.0
        report = recorded(partial(self._in_time, check, waited), waited=waited)
        if error := report.error:
            # Another library's message may quote the reply, so it stays in the report.
            cause = error.code if error.code == "check_failed" else error.message
            _log.warning("A reply was not checked: %s", cause)
        return report

    def _in_time(self, check: Check, waited: float) -> Report:
        if self._timeout is None:
            return report_on(check, self._detector)
        try:
            return within(self._timeout - waited, partial(report_on, check, self._detector))
        except TimeoutError:
            message = (
                f"The check took longer than the guard's timeout of {self._timeout:g} s. Raise "
                "the timeout, or send less. If this was one of the first checks, the models were "
                "loading: call Detector.load() when your program starts."
            )
            return self._detector.error_report(Notice(code="timeout", message=message))


def report_on(check: Check, detector: AnyDetector) -> Report:
    """It raises no error."""
    try:
        (report,) = detector.check_many([check.exchange()])
    except Exception as error:
        return detector.error_report(error)
    return report


def prepare(check: Check, detector: AnyDetector) -> None:
    """Fill the detector's caches for a reply that begins with the check's text."""
    detector.prepare(check.exchange())
