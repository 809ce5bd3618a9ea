"""Write in English the numbers, dates, times and units of a language that spaces its words."""

import re

from halu_guard.text.foreign import names
from halu_guard.text.foreign.numbers import number_of, number_words
from halu_guard.text.foreign.rewriting import Rewritten
from halu_guard.text.quantities import DAYS, MONTHS

_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
_HOUR = r"(?<![\d.,:])(2[0-4]|[01]?\d)"
_UNTIL = r"(?:-|–|bis(?: zum)?|a[lu]?|às?|até)"
_JOINT = rf"(?:{_UNTIL}|und|[ey]|et)"
_AFTER_NOON = r"(?:d[ea](?: la)? (?:tarde|noche|noite)|du soir|de l['’]après-midi)"
_ABOUT = (
    r"(?i)\b(?:ca\.|circa|etwa|rund|ungefähr|environ|près de|un[oa]s|cerca de|aprox\w*\.?) (?=\d)"
)
# Portuguese numbers its weekdays, so "segunda" also means "second".
_NO_ORDINAL = "(?! (?:via|vez|parcela|opção))"
_CENTS = ("céntimos", "cêntimos", "centavos", "centimes")
# Like "one", which is also the article, these count only before a unit.
_ALSO_WORDS = ("neuf", "cents", "cientos", "centos")
_GERMAN_DAYS = dict(zip("Mo Di Mi Do Fr Sa So".split(), DAYS, strict=True))
# Before this hour, "2 h" is more often a length of time than a time of day.
_MORNING = 6
_NEXT_WORD = re.compile(r" (\w+)")


def rewrite(text: Rewritten, locale: str) -> None:
    """Decimal commas that `in_english_notation` did not see, as in a record, are read too."""
    text.replace(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?!\d)", lambda m: m[0].replace(" ", ","))
    text.replace(r"(?<![\d.,])(\d+(?:,\d{3})*),(\d\d?)(?![\d,])", r"\1.\2")
    text.replace(r"(?<= )(?:pour cent|por ci?ento)\b", "percent")
    _number_words(text, locale)
    scales = names.scales(locale) | {"mio": "million", "mrd": "billion"}
    scale = rf"(?i)(?<=\d )({names.any_of(scales)})\b(?:\.(?= (?:€|Euro)))?"
    text.replace(scale, lambda m: scales.get(m[1].lower()))
    _dates(text, locale)
    _times(text)
    units = names.units(locale) | dict.fromkeys(_CENTS, "cent")
    unit = rf"(?i)(?<=\d)[ -]?({names.any_of(units)})n?\b"
    text.replace(unit, lambda m: f" {units.get(m[1].lower(), m[1])}")
    text.replace(rf"(?<=\d)\.? (?![-–]){_JOINT} (?=\d)", " to ")
    text.replace(_ABOUT, "about ")


def _number_words(text: Rewritten, locale: str) -> None:
    def in_digits(match: re.Match[str]) -> str | None:
        if (number := number_of(match[0], locale)) is None:
            return None
        following = _NEXT_WORD.match(match.string, match.end())
        # "Un segundo intento" has no second in it.
        unit = names.units(locale).get(following[1].lower() if following else "", "second")
        is_word = (number == 1 or match[0].lower() in _ALSO_WORDS) and unit == "second"
        is_scale = match.string[max(match.start() - 2, 0) : match.start()].rstrip().isdigit()
        return None if is_word or (is_scale and number == 1000) else str(number)

    text.replace(number_words(locale), in_digits)


def _dates(text: Rewritten, locale: str) -> None:
    def in_words(day: str, month: str, year: str | None) -> str:
        return f"{int(day)} {month} {year or ''}".strip()

    months, weekdays = names.months(locale), names.weekdays(locale)
    weekdays = weekdays | {name.removesuffix("-feira"): day for name, day in weekdays.items()}
    text.replace(
        rf"(?i)(?<![\d.,:])(?:({_DAY})(?:\.|º|°|er|o)? (?:de )?)?\b({names.any_of(months)})\b"
        r"(?:(?: del?)? ((?:19|20)\d\d)\b)?",
        lambda m: " ".join(filter(None, (m[1], months.get(m[2].lower()), m[3]))),
    )
    text.replace(
        rf"(?<![\d./])({_DAY})(?:/(?=\d\d|\d/)|\.(?=\d\d?\.(?:\d{{4}}|[ ,.)]|$)))(1[0-2]|0?[1-9])"
        r"(?:[./]((?:19|20)\d\d))?(?![\d/]|\.\d)",
        lambda m: in_words(m[1], MONTHS[int(m[2]) - 1], m[3]),
    )
    text.replace(
        rf"(?i)\b({names.any_of(weekdays)})s?\b{_NO_ORDINAL}(?:,? (?:de[mn]|dia)(?= \d))?",
        lambda m: weekdays.get(m[1].lower()),
    )
    short = "|".join(_GERMAN_DAYS)
    text.replace(
        rf"\b(?:{short})\b(?=\.?(?:[-–,]| \d))|(?<=[-–])(?:{short})\b", lambda m: _GERMAN_DAYS[m[0]]
    )
    text.replace(rf"(?<=day) {_UNTIL} (?=\w+day)", " to ")
    text.replace(rf"(?:(?<=day )|(?<=\bdia ))({_DAY})\b(?![:.,]\d| ?(?:h|Uhr|[A-Z–-]))", r"\1th")


def _times(text: Rewritten) -> None:
    def clock(match: re.Match[str]) -> str:
        return f"{int(match[1]):02}:{match[2] or '00'}"

    def after_noon(match: re.Match[str]) -> str:
        return f"{int(match[1]) % 12 + 12}:{match[2] or '00'}"

    minutes = r"(?:[.:]([0-5]\d))?"
    text.replace(rf"{_HOUR}{minutes}(?: h| heures| horas)? {_AFTER_NOON}", after_noon)
    text.replace(rf"{_HOUR}{minutes}(?= ?{_JOINT} ?\d\d?(?:[.:]\d\d)? Uhr)", clock)
    text.replace(rf"{_HOUR}{minutes} Uhr\b", clock)
    text.replace(
        rf"(?:(?<=\blas )|(?<=\bdas )|(?<=\bàs )){_HOUR}(?<!24){minutes} ?h(?:oras)?\b", clock
    )
    text.replace(
        rf"{_HOUR} ?h(?: ?([0-5]\d))?\b",
        lambda m: (
            clock(m) if _MORNING <= int(m[1]) < 24 else f"{m[1]} h {m[2]} min" if m[2] else None
        ),
    )
