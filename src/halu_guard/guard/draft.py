"""What a writer hands to the guard, and what comes back in the end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from halu_guard.guard.result import GuardResult
from halu_guard.schema.messages import ToolCall

Payload = TypeVar("Payload")
# The keys of an exchange other than its reply.
Known = Mapping[str, Any]


@dataclass(frozen=True)
class Token:
    """A piece of a reply. `item` is the framework's chunk, and None for the guard's own words.

    A chunk that is cut in two at a sentence's end gives a "head" and a "tail". A piece of a
    tool call `is_call`, and has no text: it and all that follows wait until the call is checked.
    """

    text: str
    item: Any = None
    part: Literal["whole", "head", "tail"] = "whole"
    is_call: bool = False


@dataclass(frozen=True)
class Draft(Generic[Payload]):
    """One whole reply of the LLM.

    Args:
        payload: The reply as its framework gave it.
        text: What is checked.
        known: What it is checked against: the keywords of `Detector.check`.
        calls: The tools that it asks the application to run.
        is_structured: A program parses it, so no fallback text can stand in for it.
        can_repeat: The LLM can be asked for it again without any tool being run.
    """

    payload: Payload
    text: str
    known: Known
    calls: Sequence[ToolCall] = ()
    is_structured: bool = False
    can_repeat: bool = True

    @property
    def has_calls(self) -> bool:
        """Whether it asks for any."""
        return bool(self.calls)


@dataclass(frozen=True)
class Delivery(Generic[Payload]):
    """Deliver `draft`, with `text` for its words if those have changed.

    Calls that may run are always all of `draft`'s, so that those of two drafts are never merged.
    """

    draft: Draft[Payload]
    text: str
    result: GuardResult

    @property
    def has_calls(self) -> bool:
        """If not, no call may run: deliver none, though `draft` may have some."""
        return bool(self.result.tool_calls)

    @property
    def is_changed(self) -> bool:
        """If so, drop whatever else spells out the draft's words, such as log-probabilities."""
        is_reworded = self.text != self.draft.text or self.result.withheld
        return is_reworded or self.has_calls != self.draft.has_calls

    @property
    def metadata(self) -> dict[str, Any]:
        """What to attach to the reply."""
        return self.result.metadata
