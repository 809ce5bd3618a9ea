"""Tell OpenTelemetry of each check. Nothing is sent unless the application sets up an SDK.

Only codes, counts and scores are recorded. An error's message, an id and a tool's name may hold
users' text, so they are left out unless text is asked for.
"""

import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Literal

from opentelemetry import logs, metrics, trace

from halu_guard.schema.report import Report

Attributes = dict[str, str | bool | int | float | list[str]]

OUTCOME = "halu_guard.outcome"
CANCELLED: Attributes = {OUTCOME: "cancelled"}
_ERROR = "error.type"
# The switch that OpenTelemetry's own GenAI instrumentations read.
_WITH_TEXT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_MOST_QUOTES = 10

tracer = trace.get_tracer("halu_guard")
meter = metrics.get_meter("halu_guard")
_events = logs.get_logger("halu_guard")
_checks = meter.create_counter("halu_guard.checks", "{check}", "Checks of whole replies")
_duration = meter.create_histogram(
    "halu_guard.check.duration",
    "s",
    "How long the caller waited for a check",
    explicit_bucket_boundaries_advisory=[0.01 * 2**power for power in range(14)],
)
_is_recorded = ContextVar("halu_guard.telemetry", default=True)


def recorded(check: Callable[[], Report], *, waited: float = 0) -> Report:
    """Run a check in a span, count it and emit its result. Checks within it are a part of it.

    `waited` are the seconds for which the caller has waited for it already.
    """
    with _recording(waited) as reports:
        reports.append(check())
    return reports[0]


async def arecorded(check: Callable[[], Awaitable[Report]]) -> Report:
    """`recorded` for the event loop."""
    with _recording(0) as reports:
        reports.append(await check())
    return reports[0]


def current(span: trace.Span) -> AbstractContextManager[object]:
    """Put new spans under this one. It is told of no exception, whose message may quote a reply."""
    return trace.use_span(span, record_exception=False, set_status_on_exception=False)


@contextmanager
def unrecorded() -> Iterator[None]:
    """Around checks of what is no reply: a stream's beginning, a warm-up or a passage."""
    token = _is_recorded.set(False)
    try:
        yield
    finally:
        _is_recorded.reset(token)


def labels_of(report: Report) -> Attributes:
    """What reports are counted by. Each label has few values."""
    outcome = "flagged" if report.flagged else "passed"
    labels: Attributes = {OUTCOME: outcome if report.status == "checked" else report.status}
    if report.kind:
        labels["halu_guard.kind"] = report.kind
    if report.error:
        labels[_ERROR] = report.error.code
    return labels


def labels_of_error(error: Exception) -> Attributes:
    """`labels_of` an error that was raised."""
    return {OUTCOME: "error", _ERROR: type(error).__name__}


def end(span: trace.Span, labels: Attributes) -> None:
    """A flagged reply is no error of the span: the check did its job."""
    span.set_attributes(labels)
    if _ERROR in labels:
        span.set_status(trace.StatusCode.ERROR)
    span.end()


@contextmanager
def _recording(waited: float) -> Iterator[list[Report]]:
    reports: list[Report] = []
    if not _is_recorded.get():
        yield reports
        return
    started = time.monotonic() - waited
    span = tracer.start_span("halu_guard.check", start_time=time.time_ns() - int(waited * 1e9))
    labels: Attributes = {}
    try:
        with current(span), unrecorded():
            yield reports
    except Exception as error:
        labels = labels_of_error(error)
        _emit(_evaluation(None, labels))
        raise
    else:
        (report,) = reports
        labels = labels_of(report)
        span.set_attributes({**_details(report), **_evaluation(report, labels, "span")})
        _emit(_evaluation(report, labels, "event"))
    finally:
        end(span, labels or CANCELLED)
        if labels:
            _checks.add(1, labels)
            _duration.record(time.monotonic() - started, {OUTCOME: labels[OUTCOME]})


def _emit(attributes: Attributes) -> None:
    """The conventions put it under the span of what was evaluated, so not under the check's."""
    _events.emit(
        timestamp=time.time_ns(), event_name="gen_ai.evaluation.result", attributes=attributes
    )


def _details(report: Report) -> Attributes:
    return {
        "halu_guard.detector": report.detector,
        "halu_guard.threshold": report.threshold,
        "halu_guard.warnings": [warning.code for warning in report.warnings],
    }


def _evaluation(
    report: Report | None, labels: Attributes, place: Literal["span", "event"] = "event"
) -> Attributes:
    found: Attributes = {"gen_ai.evaluation.name": "hallucination", **labels}
    if report is None:
        return found
    lines = [_summary(report)]
    if os.environ.get(_WITH_TEXT, "").lower() in ("true", "span_and_event", f"{place}_only"):
        lines += _quotes(report)
        if report.id is not None:
            found["gen_ai.response.id"] = _encodable(str(report.id))
    found["gen_ai.evaluation.explanation"] = _encodable("\n".join(lines))
    if report.error is None:
        found["gen_ai.evaluation.score.label"] = "pass" if report.passed else "fail"
        if report.score is not None:
            found["gen_ai.evaluation.score.value"] = report.score
    return found


def _summary(report: Report) -> str:
    if report.error:
        return f"The reply was not checked: {report.error.code}."
    counts = [
        f"{sum(one.flagged for one in parts)} of {len(parts)} {name}"
        for name, parts in (("claims", report.sentences), ("tool calls", report.tool_calls))
        if parts
    ]
    if not counts:
        return "The reply makes no claim."
    return f"Flagged: {', '.join(counts)}" + (f" ({report.kind})." if report.kind else ".")


def _quotes(report: Report) -> list[str]:
    lines = [report.error.message] if report.error else []
    lines += [
        f"{call.kind}: {call.name}: {call.reason}" for call in report.tool_calls if call.flagged
    ]
    for sentence in (one for one in report.sentences if one.flagged):
        evidence = [f" Evidence: {one.text}" for one in sentence.evidence[:1]]
        lines.append("".join([f"{sentence.kind}: {sentence.text}", *evidence]))
    return lines[:_MOST_QUOTES]


def _encodable(text: str) -> str:
    """An exporter cannot send a lone surrogate."""
    return text.encode(errors="replace").decode()
