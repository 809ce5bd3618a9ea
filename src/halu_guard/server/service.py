"""One request, top to bottom: access, size, a place in the queue, the body, the job, the answer."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from halu_guard.detector import Detector
from halu_guard.schema.deadline import Deadline
from halu_guard.schema.errors import InputError
from halu_guard.schema.report import Notice
from halu_guard.schema.wire import TIMEOUT_HEADER, About
from halu_guard.server.access import require_access
from halu_guard.server.bodies import parse_json, read_body, require_announced_size
from halu_guard.server.jobs import Job, Jobs
from halu_guard.server.metrics import Metrics
from halu_guard.server.queue import Queue
from halu_guard.server.refusals import response_to
from halu_guard.server.tracing import traced

Read = TypeVar("Read")

# nginx's status for a client that left. Only the log and the metrics see it.
_CLIENT_LEFT = 499

_log = logging.getLogger("halu_guard.server")


class Service:
    """What the routes share."""

    def __init__(self, detector: Detector, queue: Queue, token: str | None) -> None:
        self.queue, self.token, self._limits = queue, token, detector.limits
        self.metrics = Metrics(queue)
        self.jobs = Jobs(detector, self.metrics)
        blank = detector.error_report(Notice(code="", message=""))
        self.about = About(detector=blank.detector, threshold=blank.threshold)

    async def check(self, request: Request, read: Callable[[object], Job]) -> Response:
        """Answer with what the body's job gives."""

        async def respond() -> Response:
            deadline = Deadline()
            deadline.announce(_patience(request))
            with self.queue.place():
                job = await self._read(request, read)
                return _json(await _unless_client_leaves(request, self.queue.run(job, deadline)))

        return await traced(request, lambda: self._answer(request, respond))

    async def prepare(self, request: Request) -> Response:
        """Answer at once, whether or not there is time for the work."""

        async def respond() -> Response:
            with self.queue.place():
                self.queue.run_if_idle(await self._read(request, self.jobs.parsed_prepare))
            return _json(self.about.model_dump_json(), 202)

        return await self._answer(request, respond)

    async def _answer(
        self, request: Request, respond: Callable[[], Awaitable[Response]]
    ) -> Response:
        started = time.perf_counter()
        try:
            require_access(request.headers, self.token)
            require_announced_size(request, self._limits)
            response = await respond()
        except ClientDisconnect:
            response = Response(status_code=_CLIENT_LEFT)
        except Exception as error:
            response = response_to(error)
        route, seconds = request.scope["route"].path, time.perf_counter() - started
        self.metrics.count_request(route, response.status_code, seconds)
        _log.info("POST %s %d in %.2f s", route, response.status_code, seconds)
        return response

    async def _read(self, request: Request, read: Callable[[object], Read]) -> Read:
        body = await read_body(request, self._limits)
        return await asyncio.to_thread(lambda: read(parse_json(body)))


def _patience(request: Request) -> float | None:
    if TIMEOUT_HEADER not in request.headers:
        return None
    with suppress(ValueError):
        if (seconds := float(request.headers[TIMEOUT_HEADER])) > 0:
            return seconds
    raise InputError(f'The header "{TIMEOUT_HEADER}" must be a number of seconds above 0.')


async def _unless_client_leaves(request: Request, work: Awaitable[str | bytes]) -> str | bytes:
    """Else an overloaded server would spend its time on clients that have given up."""
    # After the body, the only message that can come says that the client left.
    working, left = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, left], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        left.cancel()


def _json(body: str | bytes, status: int = 200) -> Response:
    return Response(body, status, media_type="application/json")
