"""From the reports on a conversation's turns to the verdict on the whole."""

import math
from collections.abc import Iterable

from halu_guard.schema.report import ConversationReport, Report, gravest

# As with claims, a few turns decide, so that a conversation does not score high for its length.
WORST_TURNS = 3


def conversation_score(scores: Iterable[float]) -> float:
    """The probability that any of the worst turns is at fault, were they independent."""
    return 1 - math.prod(1 - score for score in sorted(scores)[-WORST_TURNS:])


def summarise(turns: list[Report]) -> ConversationReport:
    """A conversation is flagged exactly when one of its turns is."""
    scores = [turn.score for turn in turns if turn.score is not None]
    return ConversationReport(
        score=conversation_score(scores) if scores else None,
        flagged=any(turn.flagged for turn in turns),
        passed=all(turn.passed for turn in turns),
        kind=gravest(turn.kind for turn in turns),
        turns=turns,
    )
