"""Read numbers, units, clock times and dates, so that they are compared by value, not spelling."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from halu_guard.text.units import CURRENCY_SIGNS, UNITS

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen".split()
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_WORDS = {word: n for n, word in enumerate(_SMALL)} | {w: 20 + 10 * n for n, w in enumerate(_TENS)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_SCALES |= {"trillion": 1e12}
_MONEY_SCALES = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
_FRACTIONS = {"½": 0.5, "¼": 0.25, "¾": 0.75, "⅓": 1 / 3, "⅔": 2 / 3}
# Spelled out, since the calendar module's names follow the locale.
MONTHS = (
    "January February March April May June July August September October November December".split()
)
DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()

_MONTH = "|".join(MONTHS) + r"|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b\.?"
_SHORT_DAY = r"Mon|Tues?|Wed|Thu(?:rs?)?|Fri|Sat|(?<![Tt]he )Sun(?! [A-Z][a-z])|MON|TUE|WED|THU|FRI"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?\b"
_WORD = "|".join(sorted(_WORDS, key=len, reverse=True))
_SCALE = "|".join(_SCALES)
_UNIT = "|".join(re.escape(unit) for unit in sorted(UNITS, key=len, reverse=True))
_QUANTITY = re.compile(
    rf"(?<![A-Za-z\d])(?:"
    rf"(?P<iso>\d{{4}}-(?:0[1-9]|1[0-2])-[0-3]\d)(?!\d)"
    rf"|(?P<day_first>{_DAY}) (?:of )?(?P<month_last>{_MONTH})(?![a-z])"
    rf"|(?P<month_first>{_MONTH}) (?P<day_last>{_DAY})(?![,.:]\d)"
    rf"|(?P<month>(?-i:{_MONTH}))(?![a-z])"
    rf"|(?P<weekday>{'|'.join(DAYS)}|(?-i:{_SHORT_DAY}))s?\b"
    rf"|(?P<hour>1[0-2]|0?\d)(?:[:.](?P<minute>[0-5]\d))? ?(?P<half>[ap])\.?m\b"
    rf"|(?P<hour24>2[0-4]|[01]?\d):(?P<minute24>[0-5]\d)(?::[0-5]\d)?(?!\d)"
    rf"|(?P<named_time>noon|midnight)\b"
    rf"|(?P<minus>(?<![^\s(:])[-−])?(?:(?P<sign>[{''.join(CURRENCY_SIGNS)}]) ?)?(?:"
    rf"(?:(?P<whole>\d{{1,3}}) )?(?P<over>[1-9])/(?P<under>[2-8])(?![\d/])"
    rf"|(?P<before_glyph>\d{{0,3}}) ?(?P<glyph>[{''.join(_FRACTIONS)}])"
    rf"|(?P<digits>(?:\d{{1,3}}(?:,\d{{3}}){{1,9}}|\d{{1,30}})(?:\.\d{{1,30}})?|\.\d{{1,30}})"
    rf"(?:st|nd|rd|th)?"
    rf"|(?P<words>(?:{_WORD}|a(?= (?:{_SCALE})))\b"
    rf"(?:(?<=ty)[- ](?:{'|'.join(_SMALL[1:10])})\b"
    rf"| (?:{_SCALE})\b(?: (?:and )?(?:{_WORD})\b)?){{0,6}})"
    rf")(?:[- ](?P<scale>{_SCALE})\b|(?(sign) ?(?P<money_scale>k|mn?|bn?)\b|(?!)))?"
    rf"(?:[- ]?(?P<unit>{_UNIT})(?![A-Za-z]))?)",
    re.I,
)
_HEDGE = re.compile(
    r"(?:(?P<near>about|around|approximately|roughly|nearly|almost|some|close to|estimated|~)"
    r"|(?P<above>over|more than|at least|above)|(?P<below>under|less than|fewer than|up to)) ?$",
    re.I,
)
_RANGE_JOINT = re.compile(r" ?(?:-|–|to|and|or) ?", re.I)


@dataclass(frozen=True, slots=True)
class Quantity:
    """`value` is in the base unit of `dimension`, and `step` is the last place that was written.

    `written` is the number before conversion. `hedge` is "near", "above", "below" or empty.
    """

    start: int
    end: int
    dimension: str
    value: float
    written: float
    step: float = 0.0
    hedge: str = ""

    def follows_from(self, known: "Quantity") -> bool:
        """Whether someone who read `known` could fairly write this."""
        if self.dimension != known.dimension:
            return self._is_same_bare_number(known)
        if math.isclose(self.value, known.value, rel_tol=1e-6):
            return True
        if self.dimension in CALENDAR:
            return False
        gap = known.value - self.value
        converted = not math.isclose(self.value * known.written, known.value * self.written)
        slack = max(self.step / 2, 0.015 * abs(known.value) * converted)
        if self.hedge:
            slack = max(slack, (0.1 if self.hedge == "near" else 0.25) * abs(known.value))
        wrong_side = (self.hedge == "above" and gap < 0) or (self.hedge == "below" and gap > 0)
        return abs(gap) < slack and not wrong_side

    def _is_same_bare_number(self, known: "Quantity") -> bool:
        """One side often leaves the unit to its context, as a record's "amount": 42.5 does."""
        dimensions = {self.dimension, known.dimension}
        if dimensions == {"temperature C", "temperature F"}:
            celsius, fahrenheit = (self, known) if self.dimension[-1] == "C" else (known, self)
            return abs(celsius.value * 1.8 + 32 - fahrenheit.value) <= 6
        if dimensions & {"month", "weekday"}:
            return False
        return bool(dimensions & {"number", "degrees"}) and self.written == known.written


CALENDAR = frozenset({"year", "month", "day", "weekday", "clock"})


def find_quantities(text: str) -> list[Quantity]:
    """Every quantity in order. A date gives one for each of its parts."""
    found: list[Quantity] = []
    for match in _QUANTITY.finditer(text):
        for quantity in list(_calendar(match)) or _amount(match):
            if found and _RANGE_JOINT.fullmatch(text, found[-1].end, quantity.start):
                found[-1] = _with_unit_of(found[-1], quantity)
            found.append(quantity)
    return found


def weekdays_spanned(text: str, quantities: list[Quantity]) -> list[Quantity]:
    """The days that "Monday to Friday" covers without naming."""
    days = [quantity for quantity in quantities if quantity.dimension == "weekday"]
    return [
        Quantity(first.start, last.end, "weekday", day % 7, day % 7)
        for first, last in pairwise(days)
        if text[first.end : last.start].strip().lower() in ("to", "through", "until", "-", "–")
        for day in range(int(first.value) + 1, int(first.value + (last.value - first.value) % 7))
    ]


def _with_unit_of(first: Quantity, last: Quantity) -> Quantity:
    """In "5 to 10 minutes" the unit is written once."""
    if first.dimension != "number" or last.dimension in CALENDAR or not last.written:
        return first
    factor = last.value / last.written
    return replace(
        first, dimension=last.dimension, value=first.value * factor, step=first.step * factor
    )


def _calendar(match: re.Match[str]) -> Iterator[Quantity]:
    def part(dimension: str, value: int, written: int | None = None) -> Quantity:
        return Quantity(*match.span(), dimension, value, value if written is None else written)

    if match["iso"]:
        year, month, day = map(int, match["iso"].split("-"))
        yield from (part("year", year), part("month", month), part("day", day))
    elif name := match["month_last"] or match["month_first"] or match["month"]:
        if name == "May" and match["month"] and match.start() == 0:
            return  # The verb, opening a sentence.
        if name != "may":
            yield part("month", _place(name, MONTHS) + 1)
        if day_text := match["day_first"] or match["day_last"]:
            yield part("day" if name != "may" else "number", int(re.sub(r"\D", "", day_text)))
    elif match["weekday"]:
        yield part("weekday", _place(match["weekday"], DAYS))
    elif match["half"]:
        hour = int(match["hour"]) % 12 + 12 * (match["half"].lower() == "p")
        yield part("clock", 60 * hour + int(match["minute"] or 0), int(match["hour"]))
    elif match["hour24"]:
        hour = int(match["hour24"]) % 24
        yield part("clock", 60 * hour + int(match["minute24"]), hour)
    elif match["named_time"]:
        yield part("clock", 720 * (match["named_time"].lower() == "noon"), 12)


def _place(name: str, names: list[str]) -> int:
    return next((i for i, full in enumerate(names) if full[:3].lower() == name[:3].casefold()), 0)


def _amount(match: re.Match[str]) -> list[Quantity]:
    step = 0.0
    if digits := match["digits"]:
        number = float(digits.replace(",", ""))
        whole, _, decimals = digits.replace(",", "").partition(".")
        zeros = len(whole) - len(whole.rstrip("0"))
        # "48,000" reads as rounded, while "30" and "500" read as exact.
        step = 10.0 ** -len(decimals) if decimals else 10.0 ** min(zeros, max(len(whole) - 2, 0))
        step = step if decimals or len(whole) > 3 else 1.0
    elif match["over"]:
        number = int(match["whole"] or 0) + int(match["over"]) / int(match["under"])
    elif match["glyph"]:
        number = int(match["before_glyph"] or 0) + _FRACTIONS[match["glyph"]]
    elif match["words"] and (match["words"].lower() != "one" or match["unit"]):
        number = _spelled(match["words"])
    else:
        return []  # A lone "one" is mostly a pronoun.
    scale = _SCALES.get((match["scale"] or "").lower(), 1)
    scale *= _MONEY_SCALES.get((match["money_scale"] or "").lower(), 1)
    written = number * scale * (-1 if match["minus"] else 1)
    dimension, factor = UNITS.get((match["unit"] or "").lower(), ("number", 1.0))
    if match["sign"]:
        dimension, factor = CURRENCY_SIGNS[match["sign"]], 1.0
    if dimension == "number" and re.fullmatch(r"(?:1\d|20)\d\d", match[0]):
        return [Quantity(*match.span(), "year", written, written)]
    hedge = _HEDGE.search(match.string, max(0, match.start() - 16), match.start())
    hedged = (hedge.lastgroup or "") if hedge else ""
    value, step = written * factor, step * scale * factor
    return [Quantity(*match.span(), dimension, value, written, step, hedged)]


def _spelled(words: str) -> float:
    total = current = 0.0
    for word in re.split("[- ]", words.lower()):
        if word not in _SCALES:
            current += 1 if word == "a" else _WORDS.get(word, 0)
        elif _SCALES[word] < 1000:
            current *= _SCALES[word]
        else:
            total, current = total + current * _SCALES[word], 0
    return total + current
