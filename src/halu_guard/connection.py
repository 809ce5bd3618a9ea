"""Requests to a halu-guard server. Whatever keeps one from a good answer is one of our errors."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import httpx
from opentelemetry import propagate
from pydantic import BaseModel

from halu_guard.schema.access import TOKEN_VARIABLE, http_address, is_loopback
from halu_guard.schema.deadline import Deadline, can_be_stopped, seconds_left, stop_if_late
from halu_guard.schema.errors import InputError, ModelError, ServerError, first_line
from halu_guard.schema.wire import TIMEOUT_HEADER
from halu_guard.schema.workers import until_stopped

Answer = TypeVar("Answer", bound=BaseModel)

_REFUSALS = {
    401: f"refused the token. Pass its token as `token`, or set {TOKEN_VARIABLE}.",
    403: "refused the request. Without a token it answers only as localhost; give it one.",
    404: "has no such route. Give the address of `halu-guard serve`, without /v1.",
    429: "is busy: its queue is full. Try again, raise its --queue, or add a server.",
}

# Reading the certificates takes longer than a short check.
_certificates = cache(httpx.create_ssl_context)


class Connection:
    """Each request has a socket of its own, so this can be pickled, forked and never closed."""

    def __init__(self, url: str, token: str | None) -> None:
        address = http_address(url)
        if address is None or address.query or address.fragment:
            raise InputError(
                '"url" must be like "http://127.0.0.1:8000", with no password or query. '
                'Pass a token as "token".'
            )
        self.url = str(address).rstrip("/")
        # A proxy is another machine, to which "localhost" means itself.
        self._may_use_proxy = not is_loopback(address.host)
        self._headers = {"content-type": "application/json"}
        if token:
            self._headers["authorization"] = f"Bearer {token}"

    def ask(self, path: str, body: bytes | None, answer: type[Answer], seconds: float) -> Answer:
        """POST the body, or GET without one."""
        stop_if_late()
        if body is not None and can_be_stopped():
            # After a guard's timeout or a cancellation, hanging up tells the server to stop.
            return until_stopped(self.aask(path, body, answer, seconds))
        deadline, content = Deadline(seconds), bytearray()
        with (
            self._explaining(seconds),
            httpx.Client(**self._settings(seconds), timeout=deadline()) as client,
            client.stream("GET" if body is None else "POST", path, content=body) as response,
        ):
            for piece in response.iter_bytes():
                if not deadline():  # httpx times each wait, not their sum.
                    raise TimeoutError
                content += piece
        return self._read(response.status_code, bytes(content), answer)

    async def aask(self, path: str, body: bytes, answer: type[Answer], seconds: float) -> Answer:
        """`ask` for the event loop. Cancelling it gives up the place in the server's queue."""
        with self._explaining(seconds):
            settings = self._settings(seconds)
            async with (
                asyncio.timeout(seconds),
                httpx.AsyncClient(**settings, timeout=None) as http,
            ):
                response = await http.post(path, content=body)
        return self._read(response.status_code, response.content, answer)

    def _settings(self, seconds: float) -> dict[str, Any]:
        headers = self._headers | {TIMEOUT_HEADER: f"{min(seconds, seconds_left() or seconds):g}"}
        propagate.inject(headers)
        return {
            "base_url": self.url,
            "headers": headers,
            "verify": _certificates(),
            "trust_env": self._may_use_proxy,
        }

    @contextmanager
    def _explaining(self, seconds: float) -> Iterator[None]:
        try:
            yield
        except (TimeoutError, httpx.TimeoutException):
            stop_if_late()
            raise self._failure(
                f"did not answer within {seconds:g} seconds. Raise `timeout`, or add a server."
            ) from None
        except httpx.HTTPError as error:
            raise self._failure(
                f"gave no answer ({first_line(error)}). See that `halu-guard serve` runs there."
            ) from error

    def _read(self, status: int, content: bytes, answer: type[Answer]) -> Answer:
        if status in (200, 202):
            try:
                return answer.model_validate(json.loads(content))
            except (ValueError, RecursionError):
                raise self._failure(
                    "sent an answer that cannot be read. See that it runs this halu-guard."
                ) from None
        match status, _cause(content):
            case 413 | 422, {"message": str(message)}:
                raise InputError(message)
            case 503, {"code": "model_unavailable", "message": str(message)}:
                raise ModelError(message)
        raise self._failure(_REFUSALS.get(status, f"answered with status {status}. See its log."))

    def _failure(self, what: str) -> ServerError:
        return ServerError(f"The server at {self.url} {what}")


def _cause(content: bytes) -> object:
    """A proxy in between may have answered, with a page of its own."""
    try:
        return json.loads(content)["error"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
