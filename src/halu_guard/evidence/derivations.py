"""Work out a claim's total, difference, count, share or duration from the values near it.

Enough sums reach any number. So the search widens step by step, counts the other results that it
passes on the way, and gives up once a match would mean little.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import combinations, islice, permutations
from typing import Literal

from halu_guard.evidence.passages import Passage
from halu_guard.text.quantities import Quantity
from halu_guard.text.values import Value, parts_of

# The expected number of matches for a wrong value, below which a match is trusted, or kept at all.
_SURE = 0.15
_WORTHLESS = 1.0
# A result within this factor of the value counts as passed.
_NEAR = 1.5
# One of so few results, in the first steps, is likely to be the one that was meant.
_FEW = 3
_OBVIOUS_STEPS = 3
# Beyond the claim's own passages there is much to choose from, so a match must be this unlikely.
_SURE_FROM_AFAR = 0.1
_MOST_EARLIER = 10
_MOST_FROM_AFAR = 150
_LONGEST_AMOUNT = 1e9
_MOST_OPERANDS = 24
_MOST_FOR_THREE = 12
_LONGEST_RUN = 6
_LARGEST_COUNT = 400
_SMALL_COUNT = 12
_DAY = 86_400
_MOST_GROUPS = 40
_OUTCOMES = ("sure", "perhaps", "other")

_Result = tuple[float, str]


@dataclass(frozen=True)
class Derivation:
    """`sum` is like "labour 45 + parts 18.99".

    An `outcome` of "perhaps" may be a coincidence. With "other" no sum gives the value, and this
    is the obvious one, with its own result. The value `is_small_count` if it is a bare whole
    number up to twelve, which nearly any record gives in some way.
    """

    sum: str
    outcome: Literal["sure", "perhaps", "other"] = "sure"
    is_small_count: bool = False


@dataclass(frozen=True)
class _Operand:
    """`value` is in the unit of the wanted result, if it is an `amount` of that kind."""

    value: float
    label: str
    place: int
    is_amount: bool
    is_count: bool
    is_percent: bool
    # It is written with the wanted result's unit.
    is_exact_kind: bool = False

    def __str__(self) -> str:
        return f"{self.label} {self.value:.10g}{'%' * self.is_percent}".strip()


_SELDOM_MEANT = re.compile(r"^mean | ÷ ")
# Factors that a text gives as a word.
_FACTORS = {2: re.compile(r"\b(?:half|halve|twice|double|both|pair)", re.I)}
_FACTORS[12] = re.compile(r"(?:\b(?:a|per|each) |/)mo(?:nth)?\b|\bmonthly", re.I)


@dataclass(frozen=True)
class Surroundings:
    """Where a claim's operands may come from.

    Attributes:
        own: The claim's other values that hold.
        near: The passages that it is about, and `tables` the lists that those are rows of.
        earlier: The values of the reply's earlier claims that hold, as a total follows its items.
        far: All passages that can back a claim, the newest first.
    """

    own: Sequence[Value]
    near: Sequence[Passage]
    tables: Sequence[Sequence[Passage]]
    earlier: Sequence[Value]
    far: Sequence[Passage]
    today: date | None


def derive(said: Value, around: Surroundings) -> Derivation | None:
    """None where no sum gives the value, and none is obvious."""
    placed = [(-1, value) for value in around.own]
    placed += [(place, v) for place, one in enumerate(around.near) for v in _amounts_of(one)]
    if said.parts:
        return _date(said, [value for _, value in placed], around.today)
    if said.readings[0].dimension == "clock":
        return _time(said, [value for _, value in placed])
    if said.is_ordinal:
        return None
    found = _surest(_amount(wanted, placed, around) for wanted in said.readings)
    is_small = all(
        one.dimension == "number" and one.value in range(_SMALL_COUNT + 1) for one in said.readings
    )
    return found and replace(found, is_small_count=is_small)


def _surest(found: Iterable[Derivation | None]) -> Derivation | None:
    return min(filter(None, found), key=lambda one: _OUTCOMES.index(one.outcome), default=None)


def _amount(
    wanted: Quantity, placed: Sequence[tuple[int, Value]], around: Surroundings
) -> Derivation | None:
    operands = list(dict.fromkeys(_operands(wanted, placed)))[:_MOST_OPERANDS]
    spans = list(_spans(wanted, placed, around.today))
    factors = [n for n, word in _FACTORS.items() if any(word.search(p.text) for p in around.near)]
    worded = [_Operand(number, "", -3, False, True, False) for number in factors]
    mine = [one for one in operands if one.place < 0]
    pairs = list(combinations([*operands, *spans], 2))
    steps: list[Iterable[_Result]] = [
        (result for pair in combinations(mine, 2) for result in _of_two(wanted, *pair)),
        ((one.value, one.label) for one in spans if one.is_amount),
        (result for table in around.tables for result in _of_table(wanted, table)),
        (result for table in around.tables for result in _of_groups(wanted, table)),
        (result for a, b in pairs if _belong(a, b) for result in _of_two(wanted, a, b)),
        _of_runs(wanted, operands),
        (result for a in operands for b in worded for result in _of_two(wanted, a, b)),
        (result for a, b in pairs if not _belong(a, b) for result in _of_two(wanted, a, b)),
        _of_three(wanted, [*operands[:_MOST_FOR_THREE], *spans[:2]]),
    ]
    found = _search(wanted, steps, _WORTHLESS)
    if found and found.outcome == "sure":
        return found
    wider = _search(wanted, _from_afar(wanted, operands, around), _SURE_FROM_AFAR)
    return _surest([found, wider])


def _from_afar(
    wanted: Quantity, operands: Sequence[_Operand], around: Surroundings
) -> Iterator[Iterable[_Result]]:
    """Sums with what the reply has said so far, and then with any amount of the evidence."""
    mine = [one for one in operands if one.place < 0]
    said = list(_operands(wanted, [(-1, value) for value in around.earlier]))
    listed = [one for one in said if one.is_exact_kind][-_MOST_EARLIER:]
    runs = [
        (math.fsum(one.value for one in run), " + ".join(map(str, run)))
        for first, last in combinations(range(len(listed) + 1), 2)
        if 1 < len(run := listed[first:last]) <= _LONGEST_RUN
    ]
    yield runs
    said = list(dict.fromkeys([*mine, *reversed(said)]))[:_MOST_EARLIER]
    yield (result for pair in combinations(said, 2) for result in _of_two(wanted, *pair))
    yield (one for a in said for b in operands if b.place >= 0 for one in _of_two(wanted, a, b))
    counts = [one for one in said if one.is_count]
    yield ((total * one.value, f"({how}) × {one}") for total, how in runs for one in counts)
    if wanted.dimension.startswith("money") or wanted.written % 1:
        values = ((0, value) for one in around.far for value in _amounts_of(one))
        amounts = (one for one in _operands(wanted, values) if one.is_amount)
        far = list(dict.fromkeys(islice(amounts, _MOST_FROM_AFAR)))
        yield (result for a in mine if a.is_amount for b in far for result in _gap(a, b))
        alike = (pair for pair in combinations(far, 2) if pair[0].label == pair[1].label)
        yield (result for pair in alike for result in _gap(*pair))


def _gap(a: _Operand, b: _Operand) -> Iterator[_Result]:
    a, b = (a, b) if a.value >= b.value else (b, a)
    yield a.value + b.value, f"{a} + {b}"
    yield a.value - b.value, f"{a} − {b}"


def _search(wanted: Quantity, steps: Iterable[Iterable[_Result]], most: float) -> Derivation | None:
    """It gives up where a wrong value would be matched more than `most` times."""
    target, obvious = abs(wanted.written), None
    passed: set[float] = set()
    for place, step in enumerate(steps):
        results = [(abs(v), how) for v, how in step if target / _NEAR <= abs(v) <= target * _NEAR]
        passed |= {round(value, 2) for value, _ in results}
        reach = max(target * (_NEAR - 1 / _NEAR), 1e-9)
        chance = max(len(passed) - 1, 0.5) * _grain(wanted) / reach
        is_first = place < _OBVIOUS_STEPS if most == _WORTHLESS else place == 0
        is_only = is_first and len(passed) <= 1
        if chance > most and not is_only:
            break
        for value, how in results:
            if _rounds_to(wanted, value):
                return Derivation(how, "sure" if chance < _SURE or is_only else "perhaps")
        results = [(value, how) for value, how in results if not _SELDOM_MEANT.search(how)]
        if results and obvious is None and is_first and len(passed) <= _FEW:
            value, how = min(results, key=lambda result: abs(result[0] - target))
            obvious = Derivation(f"{how} = {round(value, 2):.10g}", "other")
    return obvious


def _amounts_of(passage: Passage) -> list[Value]:
    names = {cell.key for cell in passage.cells if cell.is_name}
    return [value for value in passage.values if value.label not in names]


def _size(quantity: Quantity) -> float:
    return quantity.value / quantity.written if quantity.written else 1


def _grain(wanted: Quantity) -> float:
    """Round numbers are hit more often than their share."""
    step = wanted.step / _size(wanted) or 1
    roundness = next((size for size in (100, 10, 5) if wanted.written % size == 0), 0)
    return max(step, roundness / 2, 0.1 * abs(wanted.written) * bool(wanted.hedge))


def _rounds_to(wanted: Quantity, value: float) -> bool:
    positive = replace(wanted, value=abs(wanted.value), written=abs(wanted.written))
    return positive.follows_from(replace(positive, value=value * _size(wanted), written=value))


def _operands(wanted: Quantity, placed: Iterable[tuple[int, Value]]) -> Iterator[_Operand]:
    is_open = wanted.dimension in ("number", "percent")
    for place, value in placed:
        if not value.readings or value.readings[0].dimension == "clock":
            continue
        alike = next((q for q in value.readings if q.dimension == wanted.dimension), None)
        known = alike or value.readings[-1]
        is_percent = known.dimension == "percent"
        number = known.value / _size(wanted) if alike and not is_open else known.written
        number = known.value if is_percent else number
        is_amount = bool(alike) or (not is_percent and (is_open or known.dimension == "number"))
        is_count = not is_percent and not known.dimension.startswith("money")
        is_count = is_count and 1 < number <= _LARGEST_COUNT
        if number and (abs(number) < _LONGEST_AMOUNT or known.dimension != "number"):
            kinds = (is_amount, is_count, is_percent, bool(alike))
            yield _Operand(abs(number), value.label, place, *kinds)


def _spans(
    wanted: Quantity, placed: Sequence[tuple[int, Value]], today: date | None
) -> Iterator[_Operand]:
    """The time between two dates or two times, as an amount or as a number of days or hours."""
    is_time = wanted.dimension in ("duration", "number")

    def span(seconds: float, unit: float, label: str) -> _Operand:
        unit = _size(wanted) if wanted.dimension == "duration" else unit
        return _Operand(abs(seconds) / unit, label, -2, is_time, True, False)

    values = [value for _, value in placed]
    for first, last in combinations(sorted(set(_days(values, today))), 2):
        yield span((last - first).days * _DAY, _DAY, f"time from {first} to {last}")
    if is_time:
        years = sorted({dict(v.parts).get("year", 0) for v in values} - {0})[-4:]
        for early, late in combinations(years, 2):
            yield span((late - early) * 365.25 * _DAY, 365.25 * _DAY, f"years {early} to {late}")
    for start, end in combinations(_clocks(values), 2):
        label = f"time from {_hhmm(start)} to {_hhmm(end)}"
        yield span(min((end - start) % 1440, (start - end) % 1440) * 60, 3600, label)


def _days(values: Sequence[Value], today: date | None) -> list[date]:
    years = [year for value in values if (year := dict(value.parts).get("year"))]
    year = max(years, default=None)
    named = (value.day_near(today) if today else value.day(year) for value in values)
    days = list(filter(None, [today, *named]))
    return list(dict.fromkeys(days))[:5]


def _clocks(values: Sequence[Value]) -> list[float]:
    firsts = (value.readings[0] for value in values if value.readings)
    return list(dict.fromkeys(one.value for one in firsts if one.dimension == "clock"))[:4]


def _hhmm(minutes: float) -> str:
    return f"{int(minutes) // 60}:{int(minutes) % 60:02}"


def _belong(a: _Operand, b: _Operand) -> bool:
    """They are in one record or one column, or the claim itself names one of them."""
    return a.place == b.place or -1 in (a.place, b.place) or bool(a.label and a.label == b.label)


def _of_two(wanted: Quantity, a: _Operand, b: _Operand) -> Iterator[_Result]:
    a, b = (a, b) if a.value >= b.value else (b, a)
    if not b.value:
        return
    is_alike = a.is_amount and b.is_amount and a.is_percent == b.is_percent
    if wanted.dimension == "percent" and is_alike and not a.is_percent:
        yield 100 * b.value / a.value, f"{b} ÷ {a}"
        yield 100 * (a.value / b.value - 1), f"rise from {b} to {a}"
        yield 100 * (1 - b.value / a.value), f"fall from {a} to {b}"
    elif is_alike or (wanted.dimension == "number" and a.is_percent and b.is_percent):
        yield from _gap(a, b)
    for amount, other in ((a, b), (b, a)) if wanted.dimension != "percent" else ():
        if amount.is_amount and other.is_percent:
            share = amount.value * other.value / 100
            yield share, f"{other} of {amount}"
            yield amount.value - share, f"{amount} less {other}"
            yield amount.value + share, f"{amount} plus {other}"
        elif amount.is_amount and other.is_count:
            yield amount.value * other.value, f"{amount} × {other}"
            yield amount.value / other.value, f"{amount} ÷ {other}"


def _of_runs(wanted: Quantity, operands: Sequence[_Operand]) -> Iterator[_Result]:
    """Amounts that a passage lists one after the other."""
    amounts = [
        one
        for one in operands
        if one.is_amount and one.is_percent == (wanted.dimension == "percent")
    ]
    for first, last in combinations(range(len(amounts) + 1), 2):
        run = amounts[first:last]
        if 2 < len(run) <= _LONGEST_RUN and run[0].place == run[-1].place:
            yield math.fsum(one.value for one in run), " + ".join(map(str, run))


def _of_three(wanted: Quantity, operands: Sequence[_Operand]) -> Iterator[_Result]:
    if wanted.dimension == "percent":
        return
    for a, b, c in permutations(operands, 3):
        if a.is_amount and c.is_amount and b.is_amount and a.value >= b.value:
            yield a.value + b.value + c.value, f"{a} + {b} + {c}"
            yield a.value + b.value - c.value, f"{a} + {b} − {c}"
        if a.is_amount and c.is_amount and b.is_count:
            yield a.value * b.value + c.value, f"{a} × {b} + {c}"
            yield a.value * b.value - c.value, f"{a} × {b} − {c}"
            yield (a.value + c.value) * b.value, f"({a} + {c}) × {b}"
            yield (a.value - c.value) * b.value, f"({a} − {c}) × {b}"
        if a.is_amount and c.is_amount and b.is_percent:
            yield (a.value + c.value) * b.value / 100, f"{b} of ({a} + {c})"
            yield (a.value - c.value) * b.value / 100, f"{b} of ({a} − {c})"
            yield a.value * (1 - b.value / 100) + c.value, f"{a} less {b}, + {c}"


def _columns(wanted: Quantity, rows: Sequence[Passage]) -> dict[str, dict[int, _Operand]]:
    """The numbers under each key, by their rows."""
    columns: dict[str, dict[int, _Operand]] = defaultdict(dict)
    for place, row in enumerate(rows):
        for one in _operands(wanted, [(place, v) for v in _amounts_of(row) if v.label]):
            columns[one.label][place] = one
    return {key: column for key, column in columns.items() if len(column) > 1}


def _of_table(wanted: Quantity, rows: Sequence[Passage]) -> Iterator[_Result]:
    columns = {} if wanted.dimension == "percent" else _columns(wanted, rows)
    full = {key: column for key, column in columns.items() if len(column) == len(rows)}
    counts = {k: c for k, c in full.items() if all(one.value % 1 == 0 for one in c.values())}
    for key, column in columns.items():
        if not all(one.is_amount for one in column.values()):
            continue
        total = math.fsum(one.value for one in column.values())
        yield total, f"sum of {key}"
        # A zero is no operand, but its row counts.
        yield total / sum(any(c.key == key for c in row.cells) for row in rows), f"mean of {key}"
        for other in sorted(counts.keys() - {key}) if key in full else ():
            total = math.fsum(one.value * counts[other][one.place].value for one in column.values())
            yield total, f"sum of {key} × {other}"


def _of_groups(wanted: Quantity, rows: Sequence[Passage]) -> Iterator[_Result]:
    """The rows that have one value in common. A key with very many values makes no groups."""
    alike: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, row in enumerate(rows):
        for cell in row.cells:
            alike[cell.key][cell.value[:40]].append(place)
    columns = {} if wanted.dimension == "percent" else _columns(wanted, rows)
    for shared, groups in alike.items():
        for value, places in groups.items() if len(groups) <= _MOST_GROUPS else ():
            if len(places) == 1:
                continue
            name = f"{shared} {value}"
            if wanted.dimension == "number":
                yield len(places), f"rows with {name}"
            if wanted.dimension == "percent":
                yield 100 * len(places) / len(rows), f"share of rows with {name}"
            for key, column in columns.items() if len(places) < len(rows) else ():
                some = [column[place] for place in places if place in column]
                if key != shared and some and some[0].is_amount:
                    yield math.fsum(one.value for one in some), f"sum of {key} with {name}"


def _lengths(values: Sequence[Value]) -> list[Quantity]:
    found = (one for value in values for one in value.readings if one.dimension == "duration")
    return list(found)[:6]


def _date(said: Value, values: Sequence[Value], today: date | None) -> Derivation | None:
    if "day" not in dict(said.parts):
        return None
    knows_year = today or any("year" in dict(value.parts) for value in values)
    for day in _days(values, today):
        for length in (one for one in _lengths(values) if _DAY <= one.value < 3660 * _DAY):
            for sign, word in ((1, "after"), (-1, "before")):
                if (found := _moved(day, sign, length)) and said.follows_from(
                    Value(0, 0, parts=parts_of(found)[0 if knows_year else 1 :])
                ):
                    return Derivation(f"{length.value / _DAY:.0f} days {word} {day}")
    return None


def _moved(day: date, sign: int, length: Quantity) -> date | None:
    """Months and years keep the day of the month."""
    months = length.value / (365.25 * _DAY / 12)
    try:
        if not math.isclose(months, round(months)):
            return day + sign * timedelta(seconds=length.value)
        year, month = divmod(12 * day.year + day.month - 1 + sign * round(months), 12)
        return date(year, month + 1, day.day)
    except (ValueError, OverflowError):
        return None


def _time(said: Value, values: Sequence[Value]) -> Derivation | None:
    for clock in _clocks(values):
        for minutes in (one.value / 60 for one in _lengths(values) if one.value < _DAY):
            for sign, word in ((1, "after"), (-1, "before")):
                if any(one.value == (clock + sign * minutes) % 1440 for one in said.readings):
                    return Derivation(f"{minutes:g} minutes {word} {_hhmm(clock)}")
    return None
