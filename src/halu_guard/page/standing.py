"""Where a claim, a reply or a conversation stands, and the words and signs that say so."""

from typing import Literal, NamedTuple

from halu_guard.schema.report import Argument, Call, ConversationReport, Kind, Report, Sentence

Standing = Literal["flagged", "error", "unverified", "supported", "no_claims"]


class Wording(NamedTuple):
    """A sign goes with each standing, so that colour never carries it alone."""

    name: str
    meaning: str
    sign: str = ""


# Worst first.
STANDINGS: dict[Standing, Wording] = {
    "flagged": Wording("Flagged", "Likely holds a hallucination", "✗"),
    "error": Wording("Not checked", "An error stopped the check", "!"),
    "unverified": Wording("Unverified", "Not flagged, but not all backed", "?"),
    "supported": Wording("Supported", "Evidence backs every claim", "✓"),
    "no_claims": Wording("No claims", "Nothing in it to check", "–"),
}
KINDS: dict[Kind, Wording] = {
    "false_action": Wording("False action", "No successful tool call did what it says was done."),
    "invented_argument": Wording(
        "Invented argument", "A tool call holds a value that nobody gave, or does not fit the tool."
    ),
    "wrong_citation": Wording(
        "Wrong citation", "What it cites does not exist, or does not back it."
    ),
    "contradicts_source": Wording(
        "Contradicts a source", "A source, a tool result or the system prompt says otherwise."
    ),
    "incoherence": Wording("Incoherence", "It contradicts what was said earlier."),
    "reasoning_error": Wording("Reasoning error", "A calculation is wrong."),
    "irrelevance": Wording("Irrelevance", "It does not address what was asked."),
    "unsupported": Wording("Unsupported", "This turn's sources do not back it."),
    "overreliance": Wording("Overreliance", "It builds on the user's false premise."),
    "non_factual": Wording("Non-factual", "It is probably false, judged with no source."),
}
_WORST_FIRST = list(STANDINGS)


def standing(verdict: Sentence | Argument | Call | Report | ConversationReport) -> Standing:
    """A whole stands as its worst part does."""
    if verdict.flagged:
        return "flagged"
    if isinstance(verdict, Sentence | Argument):
        return "supported" if verdict.supported else "unverified"
    if isinstance(verdict, Call):
        return min(map(standing, verdict.arguments), key=_WORST_FIRST.index, default="unverified")
    if isinstance(verdict, ConversationReport):
        return min(map(standing, verdict.turns), key=_WORST_FIRST.index, default="no_claims")
    if verdict.status != "checked":
        return verdict.status
    parts = [*map(standing, verdict.sentences), *map(standing, verdict.tool_calls)]
    return min(parts, key=_WORST_FIRST.index, default="unverified")


def badness(report: Report) -> tuple[int, float]:
    """Greater for a worse report."""
    return -_WORST_FIRST.index(standing(report)), report.score or 0.0
