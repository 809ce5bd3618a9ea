"""When further samples of the LLM are worth their cost, and which of them say anything."""

from collections.abc import Sequence

from halu_guard.exchange import Exchange
from halu_guard.report import Notice, Report

# Ordinary true replies score below about half the threshold.
_DOUBT = 0.5
# A short answer can come out the same every time. A longer one does only without randomness.
_LONG_WORDS = 20

IDENTICAL = Notice(
    code="samples_identical",
    message="The samples repeat the reply word for word, so they prove nothing and were not "
    "compared. Give the LLM a temperature above 0, and no fixed seed.",
)


def is_in_doubt(exchange: Exchange, report: Report) -> bool:
    """Nothing backs or refutes the reply, and its score is at least half the threshold."""
    has_sources = exchange.has_sources or "sources" in report.basis
    if has_sources or report.score is None or report.kind not in (None, "non_factual"):
        return False
    is_unverified = not all(sentence.supported for sentence in report.sentences)
    return is_unverified and report.score >= _DOUBT * report.threshold


def are_copies(samples: Sequence[str], reply: str) -> bool:
    """Whether the LLM, or a cache before it, only ever gives this reply."""
    words = reply.split()
    return len(words) > _LONG_WORDS and {*map(str.strip, samples)} == {reply.strip()}
