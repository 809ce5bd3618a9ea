"""Does a claim join values that belong to different records of a table?"""

from collections.abc import Sequence

from halu_guard.evidence.comparison import Comparison
from halu_guard.evidence.items import Turn
from halu_guard.text.tables import Mention, Table, strays

_RECENT_TURNS = 4


def topic(turns: Sequence[Turn], table: Table) -> list[Mention]:
    """What the last turns named. Of each column, only the newest turn's values count."""
    named: list[Mention] = []
    for turn in reversed(turns[-_RECENT_TURNS:]):
        if turn.role in ("user", "assistant"):
            taken = {column for mention in named for column in mention.columns}
            named += [m for m in table.mentions(turn.text) if not m.columns & taken]
    return named


def compare_rows(text: str, table: Table, context: list[Mention]) -> Comparison:
    """`text` is the claim as it was written, and `context` the conversation's topic."""
    said = table.mentions(text)
    own = {column for mention in said for column in mention.columns}
    mixed = strays(said)
    # "It is 5 miles away" names no row, so it is about the one that was spoken of.
    misplaced = strays(said, [mention for mention in context if not mention.columns & own])
    features: dict[str, float] = {
        "cells": len(said),
        "mixed_cells": len(mixed),
        "misplaced_cells": len(misplaced),
        "one_row": len(said) > 1 and not mixed,
        "fitting_row": bool(said) and not misplaced,
    }
    return Comparison(features, clashing=[(mention.start, mention.end) for mention in mixed])
