"""A text's values, each whole: a date with its parts, an amount with the ways to read it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

from babel import UnknownLocaleError
from babel.numbers import NumberFormatError, get_decimal_symbol, parse_decimal

from halu_guard.schema.deadline import stop_if_late
from halu_guard.text.exact import find_exact
from halu_guard.text.foreign.values import with_english_values
from halu_guard.text.quantities import CALENDAR, DAYS, Quantity, find_quantities, weekdays_spanned
from halu_guard.text.units import UNITS

_NUMBER = re.compile(r"(?<![\d.,])\d+(?:[.,]\d+)+")
_SCALED = re.compile(r"\D*(\d[\d,]*(?:\.\d+)?) ?(?:thousand|[mb]illion|(?<=\d)(?:k|bn|mn?))")
_SUFFIX_SIZES = {"k": 1000, "K": 1000, "p": 0.01, "¢": 0.01}
_SUFFIX = re.compile(r"(?:[kKp]\b|¢)")
_SWAPPED = str.maketrans(",.", ".,")
_REFERENCE = re.compile(r"(?:\b(?:passage|source|document|doc|step|option)s? #?|\[\^?)$", re.I)
_RELATIVE = re.compile(r"\b(?:today|tonight|tomorrow|yesterday)\b", re.I)
_OFFSETS = {"tomorrow": 1, "yesterday": -1}
_TODAY = re.compile(
    r"(?:\btoday(?:'s date)?|\bcurrent[ _](?:date|time)\w*|\bnow(?=\"?[:=])|^(?:date:|it is|it's))"
    rf"(?: is)?[\s\"':=,(]*(?:(?:{'|'.join(day[:3] for day in DAYS)})[a-z]*,? )?(?:the )?",
    re.I | re.M,
)
_DATE_PARTS = ("weekday", "month", "day", "year")
_JOINS_DATE = re.compile(r",? ?\(?(?:the )?")
_YEAR_KEY = re.compile(r"\b(?:year|fy|date|since|born|founded|built|season|released?)\b", re.I)
_LEAP_YEAR = 2000
_DAY_NUMBER = re.compile(r"(?:[12]\d|3[01]|0?[1-9])(st|nd|rd|th)?")
_JOINS_DAYS = re.compile(r" ?(?:-|–|to|through|until|and|or) ?(?:the )?")
_JOINS_DURATION = re.compile(r",? ?(?:and )?")


@dataclass(frozen=True, slots=True)
class Value:
    """An amount, a time or a date. A date has `parts`; anything else has `readings`, best first."""

    start: int
    end: int
    readings: tuple[Quantity, ...] = ()
    parts: tuple[tuple[str, int], ...] = ()
    label: str = ""
    # "The 4th" may be a day of any month.
    is_ordinal: bool = False
    # The weekday was not written, and rests on a guess at the year.
    guesses_weekday: bool = False

    def day(self, year: int | None = None) -> date | None:
        """The date that it names, in `year` if it gives none."""
        parts = dict(self.parts)
        with suppress(KeyError, ValueError):
            return date(parts.get("year", year or _LEAP_YEAR), parts["month"], parts["day"])
        return None

    def day_near(self, today: date | None) -> date | None:
        """The date that it names, in the year that puts it nearest to `today` if it gives none."""
        if today is None:
            return self.day()
        days = filter(None, (self.day(today.year + shift) for shift in (0, 1, -1)))
        return min(days, key=lambda day: abs(day - today), default=None)

    def follows_from(self, known: "Value") -> bool:
        """Whether someone who read `known` could fairly write this."""
        if self.parts and known.parts:
            own, other = dict(self.parts), dict(known.parts)
            if self.guesses_weekday or (known.guesses_weekday and "year" in own):
                own.pop("weekday", None)
            needed = own.keys() & {"month", "day"} or set(own)
            shared = own.keys() & other.keys()
            return needed <= shared and all(own[part] == other[part] for part in shared)
        if self.parts or known.parts:
            # "2024" and the "3" of "3 to 8 June" can be read either way.
            parts, (number, *_) = dict(self.parts or known.parts), self.readings or known.readings
            if self.parts or parts.keys() == {"year"}:
                return parts == {"year": number.written}
            part = "day" if self.is_ordinal else "year"
            return number.dimension == "number" and number.written == parts.get(part)
        return any(_follows(own, other) for own in self.readings for other in known.readings)


def find_values(
    text: str, label: str = "", today: date | None = None, locale: str | None = None
) -> list[Value]:
    """Each in order, but for the digits of ids and references. `label` may name their unit."""
    stop_if_late()
    letters = list(text)
    for one in find_exact(text):
        letters[one.start : one.end] = " " * (one.end - one.start)
    bare = "".join(letters)
    if english := with_english_values(bare, locale):
        found = find_values(english.text, label, today)
        places = [english.origin(value.start, value.end) for value in found]
        return [replace(v, start=a, end=b) for v, (a, b) in zip(found, places, strict=True)]
    quantities = find_quantities(bare)
    values: list[Value] = []
    for quantity in quantities:
        if label and quantity.dimension == "year" and _is_amount(text, label):
            quantity = replace(quantity, dimension="number", step=1)
        if quantity.dimension in _DATE_PARTS:
            values.append(_with_part(text, quantity, values))
        elif not _REFERENCE.search(text, max(quantity.start - 12, 0), quantity.start):
            readings = _readings(text, quantity, label)
            number = _DAY_NUMBER.fullmatch(text, quantity.start, quantity.end)
            is_ordinal = bool(number and number[1])
            values.append(Value(quantity.start, quantity.end, readings, is_ordinal=is_ordinal))
    for place in range(1, len(values)):
        values[place - 1 : place + 1] = _read_together(text, values[place - 1], values[place])
    for spanned in weekdays_spanned(bare, quantities):
        values.append(Value(spanned.start, spanned.end, parts=(("weekday", int(spanned.value)),)))
    for word in _RELATIVE.finditer(bare) if today else ():
        with suppress(OverflowError):
            day = (today or date.min) + timedelta(_OFFSETS.get(word[0].lower(), 0))
            values.append(Value(*word.span(), parts=parts_of(day)))
    return [replace(_with_weekday(value, today), label=label) for value in values]


def parts_of(day: date) -> tuple[tuple[str, int], ...]:
    """The parts of a whole date."""
    return tuple(zip(_DATE_PARTS, (day.weekday(), day.month, day.day, day.year), strict=True))


def find_today(text: str) -> date | None:
    """The date that a text gives as the present one."""
    for label in _TODAY.finditer(text):
        first = next(iter(find_values(text[label.end() : label.end() + 40])), None)
        if first and first.start == 0 and "year" in dict(first.parts) and first.day():
            return first.day()
    return None


def in_english_notation(text: str, locale: str | None) -> str:
    """Write "1.234,50" as "1,234.50" where that is a number in `locale`. No offset moves."""
    try:
        if locale is None or get_decimal_symbol(locale) != ",":
            return text
    except (UnknownLocaleError, ValueError):
        return text

    def converted(number: re.Match[str]) -> str:
        # Mexico and its neighbours group thousands as English does.
        if locale == "es" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", number[0]):
            return number[0]
        try:
            # Every locale with a decimal comma also knows the German grouping.
            parse_decimal(number[0], locale="de", strict=True)
        except NumberFormatError:
            return number[0]
        return number[0].translate(_SWAPPED)

    return _NUMBER.sub(converted, text)


def _is_amount(field: str, label: str) -> bool:
    """A field of four digits is a year only where its key says so."""
    return field.isdigit() and not _YEAR_KEY.search(label)


def _with_part(text: str, quantity: Quantity, earlier: list[Value]) -> Value:
    """A date's next part. It takes the place of the date that it continues."""
    part = (quantity.dimension, int(quantity.value))
    if earlier and (last := earlier[-1]).parts and part[0] not in dict(last.parts):
        is_same = last.end >= quantity.end
        if is_same or _JOINS_DATE.fullmatch(text, last.end, quantity.start):
            return Value(earlier.pop().start, quantity.end, parts=(*last.parts, part))
    return Value(quantity.start, quantity.end, parts=(part,))


def _read_together(text: str, a: Value, b: Value) -> tuple[Value, Value]:
    """The range "3 to 8 June" names its month once, and "2 hours 15 minutes" is also one length."""

    def in_month_of(number: Value, other: Value) -> Value:
        parts = dict(other.parts)
        is_day = number.readings and _DAY_NUMBER.fullmatch(text, number.start, number.end)
        if not is_day or not {"month", "day"} <= parts.keys():
            return number
        day = int(number.readings[0].written)
        is_in_order = day < parts["day"] if number is a else day > parts["day"]
        named = (("month", parts["month"]), ("day", day))
        return Value(number.start, number.end, parts=named) if is_in_order else number

    if _JOINS_DAYS.fullmatch(text, a.end, b.start) and (a.parts or b.parts):
        return in_month_of(a, b), in_month_of(b, a)
    if a.readings and b.readings and _JOINS_DURATION.fullmatch(text, a.end, b.start):
        large, small = a.readings[0], b.readings[0]
        is_time = large.dimension == small.dimension == "duration"
        if is_time and large.written and 0 < small.value < large.value / large.written:
            total = large.value + small.value
            whole = replace(small, value=total, written=total * small.written / small.value)
            return replace(a, readings=(large, whole)), replace(b, readings=(small, whole))
    return a, b


def _with_weekday(value: Value, today: date | None) -> Value:
    parts = dict(value.parts)
    day = value.day_near(today) if "year" in parts or (today and parts) else None
    if day is None or "weekday" in parts:
        return value
    whole = (*value.parts, ("weekday", day.weekday()))
    return replace(value, parts=whole, guesses_weekday="year" not in parts)


def _readings(text: str, quantity: Quantity, label: str) -> tuple[Quantity, ...]:
    def in_unit(dimension: str, size: float) -> Quantity:
        return replace(quantity, dimension=dimension, value=quantity.written * size)

    written = text[quantity.start : quantity.end].lower()
    if written.endswith(("pound", "pounds")):
        return quantity, replace(in_unit("money GBP", 1), step=1)
    if quantity.dimension == "clock" and not written.endswith("m") and quantity.value < 780:
        # A record's times, and those with a leading zero, are on the 24-hour clock.
        if label or written.startswith("0"):
            return (quantity,)
        return quantity, replace(quantity, value=(quantity.value + 720) % 1440)
    if quantity.dimension != "length" and (scaled := _SCALED.fullmatch(written)):
        # A table says once, in its heading, that its figures are in millions.
        number, size = float(scaled[1].replace(",", "")), abs(quantity.written) or 1
        step = quantity.step * number / size
        return quantity, replace(quantity, value=number, written=number, step=step)
    if quantity.dimension != "number":
        return (quantity,)
    if suffix := _SUFFIX.match(text, quantity.end):
        size = _SUFFIX_SIZES[suffix[0]]
        number, step = quantity.written * size, quantity.step * size
        return replace(quantity, value=number, written=number, step=step), quantity
    units = [UNITS[word] for word in label.split() if word in UNITS][-1:]
    if label and 0 < abs(quantity.value) < 1:
        units.append(("percent", 100))
    return quantity, *(in_unit(*unit) for unit in units)


def _follows(said: Quantity, known: Quantity) -> bool:
    if "clock" in (said.dimension, known.dimension):
        return said.follows_from(known)
    # A refund of 54 is stored as -54, and a fall of 3% as -3.
    if said.value > 0 > known.value and not said.dimension.startswith("temperature"):
        known = replace(known, value=-known.value, written=-known.written)
    if "number" in (said.dimension, known.dimension) and said.dimension not in CALENDAR:
        is_cents = said.dimension.startswith("money") and said.value != said.written
        if is_cents and said.value == known.value:
            return True
        size = said.value / said.written if said.written else 1
        known = replace(known, dimension=said.dimension, value=known.written * size)
    return said.follows_from(known)
