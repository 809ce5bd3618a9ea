"""What a check compared, and what it was given but did not."""

from collections.abc import Collection, Iterator

from halu_guard.annotate.analysis import Analysis
from halu_guard.evidence.items import EvidenceList, Turn, UnreadPlace
from halu_guard.schema.report import Basis, Notice
from halu_guard.signals.registry import comparing


def basis(evidence: EvidenceList, compared: Collection[Basis]) -> list[Basis]:
    """`compared` is the evidence of the signals that applied."""
    grounded = "sources" in compared
    found: list[Basis] = ["sources"] if grounded and evidence.has_documents else []
    roles = {turn.role for turn in _earlier(evidence)}
    if (roles and "history" in compared) or (grounded and roles - {"assistant"}):
        found.append("history")
    if "samples" in compared:
        found.append("samples")
    if "facts" in compared or (grounded and evidence.has_facts):
        found.append("facts")
    return found


def gaps(analysis: Analysis, compared: Collection[Basis]) -> Iterator[Notice]:
    """What was given but not read or not compared must not look as if it had been."""
    evidence, grounded = analysis.evidence, "sources" in compared
    yield from map(not_read, dict.fromkeys(evidence.unread))
    if evidence.has_documents and not grounded:
        message = (
            "The reply was not compared with the sources; that takes the "
            f'"{comparing("sources")}" signal.'
        )
        yield Notice(code="sources_not_compared", message=message)
    missed = any(turn.role == "assistant" or not grounded for turn in _earlier(evidence))
    if (missed and "history" not in compared) or (evidence.has_tool_results and not grounded):
        message = (
            "The reply was not compared with all earlier turns; that takes the "
            f'"{comparing("history")}" signal, and "{comparing("sources")}" for tool results.'
        )
        yield Notice(code="history_not_compared", message=message)
    if analysis.exchange.samples and "samples" not in compared:
        message = (
            "The reply was not compared with the samples; that takes the "
            f'"{comparing("samples")}" signal, samples with words in them, and no sources.'
        )
        yield Notice(code="samples_not_compared", message=message)


def not_read(unread: UnreadPlace) -> Notice:
    """The warning for a part of a message that has no text for us."""
    place = unread.origin if unread.origin == "prompt" else f"{unread.origin}[{unread.index}]"
    message = (
        f'"{place}" holds {unread.what}, which was not read. It may back the reply, so a claim '
        'that nothing else backs is unverified, not flagged. Pass its text in "sources" instead.'
    )
    return Notice(code="evidence_not_read", message=message)


def _earlier(evidence: EvidenceList) -> list[Turn]:
    """The turns other than the question, which is no history wherever it was given."""
    question = evidence.question
    return [turn for turn in evidence.turns if turn.role != "user" or turn.text != question]
