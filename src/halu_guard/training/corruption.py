"""Training rows made by spoiling true sentences. Their labels follow from the edit that was made.

Real replies seldom hold a lone wrong number or name, so a head trained on them alone is too
lenient with one.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

from halu_guard.annotate.claims import find_claims
from halu_guard.schema.exchange import Source
from halu_guard.training import edits
from halu_guard.training.rows import LabelledSpan, Row

_TRUE = "true"
# Each edit with the kind of fault that it makes; None where that could be either.
_EDITS: list[tuple[edits.Edit, str | None]] = [
    (edits.change_number, "conflict"),
    (edits.negate, "conflict"),
    (edits.foreign_name, None),
    (edits.reword_number, _TRUE),
    (edits.opposite, "conflict"),
    (edits.swap_roles, "conflict"),
    (edits.change_unit, "conflict"),
    (edits.misplaced_name, None),
    (edits.change_number, "conflict"),
    (edits.negate, "conflict"),
    (edits.add_clause, "baseless"),
]
_OTHER_SOURCES_EVERY = 9
_STRAY_WORDS_EVERY = 23


def corruptions(rows: Sequence[Row], limit: int) -> list[Row]:
    """Up to `limit` edited one-sentence replies, each with its true twin, in the same groups."""
    chance = random.Random(0)
    clean = [
        (row, said)
        for row in rows
        if not row.label and row.exchange.sources and (said := _said(row))
    ]
    made: list[Row] = []
    groups = {row.group for row, _ in clean}
    for turn in range(3 * limit if len(groups) > 1 else 0):
        (row, said), (other, others) = chance.sample(clean, 2)
        if other.group != row.group and len(made) < 2 * limit:
            made += _twins(row, chance.sample(said, len(said)), other, others, turn, chance)
    # Rows of one source in a row, so that it is prepared once.
    return sorted(made, key=lambda row: row.group)


def _said(row: Row) -> list[str]:
    return [c.statement for c in find_claims(row.exchange.response) if c.statement.endswith(".")]


def _twins(
    row: Row, said: list[str], other: Row, others: list[str], turn: int, chance: random.Random
) -> list[Row]:
    if turn % _OTHER_SOURCES_EVERY == 0:
        # Retrieval that found nothing, or found something else.
        sources = () if turn % 3 == turn % 4 else other.exchange.sources
        return [_reply(row, said[0], _TRUE), _reply(row, said[0], "baseless", sources)]
    source = " ".join(one.text for one in row.exchange.sources or ())
    chosen = list(islice(cycle(_EDITS), turn % len(_EDITS), turn % len(_EDITS) + 2))
    if turn % _STRAY_WORDS_EVERY == 0:
        chosen = [(edits.stray_words, "baseless")]
    for edit, kind in chosen:
        for claim in said:
            if edited := edit(edits.Material(claim, source, chance.choice(others), chance)):
                return [_reply(row, claim, _TRUE), _reply(row, edited, kind)]
    return []


def _reply(row: Row, text: str, kind: str | None, sources: tuple[Source, ...] | None = None) -> Row:
    changes = {"response": text} | ({} if sources is None else {"sources": sources})
    spans = [] if kind == _TRUE else [LabelledSpan(start=0, end=len(text), kind=kind)]
    exchange = row.exchange.model_copy(update=changes)
    return replace(row, exchange=exchange, label=bool(spans), spans=spans, task="all", split=None)
