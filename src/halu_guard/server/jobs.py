"""From each route's JSON to the job that answers it. Bad input is refused before it waits."""

import logging
from collections.abc import Callable, Mapping

from halu_guard.detector import Detector
from halu_guard.schema import wire
from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.formats import read_messages, read_tools
from halu_guard.schema.notices import with_misnamed_sources
from halu_guard.schema.report import Report
from halu_guard.server.metrics import Metrics
from halu_guard.telemetry import unrecorded

# It runs the models, and gives the body of the answer.
Job = Callable[[], str | bytes]

_log = logging.getLogger("halu_guard.server")


class Jobs:
    """Each method raises `InputError`, or returns a job."""

    def __init__(self, detector: Detector, metrics: Metrics) -> None:
        self._detector, self._metrics = detector, metrics

    def check(self, body: object) -> Job:
        """The keys of `Detector.check`, and `id`."""
        exchange = self._detector.limits.enforce(Exchange.parse(body))

        def job() -> str:
            report = self._report(self._detector, exchange)
            return with_misnamed_sources(report, body).model_dump_json()

        return job

    def conversation(self, body: object) -> Job:
        """The arguments of `Detector.check_conversation`."""
        if not isinstance(body, Mapping):
            raise InputError('The body must be an object such as {"messages": [...]}.')
        messages = read_messages(body.get("messages"))
        tools = None if body.get("tools") is None else read_tools(body["tools"])
        self._detector.limits.enforce(Exchange(response="", history=messages, tools=tools))

        def job() -> str:
            report = self._detector.check_conversation(messages, tools=tools)
            for turn in report.turns:
                self._note(turn)
            return report.model_dump_json()

        return job

    def parsed_check(self, body: object) -> Job:
        """What a `RemoteDetector` sends. It tells OpenTelemetry of the check itself."""
        detector, exchange = self._unpacked(body)

        def job() -> bytes:
            with unrecorded():
                return wire.to_bytes(self._report(detector, exchange).model_dump())

        return job

    def parsed_prepare(self, body: object) -> Callable[[], None]:
        """The same, for a reply that is still being written."""
        detector, exchange = self._unpacked(body)
        return lambda: detector.prepare(exchange)

    def _unpacked(self, body: object) -> tuple[Detector, Exchange]:
        exchange, signals = wire.unpack(body)
        detector = self._detector if signals is None else self._detector.with_signals(signals)
        return detector, detector.limits.enforce(exchange)

    def _report(self, detector: Detector, exchange: Exchange) -> Report:
        (report,) = detector.check_many([exchange])
        self._note(report)
        if report.error and report.error.code == "bad_input":  # As `Detector.check` would raise.
            raise InputError(report.error.message)
        return report

    def _note(self, report: Report) -> None:
        self._metrics.count_report(report)
        if report.error:  # Its message may quote the reply, so that stays in the report.
            _log.warning("A reply was not checked: %s", report.error.code)
        if any(warning.code == "reviewer_failed" for warning in report.warnings):
            _log.warning("The reviewer failed. The report's warning names the cause.")
