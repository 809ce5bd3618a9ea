"""How large an input may be. What is past a limit is refused whole, before any model runs."""

import json
import re
from collections.abc import Mapping
from itertools import accumulate

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from halu_guard.schema.errors import InputError, describe, name_of
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.messages import Document, Text

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)
_OPENS_AS_JSON = re.compile(r"\s*[\[{]")


class Limits(BaseModel):
    """Sizes are in characters. `items` is the length of a list, and `row` is one row of a file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    reply: int = Field(default=100_000, ge=1)
    sources: int = Field(default=2_000_000, ge=1)
    history: int = Field(default=4_000_000, ge=1)
    items: int = Field(default=10_000, ge=1)
    row: int = Field(default=32_000_000, ge=1)
    # Much deeper, and Python's own limit on recursion would decide.
    nesting: int = Field(default=64, ge=1, le=200)

    @classmethod
    def parse(cls, changes: object) -> "Limits":
        """The defaults, with the changes in a mapping."""
        if not isinstance(changes, Mapping | None):
            raise InputError(f'"limits" must be like {{"reply": 200000}}, got {name_of(changes)}.')
        try:
            return cls.model_validate(dict(changes or {}))
        except ValidationError as error:
            names = ", ".join(cls.model_fields)
            raise InputError(f"The limit {describe(error)} The limits are: {names}.") from None

    def enforce(self, exchange: Exchange) -> Exchange:
        """The exchange itself, unless it is too large."""
        sources = [source.text for source in exchange.sources or ()]
        history = [message.content for message in exchange.history or ()]
        samples = exchange.samples or ()
        said = sum(map(len, history)) + len(exchange.prompt or "")
        calls = [json.dumps(call.arguments, default=str) for call in exchange.tool_calls or ()]
        sizes = [
            ("reply", "The reply has {:,} characters", len(exchange.response)),
            ("reply", "A sample has {:,} characters", max(map(len, samples), default=0)),
            ("sources", "The sources have {:,} characters", sum(map(len, sources))),
            ("sources", "The samples have {:,} characters", sum(map(len, samples))),
            ("history", "History and prompt have {:,} characters", said),
            ("items", "There are {:,} sources", len(sources)),
            ("items", "There are {:,} samples", len(samples)),
            ("items", "The history has {:,} messages", len(history)),
            ("sources", "The calls' arguments have {:,} characters", sum(map(len, calls))),
            ("items", "There are {:,} tool calls", len(calls)),
            ("items", "The calls' arguments have {:,} values", sum(map(_count_values, calls))),
            ("items", "There are {:,} tools", len(exchange.tools or ())),
        ]
        for name, finding, size in sizes:
            if size > getattr(self, name):
                raise InputError(self.refusal(name, finding.format(size)))
        records = [*sources, *calls] + [
            part.text
            for message in (*(exchange.history or ()), *filter(None, [exchange.prompt_message]))
            for part, _, _, result in message.placed
            if isinstance(part, Document) or (result and isinstance(part, Text))
        ]
        if any(map(self.is_too_deep_record, records)):
            raise InputError(self.refusal("nesting", "A JSON record is nested too deeply"))
        return exchange

    def is_too_deep_record(self, text: str) -> bool:
        """`is_too_deep` for a text that may as well be prose."""
        return bool(_OPENS_AS_JSON.match(text)) and self.is_too_deep(text)

    def is_too_deep(self, text: str) -> bool:
        """Whether the brackets of a JSON text go past `nesting`. The text is not parsed."""
        if text.count("[") + text.count("{") <= self.nesting:
            return False
        steps = (bool(m[1]) - bool(m[2]) for m in _STRING_OR_BRACKET.finditer(text))
        return any(depth > self.nesting for depth in accumulate(steps))

    def refusal(self, name: str, finding: str) -> str:
        """The message for what is past the limit `name`."""
        return (
            f"{finding}; the limit is {getattr(self, name):,}. Send less, or raise it with "
            f'--limit {name}=N or Detector(limits={{"{name}": N}}).'
        )


def _count_values(text: str) -> int:
    return _STRING_OR_BRACKET.sub("", text).count(",") + 1
