"""What a language calls months, weekdays and units, by Unicode's locale data."""

import re
from collections.abc import Iterable
from functools import cache

from babel.dates import get_day_names, get_month_names
from babel.numbers import format_compact_decimal
from babel.units import format_unit

from halu_guard.text.quantities import DAYS, MONTHS

_UNITS = {
    "duration": "second minute hour day week month year",
    "length": "millimeter centimeter meter kilometer",
    "mass": "milligram gram kilogram",
    "volume": "milliliter liter",
    "concentr": "percent",
}
_SCALES = {10**3: "thousand", 10**6: "million", 10**9: "billion"}
# Between them they take each of a language's plural forms.
_COUNTS = (1, 2, 5)


@cache
def months(locale: str) -> dict[str, str]:
    """The English name by the language's own, in lower case."""
    names = (get_month_names("wide", context, locale) for context in ("format", "stand-alone"))
    return {own[n].lower(): name for own in names for n, name in enumerate(MONTHS, 1)}


@cache
def weekdays(locale: str) -> dict[str, str]:
    """The English name by the language's own, in lower case."""
    return {name.lower(): DAYS[n] for n, name in get_day_names("wide", locale=locale).items()}


@cache
def units(locale: str) -> dict[str, str]:
    """The English name by each of the language's own, in lower case."""
    return {
        _without_number(format_unit(count, f"{kind}-{unit}", locale=locale)): unit
        for kind, names in _UNITS.items()
        for unit in names.split()
        for count in _COUNTS
    }


@cache
def scales(locale: str) -> dict[str, str]:
    """The same for "thousand", "million" and "billion"."""
    return {
        own: name
        for size, name in _SCALES.items()
        for count in _COUNTS
        if (
            own := _without_number(
                format_compact_decimal(count * size, format_type="long", locale=locale)
            )
        )
    }


def any_of(names: Iterable[str]) -> str:
    """A pattern that tries the longest first."""
    return "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True))) or "(?!)"


def _without_number(text: str) -> str:
    return " ".join(re.sub(r"[\d.,]", "", text).lower().split())
