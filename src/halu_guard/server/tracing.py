"""A request's span, which continues the trace that its client sent."""

from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from opentelemetry import propagate, trace

from halu_guard.telemetry import current, end, tracer


async def traced(request: Request, respond: Callable[[], Awaitable[Response]]) -> Response:
    """It holds the route and the status, and nothing else that a client wrote."""
    route = request.scope["route"].path
    # An instrumentation that the user added has read the headers and begun a span already.
    is_continued = trace.get_current_span().get_span_context().is_valid
    parent = None if is_continued else propagate.extract(request.headers)
    span = tracer.start_span("halu_guard.request", parent, trace.SpanKind.SERVER)
    status = 500
    try:
        with current(span):
            response = await respond()
        status = response.status_code
        return response
    finally:
        span.set_attributes({"http.route": route, "http.response.status_code": status})
        end(span, {"error.type": str(status)} if status >= 500 else {})
