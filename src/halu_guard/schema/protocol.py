"""What the guard and the plug-ins ask of a detector, in this process or on a server."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import ConversationReport, Notice, Report


@runtime_checkable
class AnyDetector(Protocol):
    """A `Detector`, which explains each method, or a `RemoteDetector`."""

    def check(self, response: object, *, history: Sequence[object] | None = None) -> Report: ...

    def check_many(self, exchanges: Iterable[Exchange | Mapping[str, Any]]) -> list[Report]: ...

    def check_conversation(self, messages: Iterable[object]) -> ConversationReport: ...

    def load(self) -> None: ...

    def prepare(self, exchange: Exchange) -> None: ...

    def error_report(self, error: Exception | Notice) -> Report: ...

    def with_signals(self, signals: Sequence[str]) -> "AnyDetector": ...
