"""The evidence list: every text that may back or deny a claim, and where the user gave it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from halu_guard.schema.messages import Role, ToolCall
from halu_guard.schema.report import Evidence, Origin
from halu_guard.text.markdown import outside_reasoning
from halu_guard.text.trees import read_trees

Form = Literal["text", "record"]
# "earlier_turn" is what the assistant itself said before. A document is a "source" whether it
# was passed, attached or pasted, and in whichever turn. A "fact" belongs to no turn.
Standing = Literal["source", "tool_result", "system", "user", "earlier_turn", "fact"]

_ROLES: dict[Standing, Role] = {
    "source": "tool",
    "tool_result": "tool",
    "system": "system",
    "user": "user",
    "earlier_turn": "assistant",
    "fact": "system",
}


@dataclass(frozen=True)
class Item:
    """One stretch of the input. It begins at `start` of the text at `index` in `origin`'s list.

    `is_current` says that it belongs to this turn, as the system prompt always does. `call`
    fetched a tool's result. `as_given` is set where `text` has escapes undone; offsets agree.
    `names` are the id, title or link that came beside the text. A document that `is_attached` was
    a block of its own in a message.
    """

    text: str
    standing: Standing
    origin: Origin
    index: int = 0
    start: int = 0
    is_current: bool = True
    source_id: str | int | None = None
    call: ToolCall | None = None
    failed: bool = False
    as_given: str | None = None
    names: tuple[str, ...] = ()
    is_attached: bool = False

    @cached_property
    def form(self) -> Form:
        """A record is a JSON object or array, or JSON Lines."""
        return "record" if read_trees(self.text) else "text"

    def evidence(self, start: int, end: int) -> Evidence:
        """`text[start:end]` as a report shows it, with its offsets in what the user gave."""
        return Evidence(
            origin=self.origin,
            index=self.index,
            start=self.start + start,
            end=self.start + end,
            text=(self.as_given or self.text)[start:end],
            source_id=self.source_id,
            call=self.call.text if self.call else None,
        )

    def without_reasoning(self) -> list["Item"]:
        """The stretches of a model's words that are not its thoughts."""
        return [
            replace(self, text=self.text[start:end], start=self.start + start)
            for start, end in outside_reasoning(self.text)
        ]

    def holds(self, evidence: Evidence) -> bool:
        """Whether a report's evidence points into this item."""
        is_inside = self.start <= evidence.start and evidence.end <= self.start + len(self.text)
        return (evidence.origin, evidence.index) == (self.origin, self.index) and is_inside


@dataclass(frozen=True)
class Turn:
    """A speaker's own words in one message, or one document or tool result, whose role is "tool".

    Words with a document between them are several `items`, and `text` has one per line.
    """

    items: tuple[Item, ...]

    @cached_property
    def text(self) -> str:
        """What was said."""
        return "\n".join(item.text for item in self.items)

    @property
    def role(self) -> Role:
        """Who said it."""
        return _ROLES[self.items[0].standing]

    @property
    def origin(self) -> Origin:
        """The list that holds its message."""
        return self.items[0].origin

    @property
    def index(self) -> int:
        """The place of its message in that list."""
        return self.items[0].index

    @property
    def is_current(self) -> bool:
        """Whether it belongs to the turn that the reply answers."""
        return self.items[0].is_current

    def evidence(self, start: int, end: int) -> Evidence:
        """`text[start:end]` as a report shows it. A range over several items keeps its last."""
        for item in self.items:
            if end <= len(item.text):
                break
            start, end = (max(offset - len(item.text) - 1, 0) for offset in (start, end))
        return item.evidence(start, end)


@dataclass(frozen=True)
class UnreadPlace:
    """A part of a message that may hold evidence, but has no text. `what` is like "an image".

    One that `is_attached` came from the user or the application, and any other from a tool.
    """

    origin: Origin
    index: int
    what: str
    is_attached: bool = True
    is_current: bool = True


@dataclass(frozen=True)
class EvidenceList:
    """All evidence of an exchange, oldest first.

    `has_documents` says that this turn came with documents, or with a place for them that
    retrieval left empty. `question` is the user's last turn, less any documents in it.
    `has_tools` says that every call of the assistant is known: the conversation shows or offers
    tools, or the caller said that it has none.
    """

    items: tuple[Item, ...]
    # The whole text of each message that is not the assistant's, with its labels and its tags.
    messages: Mapping[tuple[Origin, int], str] = field(compare=False)
    unread: tuple[UnreadPlace, ...]
    has_documents: bool
    has_tool_results: bool
    question: str | None
    has_tools: bool = False

    @property
    def has_sources(self) -> bool:
        """Whether a claim can be `unsupported`: only this turn's documents and results do that."""
        return self.has_documents or self.has_tool_results

    @property
    def ever_had_sources(self) -> bool:
        """Whether this turn or an earlier one has documents or tool results."""
        return self.has_sources or any(_ROLES[item.standing] == "tool" for item in self.items)

    @property
    def has_facts(self) -> bool:
        """Whether the detector was told what is always true."""
        return any(item.standing == "fact" for item in self.items)

    @property
    def documents(self) -> list[Item]:
        """This turn's documents."""
        return [item for item in self.items if item.standing == "source" and item.is_current]

    @property
    def tool_results(self) -> list[Item]:
        """This turn's tool results."""
        return [item for item in self.items if item.standing == "tool_result" and item.is_current]

    @property
    def backing(self) -> list[Item]:
        """All that may back a claim, this turn's documents first.

        The assistant's earlier words are left out: an invention is not made true by repeating it.
        """
        others = [item for turn in self.turns if turn.role != "assistant" for item in turn.items]
        return [*self.documents, *others]

    @cached_property
    def turns(self) -> list[Turn]:
        """The conversation, oldest first: every item but the facts and this turn's documents."""
        groups: list[list[Item]] = []
        words: dict[tuple[Origin, int], list[Item]] = {}
        for item in self.items:
            is_apart = item.standing == "fact" or (item.standing == "source" and item.is_current)
            if is_apart or not item.text.strip():
                continue
            if _ROLES[item.standing] == "tool":
                groups.append([item])
            elif earlier := words.get((item.origin, item.index)):
                earlier.append(item)
            else:
                groups.append(words.setdefault((item.origin, item.index), [item]))
        return [Turn(tuple(group)) for group in groups]
