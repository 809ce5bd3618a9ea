"""Look up a date or a time, however the user wrote it or pointed at it."""

import re
from calendar import monthrange
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache

from babel.dates import get_month_names

from halu_guard.calls.given import INVENTED, Finding, Given, fold
from halu_guard.text.quantities import DAYS, find_quantities

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ](\d\d?:\d\d)[:\d.]*+(.{0,40}))?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})(?: (\d\d?:\d\d)[:\d]*+(.{0,40}))?")
_LONGEST = 40
_NTH = "(?:st|nd|rd|th)"
_LANGUAGES = ("en", "es", "fr", "de", "pt", "it", "nl", "id", "tr", "pl", "ru")
_OFFSETS = {"today": 0, "tonight": 0, "tomorrow": 1, "yesterday": -1}
# The words of a date or a time that is reckoned from another, or is a stretch of time.
_RECKONED_DAY = re.compile(
    r"(?<![a-z])(?:(?:day|night|week|weekend|fortnight|month|quarter|year)s?|[qh][1-4]|ytd"
    r"|overnight|spring|summer|autumn|winter|christmas|easter|thanksgiving|halloween"
    r"|(?:this|next) (?:morning|afternoon|evening))\b"
)
# These point at a date too, unless the user has named one.
_VAGUE_DAY = re.compile(
    rf"\b(?:(?:next|last)(?! (?:name|{'|'.join(DAYS).lower()}))|ago|now|asap|eod|soon(?:est)?"
    r"|hours?|upcoming|recent(?:ly)?|(?:earli|lat)(?:er|est)|(?:dai|week|month|year)ly)\b"
)
_RECKONED_TIME = re.compile(
    r"(?<![a-z])(?:(?:hour|hr|minute|min|morning|afternoon|evening|night)s?|tonight|now|asap|eod"
    r"|breakfast|lunch|dinner|early|late|(?:earli|lat)(?:er|est)|half|quarter|before|after"
    r"|utc|gmt|[ecmp][sd]?t|ces?t|[bij]st|(?:eastern|pacific|central|my|local) time|time ?zone)\b"
)
_HOURS = "one two three four five six seven eight nine ten eleven twelve".split()
_DAY_ENDS = (0, 23 * 60 + 59)
_TWO_WEEKS, _YEAR = 14, 366


@dataclass(frozen=True)
class Moment:
    """`days` are the ways to read its date, as 03/04 has two. `minute` counts from midnight."""

    days: tuple[date, ...] = ()
    minute: int | None = None
    has_zone: bool = False


def moment_of(text: str) -> Moment | None:
    """The date or time that the whole text is."""
    if match := _YEAR_FIRST.fullmatch(text):
        orders = [(1, 2, 3)]
    elif match := _YEAR_LAST.fullmatch(text):
        orders = [(3, 1, 2), (3, 2, 1)]
    else:
        return _in_words(text) if len(text) <= _LONGEST else None
    days = []
    for order in orders:
        with suppress(ValueError):
            days.append(date(*(int(match[group]) for group in order)))
    clock = _in_words(match[4] + match[5]) or _in_words(match[4]) if match[4] else None
    has_zone = bool(match[5]) and not re.fullmatch(" ?[ap]m", match[5], re.I)
    return Moment(tuple(days), clock.minute if clock else None, has_zone) if days else None


def find_moment(
    moment: Moment, beside: Sequence[Moment], given: Given, *, is_exact: bool
) -> Finding:
    """`beside` are the call's other moments. What `is_exact`, as a birthday is, is not reckoned."""
    found = None
    if moment.days:
        found = _written_day(moment, given) or (None if is_exact else _reckoned_day(moment, given))
        if found is None:
            return INVENTED if is_exact else _beside_day(moment, beside, given)
    if moment.minute is None or (found and moment.minute in _DAY_ENDS):
        return found or INVENTED
    if timed := _time(moment.minute, given):
        return found or timed
    # An end follows from the start. And with a date, some time has to be written.
    is_beside = any(one.minute is not None and _time(one.minute, given) for one in beside)
    has_clock = any(one.dimension == "clock" for one in find_quantities(given.said))
    is_open = (
        is_beside or moment.has_zone or moment.minute in _DAY_ENDS or (found and not has_clock)
    )
    if is_open or _RECKONED_TIME.search(given.said) or not given.is_english:
        return Finding("open", "Its time may follow from what was given.")
    return INVENTED


def _in_words(text: str) -> Moment | None:
    quantities = find_quantities(text)
    parts = {one.dimension: int(one.value) for one in quantities}
    rest = "".join(
        c for at, c in enumerate(text) if not any(q.start <= at < q.end for q in quantities)
    )
    if re.search(r"\w", rest.replace("at", "")):
        return None
    if parts.keys() == {"clock"}:
        return Moment(minute=parts["clock"])
    with suppress(KeyError, ValueError):
        return Moment((date(parts["year"], parts["month"], parts["day"]),), parts.get("clock"))
    return None


def _written_day(moment: Moment, given: Given) -> Finding | None:
    for day in moment.days:
        # A year that nobody wrote is most often that of the model's training.
        is_far = given.today and abs(day - given.today).days > _YEAR
        pattern = _day_pattern(day, needs_year=bool(is_far and str(day.year) not in given.said))
        if found := given.find(pattern) or given.find(pattern, given.answered):
            return found
    return None


def _day_pattern(day: date, *, needs_year: bool) -> str:
    d, m, name = rf"0?{day.day}", rf"0?{day.month}", _month(day.month)
    nth, year = rf"{d}(?:st|nd|rd|th|er|o)?", rf"(?:{day.year}|'?{day.year % 100:02})"
    with_year = [
        rf"{day.year}(?:[-/. 年] ?{m}[-/. 月] ?{d}|{day:%m%d})",
        rf"(?:{m}[-/. ]{d}|{d}[-/. ]{m})[-/. ]{year}",
    ]
    named = rf"(?:{name},? ?(?:the )?{nth}|{nth}\.?[ -]?(?:of |de )?{name})"
    with_year.append(rf"{named}(?:,? ?| de | of |-){year}(?!:)")
    without = [
        rf"{named}(?!(?:,? | de )(?:19|20)\d\d)",
        rf"(?<!\d[/.])(?:{m}/{d}|{d}/{m}|{d}\.{m}\.)(?!/\d)",
        rf"(?<!年){m}月 ?{d}",
    ]
    return rf"(?<!\d)(?:{'|'.join(with_year + ([] if needs_year else without))})(?!\d)"


@cache
def _month(month: int) -> str:
    names = {fold(get_month_names("wide", locale=code)[month]) for code in _LANGUAGES}
    english = fold(get_month_names("wide", locale="en")[month])
    names |= {english[:3], english[:4]}
    return rf"(?<![a-z])(?:{'|'.join(sorted(names, key=len, reverse=True))})(?![a-z])\.?"


def _reckoned_day(moment: Moment, given: Given) -> Finding | None:
    """Without today's date, "tomorrow" may be any day."""
    today, said = given.today, given.said
    for day in moment.days:
        gap = (day - today).days if today else None
        if gap is not None and abs(gap) > _YEAR and not re.search(rf"{day.year}|year", said):
            continue
        weekday = DAYS[day.weekday()].lower()
        words = [word for word, offset in _OFFSETS.items() if gap in (offset, None)]
        words += (
            [f"{weekday}s?", f"{weekday[:3]}(?:s|r|rs)?"] if abs(gap or 0) <= _TWO_WEEKS else []
        )
        if words and (found := given.find(rf"\b(?:{'|'.join(words)})\b", given.users)):
            return found if today else Finding("open", "Nobody gave today's date to reckon from.")
        is_vague = _VAGUE_DAY.search(said) and not re.search(_any_day(), said)
        is_reckoned = is_vague or _RECKONED_DAY.search(said) or re.search(_part_of(day), said)
        is_counted = gap and re.search(rf"\b(?:in|net|within) {abs(gap)}\b", said)
        if is_reckoned or is_counted or not given.is_english:
            return Finding("open", "It may follow from what the user said.")
    return None


def _part_of(day: date) -> str:
    """Finds "the 24th", "August 15 to 18", "in July", and a month or a year that it bounds."""
    month, joint = _month(day.month), " ?(?:-|to|through|until|and|or) ?"
    forms = [
        rf"\b(?:the|on|to|and|or|until) {day.day}{_NTH}\b(?! (?:of )?{_any_month()})",
        rf"{month} ?\d\d?\w*{joint}{day.day}\b",
        rf"\b{day.day}\w*{joint}\d\d?\w* (?:of )?{month}",
        rf"(?<!\d{_NTH} )\b(?:in|for|of|during|since|until|from|to|and) {month}(?! ?\d\d?(?!\d))",
    ]
    is_bound = day.day in (1, monthrange(day.year, day.month)[1])
    return "|".join([*forms, month, rf"\b{day.year}\b"] if is_bound else forms)


def _any_month() -> str:
    return f"(?:{'|'.join(map(_month, range(1, 13)))})"


def _any_day() -> str:
    month = _any_month()
    return rf"{month} \d\d?(?!\d)|\d{_NTH}? (?:of )?{month}|\d{{4}}[-/.]\d\d?[-/.]\d"


def _beside_day(moment: Moment, beside: Sequence[Moment], given: Given) -> Finding:
    """A range often ends on the day after its last, and a time in UTC may fall on another day."""
    for day in moment.days:
        near = [day.toordinal() - 1, day.toordinal() + 1] if moment.has_zone else []
        near += [d.toordinal() for one in beside for d in one.days if (day - d).days == 1]
        days = (date.fromordinal(one) for one in near if 1 <= one <= date.max.toordinal())
        other = Moment(tuple(days))
        if _written_day(other, given) or _reckoned_day(other, given):
            return Finding("open", "It is a day from a date that was given.")
    return INVENTED


def _time(minute: int, given: Given) -> Finding | None:
    hour, minutes = divmod(minute, 60)
    short, other_half = hour % 12 or 12, "a" if hour >= 12 else "p"
    forms = [rf"(?:0?{hour}|0?{short})[:.h]?{minutes:02}(?!\d| ?{other_half}\.?m\b)"]
    if not minutes:
        forms += [rf"(?:{short} ?{'p' if hour >= 12 else 'a'}\.?m\b|{hour} ?(?:h\b|uhr|点))"]
        forms += {0: ["midnight"], 12: ["noon", "midday"]}.get(hour, [])
    pattern = rf"(?<![\d:])(?:{'|'.join(forms)})"
    if found := given.find(pattern) or given.find(pattern, given.answered):
        return found
    if minutes:
        return None
    bare = rf"\b(?:{short}|{hour}|{_HOURS[short - 1]})(?! ?{other_half}\.?m\b)(?![\w:])"
    lead = r"(?:\b(?:at|for|from|to|by|until|around|about|between|and) |-)"
    return given.find(rf"{lead}{bare}|{bare}(?= o.?clock| ?(?:-|to) ?\d| in the)", given.users)
