"""The detector's twin, which has `halu-guard serve` do its checks."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from halu_guard.schema import wire
from halu_guard.schema.access import read_token
from halu_guard.schema.errors import InputError, ModelError
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.formats import read_messages
from halu_guard.schema.notices import notice_of, with_misnamed_sources
from halu_guard.schema.report import ConversationReport, Notice, Report
from halu_guard.schema.rows import id_of, listed, turns_of
from halu_guard.schema.workers import in_threads
from halu_guard.signals.registry import BUILT_IN, choose
from halu_guard.signals.scoring import UNTRAINED_THRESHOLD
from halu_guard.telemetry import arecorded, recorded
from halu_guard.verdict.conversation import summarise

_REQUESTS_AT_ONCE = 8
# For what a server answers at once. A guard waits for such a request before it sends its check.
_SHORT_WAIT = 2.0


class RemoteDetector:
    """Stands wherever a `Detector` does, and loads no model. It serves any number of threads.

    A server that is down, busy or slow gives an `error` report, which does not pass.

    Args:
        url: The server's address, such as "http://127.0.0.1:8000".
        token: The server's token. By default, the environment's HALU_GUARD_TOKEN.
        timeout: Seconds to wait for the report on one reply, with its time in the server's queue.
    """

    def __init__(self, url: str, *, token: str | None = None, timeout: float = 60) -> None:
        # `import halu_guard` need not wait for httpx.
        from halu_guard.connection import Connection

        is_number = isinstance(timeout, int | float) and not isinstance(timeout, bool)
        if not (is_number and 0 < timeout < math.inf):
            raise InputError(f'"timeout" must be a number of seconds above 0, got {timeout!r}.')
        self._server = Connection(url, read_token(token))
        self._timeout = timeout
        self._signals: list[str] | None = None
        self._about: wire.About | None = None

    def __repr__(self) -> str:
        return f"RemoteDetector({self._server.url!r})"

    def check(
        self,
        response: object,
        *,
        prompt: object = None,
        history: Sequence[object] | None = None,
        sources: Sequence[str | Mapping[str, Any]] | None = None,
        samples: Sequence[str] | None = None,
        logprobs: object = None,
        tool_calls: object = None,
        tools: object = None,
    ) -> Report:
        """As `Detector.check`. Only bad input is raised, as `InputError`."""
        row = {"response": response, "prompt": prompt, "history": history, "sources": sources}
        more = {"samples": samples, "logprobs": logprobs, "tool_calls": tool_calls, "tools": tools}
        return recorded(partial(self._report_on, row | more))

    async def acheck(self, response: object, **known: Any) -> Report:
        """`check` without blocking the event loop, or a thread."""
        # A misspelt "sources" would leave the reply unchecked, so it fails as it does in `check`.
        if unknown := known.keys() - (RemoteDetector.check.__kwdefaults__ or {}).keys():
            raise TypeError(f"acheck() got an unexpected keyword argument {min(unknown)!r}")
        return await arecorded(partial(self._areport_on, {"response": response, **known}))

    def check_many(self, exchanges: Iterable[Exchange | Mapping[str, Any]]) -> list[Report]:
        """One report per exchange, in order. One that cannot be checked gets an `error` report."""
        checks = [partial(recorded, partial(self._check_or_report, r)) for r in listed(exchanges)]
        return in_threads(checks, _REQUESTS_AT_ONCE, "halu-guard-request")

    def check_conversation(
        self, messages: Iterable[object], *, tools: object = None
    ) -> ConversationReport:
        """Check each assistant turn against those before it. Each turn has its own `timeout`."""
        return summarise(self.check_many(turns_of(read_messages(messages), tools)))

    def load(self) -> None:
        """Make sure that the server answers and takes the token. Raises `ModelError` if not."""
        self._about = self._ask_briefly(wire.ABOUT, None)

    def prepare(self, exchange: Exchange) -> None:
        """Let a server that is idle fill its caches. This does not wait for the work."""
        with suppress(ModelError):  # The check itself will say so.
            self._about = self._ask_briefly(wire.PREPARE, self._packed(exchange))

    def error_report(self, error: Exception | Notice, *, id: object = None) -> Report:
        """The report for a reply that `error` kept from being checked. It does not pass."""
        about = self._about or wire.About(detector="remote", threshold=UNTRAINED_THRESHOLD)
        return Report(
            id=id if isinstance(id, str | int) else None,
            status="error",
            error=notice_of(error),
            passed=False,
            **about.model_dump(),
        )

    def with_signals(self, signals: Sequence[str]) -> "RemoteDetector":
        """A detector that has the same server run other built-in `signals`."""
        if not all(isinstance(one, str) for one in choose(signals, list(BUILT_IN))):
            raise InputError("Your own signal cannot be sent. Give it to the server's detector.")
        other = copy.copy(self)
        other._signals = list(signals or ())
        return other

    def _packed(self, row: object) -> bytes:
        return wire.pack(Exchange.parse(row), self._signals)

    def _ask_briefly(self, path: str, body: bytes | None) -> wire.About:
        return self._server.ask(path, body, wire.About, min(self._timeout, _SHORT_WAIT))

    def _report_on(self, row: object) -> Report:
        try:
            return self._server.ask(wire.CHECK, self._packed(row), Report, self._timeout)
        except ModelError as error:
            return self.error_report(error)

    async def _areport_on(self, row: object) -> Report:
        try:
            return await self._server.aask(wire.CHECK, self._packed(row), Report, self._timeout)
        except ModelError as error:
            return self.error_report(error)

    def _check_or_report(self, row: object) -> Report:
        try:
            report = self._server.ask(wire.CHECK, self._packed(row), Report, self._timeout)
        except Exception as error:  # One row must not cost the rest of a long run.
            if isinstance(error, InputError) and self._about is None:
                with suppress(ModelError):  # So that this report names the detector as others do.
                    self.load()
            return self.error_report(error, id=id_of(row))
        return with_misnamed_sources(report, row)
