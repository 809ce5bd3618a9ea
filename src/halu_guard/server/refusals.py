"""The answers that hold no report. None quotes the request."""

import logging
from collections.abc import Mapping
from typing import Literal

from fastapi import Response
from pydantic import BaseModel

from halu_guard.schema.errors import InputError, ModelError
from halu_guard.schema.report import Notice

_log = logging.getLogger("halu_guard.server")


class Refused(BaseModel):
    """Why nothing was checked. It has `passed`, so that a client can branch on that alone."""

    passed: Literal[False] = False
    error: Notice


class RefusalError(Exception):
    """Ends a request with this status."""

    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers


def response_to(error: Exception) -> Response:
    """For any error at all. Left to the framework, its message would be logged."""
    if isinstance(error, RefusalError):
        refusal = error
    elif isinstance(error, InputError):
        refusal = RefusalError(422, "bad_input", str(error))
    elif isinstance(error, ModelError):
        refusal = RefusalError(503, "model_unavailable", str(error))
    else:
        # Another library's message may quote the reply.
        _log.error("A request failed with %s.", type(error).__name__)
        message = f"The server failed ({type(error).__name__}). Try this input on Detector.check."
        refusal = RefusalError(500, "check_failed", message)
    body = Refused(error=Notice(code=refusal.code, message=str(refusal)))
    return Response(body.model_dump_json(), refusal.status, refusal.headers, "application/json")
