"""The texts around a reply. A report holds only its claims, so these come from the input row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.messages import Message


@dataclass(frozen=True)
class Context:
    """Whatever is known; in a notebook, nothing."""

    response: str | None = None
    question: str | None = None
    history: Sequence[Message] = ()
    exchange: Exchange | None = None

    @classmethod
    def of(cls, row: object) -> "Context":
        """Read an exchange, or what can be read of a broken one."""
        try:
            exchange = Exchange.parse(row)
        except InputError:
            fields = row if isinstance(row, Mapping) else {}
            return cls(_text(fields.get("response")), _text(fields.get("prompt")))
        return cls(exchange.response, exchange.question, exchange.history or (), exchange)


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
