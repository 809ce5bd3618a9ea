"""An exchange on its way from a `RemoteDetector` to the server.

The client parses it, since only the client has the SDKs' objects. What travels is our own typed
parts, which no provider's form can hold in full.
"""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from halu_guard.schema.errors import InputError, describe
from halu_guard.schema.exchange import Exchange, Source
from halu_guard.schema.messages import Message, Tool, ToolCall

ABOUT, CHECK, PREPARE = "/v1/about", "/v1/parsed/check", "/v1/parsed/prepare"
# The seconds for which the client waits, so that the server gives up on its reviewer before that.
TIMEOUT_HEADER = "halu-guard-timeout"


class About(BaseModel):
    """What the server's reports call its detector, and its threshold."""

    detector: str
    threshold: float


class _Envelope(BaseModel):
    exchange: dict[str, Any]
    is_retry: bool
    signals: list[str] | None


class _Typed(BaseModel):
    """The fields that `Exchange` would take for a provider's form, were they left as JSON."""

    prompt: Message | None = None
    history: tuple[Message, ...] | None = None
    tool_calls: tuple[ToolCall, ...] | None = None
    tools: tuple[Tool, ...] | None = None


def to_bytes(value: object) -> bytes:
    """JSON that keeps every offset. Escaped, two surrogates in a row would come back as one."""
    return json.dumps(value, ensure_ascii=False, default=_plain).encode(errors="surrogatepass")


def pack(exchange: Exchange, signals: Sequence[str] | None) -> bytes:
    """The body of a request. `signals` replace those of the server's detector."""
    fields = dict(exchange) | {"prompt": exchange.prompt_message}
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        return to_bytes({"exchange": given, "is_retry": exchange.is_retry, "signals": signals})
    except (TypeError, ValueError, RecursionError):
        raise InputError("A tool's schema or a call's arguments are not JSON. Pass JSON.") from None


def unpack(body: object) -> tuple[Exchange, list[str] | None]:
    """What `pack` was given, from its parsed JSON."""
    try:
        envelope = _Envelope.model_validate(body)
        typed = _Typed.model_validate(envelope.exchange)
    except ValidationError as error:
        raise InputError(describe(error)) from None
    if envelope.exchange.keys() - Exchange.model_fields.keys():
        raise InputError("The client sent input that the server cannot read. Upgrade the server.")
    exchange = Exchange.parse(envelope.exchange | dict(typed))
    return exchange.as_retry() if envelope.is_retry else exchange, envelope.signals


def _plain(value: Any) -> object:
    if isinstance(value, Source):  # A check reads no other metadata, which may be any object.
        return {"text": value.text, "id": value.id, "metadata": value.naming_metadata}
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value)
