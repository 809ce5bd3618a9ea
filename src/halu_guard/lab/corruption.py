"""Training rows made by spoiling true sentences. Their labels follow from the edit that was made.

Real replies seldom hold a lone wrong number or name, so a head trained on them alone is too
lenient with one.
"""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from halu_guard.exchange import Source
from halu_guard.lab.rows import LabelledSpan, Row
from halu_guard.text.claims import find_claims
from halu_guard.text.quantities import find_quantities

_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})+")
_AUXILIARY = re.compile(r"\b(is|are|was|were|can|will|should)( not)? (?=[a-z]+ )")
_UNIT_SWAPS = {"minutes": "hours", "hours": "days", "days": "weeks", "years": "months"}
_UNIT_SWAPS |= {"weeks": "months", "months": "years", "mg": "g", "inches": "feet", "cups": "liters"}

_Edit = Callable[[str, str, random.Random, str], str | None]


def corruptions(rows: Sequence[Row], limit: int) -> list[Row]:
    """Up to `limit` spoiled one-sentence replies, each with its true twin, in the same groups."""
    chance = random.Random(0)
    clean = [row for row in rows if not row.label and row.exchange.sources]
    chance.shuffle(clean)
    made: list[Row] = []
    for turn, row in enumerate(clean):
        if len(made) >= 2 * limit:
            break
        if others := [other for other in clean[turn : turn + 20] if other.group != row.group]:
            made += next(_twins(row, others[0], turn, chance), [])
    return made


def _twins(row: Row, other: Row, turn: int, chance: random.Random) -> Iterator[list[Row]]:
    def reply(text: str, kind: str | None, sources: tuple[Source, ...] | None = None) -> Row:
        changes = {"response": text} | ({} if sources is None else {"sources": sources})
        spans = [LabelledSpan(start=0, end=len(text), kind=kind)] if kind else []
        exchange = row.exchange.model_copy(update=changes)
        return replace(
            row, exchange=exchange, label=bool(kind), spans=spans, task="all", split=None
        )

    claims = [c.statement for c in find_claims(row.exchange.response) if c.statement.endswith(".")]
    chance.shuffle(claims)
    if turn % 6 == 0 and claims:
        # Retrieval that found nothing, or found something else.
        sources = () if turn % 18 == 0 else other.exchange.sources
        yield [reply(claims[0], None), reply(claims[0], "baseless", sources)]
    source = " ".join(one.text for one in row.exchange.sources or ())
    edits: list[_Edit] = [_change_unit, _change_number, _change_name, _negate]
    for edit in edits if turn % 3 else edits[::-1]:
        for claim in claims:
            if spoiled := edit(claim, source, chance, other.exchange.response):
                yield [reply(claim, None), reply(spoiled, "conflict")]


def _change_number(claim: str, source: str, chance: random.Random, _other: str) -> str | None:
    for quantity in find_quantities(claim):
        digits = re.search(r"\d+", claim[quantity.start : quantity.end])
        if digits and len(digits[0]) > 1 and digits[0] in source:
            place = quantity.start + (digits.end() - 1 if len(digits[0]) == 4 else digits.start())
            digit = chance.choice([d for d in "123456789" if d != claim[place]])
            return claim[:place] + digit + claim[place + 1 :]
    return None


def _change_unit(claim: str, source: str, _chance: random.Random, _other: str) -> str | None:
    for match in re.finditer(r"\d+ ([a-z]+)", claim):
        if match[1] in _UNIT_SWAPS and match[0] in source:
            return claim[: match.start(1)] + _UNIT_SWAPS[match[1]] + claim[match.end(1) :]
    return None


def _change_name(claim: str, source: str, _chance: random.Random, other: str) -> str | None:
    old = next((name for name in _NAME.findall(claim) if name in source), None)
    new = next((name for name in _NAME.findall(other) if name not in source), None)
    return claim.replace(old, new) if old and new else None


def _negate(claim: str, _source: str, _chance: random.Random, _other: str) -> str | None:
    match = _AUXILIARY.search(claim)
    if match is None or re.search(r"\b(?:if|whether|when|or|passages?)\b", claim, re.I):
        return None
    return f"{claim[: match.end(1)]}{'' if match[2] else ' not'} {claim[match.end() :]}"
