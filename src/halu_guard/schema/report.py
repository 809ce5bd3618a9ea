"""The output: a verdict on a reply and on each of its claims and calls. Format version 2."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

# In order of precedence.
Kind = Literal[
    "false_action",
    "invented_argument",
    "wrong_citation",
    "contradicts_source",
    "incoherence",
    "reasoning_error",
    "irrelevance",
    "unsupported",
    "overreliance",
    "non_factual",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
Origin = Literal["source", "history", "prompt", "sample", "response", "fact"]
Basis = Literal["sources", "history", "samples", "facts"]
Decider = Literal["detector", "reviewer"]
Probability = Annotated[float, Field(ge=0, le=1)]
Place = Annotated[int, Field(ge=0)]


def _encodable(value: Any) -> Any:
    """A lone surrogate has no UTF-8, so JSON gets U+FFFD in its place, which keeps every offset."""
    if isinstance(value, dict):
        return {_encodable(key): _encodable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_encodable(inner) for inner in value]
    return re.sub("[\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else value


_Text = Annotated[str, PlainSerializer(_encodable, str, when_used="json")]
_Id = Annotated[str | int | None, PlainSerializer(_encodable, str | int | None, when_used="json")]
_Json = Annotated[Any, PlainSerializer(_encodable, Any, when_used="json")]


def gravest(kinds: Iterable[Kind | None]) -> Kind | None:
    """The kind that takes precedence."""
    return min(filter(None, kinds), key=KINDS.index, default=None)


class _Output(BaseModel):
    model_config = ConfigDict(frozen=True)


class _Shown(_Output):
    def _repr_html_(self: Any) -> str:
        """What a notebook shows."""
        from halu_guard.page.rendering import notebook

        return notebook(self)


class Span(_Output):
    """Code points `start` up to `end`, in a text exactly as it was given."""

    start: int = Field(ge=0)
    end: int = Field(ge=0)


class Evidence(Span):
    """Input that a claim was judged by. `index` is its place in `origin`'s list.

    In a tool's result, `call` is the call that fetched it, such as `get_order(id="A-17")`.
    """

    origin: Origin
    index: int = Field(ge=0)
    text: _Text
    source_id: _Id = None
    call: _Text | None = None


class LeftOut(Span):
    """A part of the reply that was not checked.

    `no_assertion` is a courtesy, a question, an offer, advice, a refusal or a label.
    """

    reason: Literal["reasoning", "code", "no_assertion"]


class Notice(_Output):
    """An error or a warning: `code` is for programs, `message` for people."""

    code: str
    message: _Text


class Attention(_Output):
    """The share of the dialogue network's attention that fell on one turn.

    `links` are the places in `attention` of the earlier turns that share an entity with it.
    """

    origin: Origin
    index: int = Field(ge=0)
    weight: Probability
    links: list[Place] = []


class Triple(_Output):
    """An edge of the semantic graph, as three spans of the reply."""

    subject: Span
    verb: Span
    object: Span


class Sentence(Span):
    """The verdict on one claim. One that is neither flagged nor supported is unverified.

    `calculations` are the sums by which its values were worked out from the evidence.
    `links` are the places in `sentences` of the earlier claims that speak of the same thing.
    `builds_on` is the place of the earlier flagged claim from which a flagged one follows.
    """

    text: _Text
    score: Probability
    flagged: bool
    supported: bool
    decided_by: Decider = "detector"
    kind: Kind | None = None
    spans: list[Span] = []
    evidence: list[Evidence] = []
    calculations: list[_Text] = []
    signals: dict[str, float] = {}
    triples: list[Triple] = []
    links: list[Place] = []
    builds_on: Place | None = None


class Argument(_Output):
    """The verdict on one value of a call, at a `path` such as `items[0].id`.

    One that was not held to the evidence, as free text is not, is neither flagged nor supported.
    """

    path: _Text
    value: _Json = None
    flagged: bool = False
    supported: bool = False
    reason: _Text | None = None
    evidence: list[Evidence] = []


class Call(_Output):
    """The verdict on one tool call. If it is flagged, `reason` says all that is wrong with it."""

    id: _Text | None = None
    name: _Text
    flagged: bool = False
    kind: Kind | None = None
    reason: _Text | None = None
    arguments: list[Argument] = []


class Report(_Shown):
    """The verdict on one reply. Branch on `passed`: it is false when flagged and on error."""

    id: _Id = None
    schema_version: Literal[1, 2] = 2
    status: Literal["checked", "no_claims", "error"]
    error: Notice | None = None
    score: Probability | None = None
    threshold: Probability
    flagged: bool = False
    passed: bool
    kind: Kind | None = None
    basis: list[Basis] = []
    calibrated: bool = False
    detector: str
    sentences: list[Sentence] = []
    tool_calls: list[Call] = []
    left_out: list[LeftOut] = []
    signals: dict[str, float] = {}
    attention: list[Attention] = []
    warnings: list[Notice] = []

    def root_of(self, sentence: Sentence) -> Sentence | None:
        """The flagged sentence that this one builds on, if there is one."""
        place = sentence.builds_on
        return self.sentences[place] if place is not None and place < len(self.sentences) else None


class ConversationReport(_Shown):
    """The verdict on a conversation. A turn's `id` is the place of its message."""

    schema_version: Literal[1, 2] = 2
    score: Probability | None
    flagged: bool
    passed: bool
    kind: Kind | None
    turns: list[Report]
