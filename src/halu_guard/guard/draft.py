"""What a writer hands to the guard, and what comes back in the end."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from halu_guard.guard.result import GuardResult

Payload = TypeVar("Payload")
# The keys of an exchange other than its reply.
Known = Mapping[str, Any]


@dataclass(frozen=True)
class Token:
    """A piece of a reply. `item` is the framework's chunk, and None for the guard's own words.

    A chunk that is cut in two at a sentence's end gives a "head" and a "tail".
    """

    text: str
    item: Any = None
    part: Literal["whole", "head", "tail"] = "whole"


@dataclass(frozen=True)
class Draft(Generic[Payload]):
    """One whole reply of the LLM.

    Args:
        payload: The reply as its framework gave it.
        text: What is checked.
        known: What it is checked against: the keywords of `Detector.check`.
        has_calls: It asks the application to run a tool.
        is_structured: A program parses it, so no fallback text can stand in for it.
        can_repeat: The LLM can be asked for it again without any tool being run.
    """

    payload: Payload
    text: str
    known: Known
    has_calls: bool = False
    is_structured: bool = False
    can_repeat: bool = True

    @property
    def is_bare_call(self) -> bool:
        """Whether it calls a tool and says nothing, so that there is nothing to check."""
        return self.has_calls and not self.text.strip()


@dataclass(frozen=True)
class Delivery(Generic[Payload]):
    """Deliver `draft`, with `text` for its words if those have changed.

    If the first draft calls a tool, it is always `draft`, so that no other call can be run.
    `result` is None for a bare call.
    """

    draft: Draft[Payload]
    text: str
    result: GuardResult | None

    @property
    def is_changed(self) -> bool:
        """If so, drop whatever else spells out the draft's words, such as log-probabilities."""
        return self.text != self.draft.text or bool(self.result and self.result.withheld)

    @property
    def metadata(self) -> dict[str, Any]:
        """What to attach to the reply."""
        return self.result.metadata if self.result else {}
