"""When further samples of the LLM are worth their cost, and which of them say anything."""

from collections.abc import Sequence

from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import Notice, Report
from halu_guard.text.words import find_words

# Ordinary true replies score below about half the threshold.
_DOUBT = 0.5
# Up to this many claims, a reply scores low whether it is true or not.
_FEW_CLAIMS = 3
# A short answer can come out the same every time. A longer one does only without randomness.
_LONG_WORDS = 20

IDENTICAL = Notice(
    code="samples_identical",
    message="The samples repeat the reply word for word, so they prove nothing and were not "
    "compared. Give the LLM a temperature above 0, and no fixed seed.",
)


def is_in_doubt(exchange: Exchange, report: Report) -> bool:
    """Nothing backs or refutes the reply, and it scores high, or is short and specific."""
    has_sources = exchange.sources is not None or exchange.tool_results or "sources" in report.basis
    if has_sources or report.score is None or report.kind not in (None, "non_factual"):
        return False
    unverified = [sentence.text for sentence in report.sentences if not sentence.supported]
    if not unverified:
        return False
    if report.score >= _DOUBT * report.threshold:
        return True
    return len(report.sentences) <= _FEW_CLAIMS and _adds_specifics(unverified, exchange)


def _adds_specifics(claims: Sequence[str], exchange: Exchange) -> bool:
    """Whether they bring a name or a number that the conversation lacks.

    A capital that opens a later claim is no sign of a name. In the first it may be the answer.
    """
    said = [*(message.content for message in exchange.history or ()), exchange.prompt or ""]
    known = {word.stem for text in said for word in find_words(text)}
    return any(
        claim[word.start].isdigit() or (word.content and claim[word.start].isupper())
        for place, claim in enumerate(claims)
        for order, word in enumerate(find_words(claim))
        if word.stem not in known and (order or not place or claim[word.start].isdigit())
    )


def are_copies(samples: Sequence[str], reply: str) -> bool:
    """Whether the LLM, or a cache before it, only ever gives this reply."""
    is_long = len(reply.split()) > _LONG_WORDS
    return is_long and {*map(str.strip, samples)} == {reply.strip()}
