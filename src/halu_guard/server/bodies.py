"""Read a request's body, within a size and a time."""

import asyncio
import json

from fastapi import Request

from halu_guard.schema.errors import InputError
from halu_guard.schema.limits import Limits
from halu_guard.server.refusals import RefusalError

# A client that stalls must not keep its place in the queue, or hold up a shutdown.
_MOST_SECONDS = 30


def require_announced_size(request: Request, limits: Limits) -> None:
    """Refuse by Content-Length, before a byte of the body is read."""
    _require_size(int(request.headers.get("content-length", 0)), limits)


async def read_body(request: Request, limits: Limits) -> bytearray:
    """A body in chunks announces no size, so it is refused as soon as it passes the limit."""
    body = bytearray()
    try:
        async with asyncio.timeout(_MOST_SECONDS):
            async for piece in request.stream():
                _require_size(len(body) + len(piece), limits)
                body += piece
    except TimeoutError:
        message = f"The body did not arrive within {_MOST_SECONDS} seconds. Send it again."
        raise RefusalError(408, "too_slow", message, {"connection": "close"}) from None
    return body


def parse_json(body: bytearray) -> object:
    """An error says where the fault is, and quotes nothing."""
    try:
        return json.loads(body)
    except json.JSONDecodeError as error:
        cause = f"{error.msg}, line {error.lineno}, column {error.colno}"
    except UnicodeError:
        cause = "it is not UTF-8"
    except (ValueError, RecursionError):
        cause = "it is nested too deeply, or has too long a number"
    raise InputError(f"The body cannot be read as JSON: {cause}. Send one JSON object.")


def _require_size(size: int, limits: Limits) -> None:
    if size > limits.row:
        raise RefusalError(413, "too_large", limits.refusal("row", "The body has too many bytes"))
