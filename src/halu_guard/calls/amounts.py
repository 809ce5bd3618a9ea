"""Look up an amount by its value: as written, in another unit, in cents, or worked out."""

import math
import re
import threading
from collections.abc import Iterator, Sequence
from decimal import Decimal

from cachetools import LRUCache, cached

from halu_guard.calls.arguments import Leaf
from halu_guard.calls.given import INVENTED, Finding, Given, found_in, is_echo
from halu_guard.calls.totals import find_total
from halu_guard.evidence.items import Item
from halu_guard.evidence.matching import match_claim
from halu_guard.text.exact import find_exact
from halu_guard.text.quantities import Quantity
from halu_guard.text.trees import key_words
from halu_guard.text.units import UNITS
from halu_guard.text.values import Value, find_values

_AMOUNT = re.compile(
    r"[$€£¥]? ?(-?(?:\d{1,3}(?:,\d{3}){1,6}|\d{1,20})(?:\.\d{1,20})?) ?(?:%|[A-Z]{3})?"
)
_CENTS = 100
_MINOR_UNIT = re.compile(
    r"\b(?:cents?|centavos|pence|paise|minor|smallest|lowest denom\w+)\b", re.I
)
# A conversion is rounded, and a month has 30 days or 30.4.
_CONVERSION_ERROR = 0.02
# Every language has words for these.
_SMALL = 20
_LONGEST_ID = 80
_REMEMBERED_CHARACTERS = 3_000_000


def amount_of(value: object) -> float | None:
    """The number that an argument is, or that it writes as in "$1,200.50"."""
    if isinstance(value, str):
        match = _AMOUNT.fullmatch(value.strip())
        return float(match[1].replace(",", "")) if match else None
    return float(value) if isinstance(value, int | float) and abs(value) < 1e30 else None


def pattern_of(number: float) -> str:
    """Finds it in any locale's notation, but not as a part of a date, a time or an id."""
    whole, _, fraction = f"{Decimal(f'{abs(number):.12g}'):,f}".partition(".")
    decimals = f"[.,]{fraction}0*" if fraction else "(?:[.,]00?)?"
    body = whole.replace(",", "[,. ']?") + decimals
    return rf"(?<![a-z\d_#])(?<!\d[.,:/-]){body}(?![\d_]|[.,:/-]\d|st\b|nd\b|rd\b|th\b)"


def find_amount(number: float, leaf: Leaf, beside: Sequence[Leaf], given: Given) -> Finding:
    """`beside` are the values around it, which say what records it is about."""
    number = abs(number)
    pattern = pattern_of(number)
    for items in (given.users, given.items, given.answered):
        if found := given.find(pattern, items) or _by_value(number, items):
            return found
    if found := _derived(number, leaf, beside, given):
        return found
    says_cents = _MINOR_UNIT.search(f"{key_words(' '.join(leaf.keys))} {leaf.description}")
    if number % 1 == 0 and (says_cents or not leaf.description):
        whole = number / _CENTS
        found = _by_value(whole, given.users) or given.find(pattern_of(whole), given.answered)
        # Among a tool's many numbers, some count would be a hundredth of any round amount.
        if says_cents or whole % 1:
            found = found or given.find(pattern_of(whole)) or _derived(whole, leaf, beside, given)
        if found:
            return found if says_cents else Finding("open", "It may be an amount in cents.")
    if not given.is_english and _may_be_in_words(number, given):
        return Finding("open", "The user may have given it in words.")
    return INVENTED


def _derived(number: float, leaf: Leaf, beside: Sequence[Leaf], given: Given) -> Finding | None:
    if total := find_total(number, leaf, beside, given):
        return total
    others = [one for one in beside if one is not leaf]
    ids = (found.written for one in others for found in find_exact(one.text[:_LONGEST_ID]))
    statement = f"{key_words(leaf.keys[-1] if leaf.keys else '')} {number:,.12g}"
    context = " ".join(dict.fromkeys(ids))
    match = match_claim(given.index, "", statement, context, given.question)
    for worked in (one for one in match.sums if one.outcome != "other"):
        # An amount per day is seldom meant, and any two dates of a record would give one.
        if worked.outcome == "perhaps" or (" ÷ " in worked.sum and " time from " in worked.sum):
            return Finding("open", f"It may be worked out: {worked.sum}.")
        read = tuple(given.index.entries[place].evidence() for place in match.read[:2])
        return Finding("supported", f"It is worked out: {worked.sum}.", read)
    return None


def _by_value(number: float, items: Sequence[Item]) -> Finding | None:
    echo = re.compile(pattern_of(number))
    for item in (item for item in items if not is_echo(item, echo)):
        for value in _values(item.text)[1]:
            if any(_gives(reading, number, item) for reading in value.readings):
                return found_in(item, value.start, value.end)
            if dict(value.parts) == {"year": number}:
                return found_in(item, value.start, value.end)
    return None


def _gives(known: Quantity, number: float, item: Item) -> bool:
    if known.dimension == "clock":
        return False
    written = abs(known.written)
    # A record's cents may be meant as whole units, and a percentage as a share.
    is_hundredths = item.standing != "user" or known.dimension == "percent"
    sizes = [written, abs(known.value), *[written / _CENTS] * is_hundredths]
    if any(math.isclose(number, size) for size in sizes):
        return True
    return any(math.isclose(number, one, rel_tol=_CONVERSION_ERROR) for one in _converted(known))


def _converted(known: Quantity) -> Iterator[float]:
    if known.dimension == "temperature C":
        yield abs(known.value * 1.8 + 32)
    elif known.dimension == "temperature F":
        yield abs(known.value - 32) / 1.8
    elif not known.dimension.startswith("money"):
        sizes = {size for dimension, size in UNITS.values() if dimension == known.dimension}
        others = (abs(known.value) / size for size in sizes)
        yield from (one for one in others if not math.isclose(one, abs(known.written)))


def _may_be_in_words(number: float, given: Given) -> bool:
    """In "3万" and "5 mil", only the first digits are written as such."""
    written = {one.rstrip("0") for one in re.findall(r"\d+", re.sub(r"[.,]", "", given.said))}
    return number <= _SMALL or not written or f"{number:.0f}".rstrip("0") in written


@cached(LRUCache(_REMEMBERED_CHARACTERS, lambda one: one[0] + 100), lock=threading.Lock())
def _values(text: str) -> tuple[int, list[Value]]:
    return len(text), find_values(text)
