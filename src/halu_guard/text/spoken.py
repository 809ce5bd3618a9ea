"""Write machines' values as people say them, so that a model sees "2026-03-04" is "March 4"."""

import re
from datetime import UTC, date, datetime
from http import HTTPStatus

from halu_guard.schema.deadline import stop_if_late
from halu_guard.text.quantities import DAYS, MONTHS
from halu_guard.text.words import plain_signs, spaced

_ISO = re.compile(
    r"(?<![\w/=-])(\d{4}-\d\d-\d\d)"
    # Without seconds, "13:00-15:00" is a stretch of time and no time zone.
    r"(?:[T ](\d\d:\d\d)(?::\d\d(?:\.\d+)?(?:-\d\d:\d\d)?)?(?:Z|\+\d\d:\d\d)?)?(?![\w/])"
)
_PYTHON_DATE = re.compile(
    r"datetime\.date(?:time)?\((\d{4}), (\d\d?), (\d\d?)(?:, (\d\d?), (\d\d?)[^()]*)?\)"
)
_CLOCK = re.compile(r"(?<![\w:.+])([01]?\d|2[0-3]):([0-5]\d)(?::00)?(?![\w:]| ?[ap]\.?m\b)", re.I)
_SLOPPY_HOURS = re.compile(r"(\d\d?):(\d\d?) ?- ?(\d\d?):(\d\d?)")
_CONSTANT = re.compile(r"[A-Z]{2,}(?:_[A-Z]{2,})+|[A-Z]{7,}")
_INTEGER = re.compile(r"-?\d{1,15}")
_MINOR_UNIT = re.compile(r"\b(?:in )?(?:cents?|pence|minor(?: units?)?)\b")
_MOMENT_KEY = re.compile(r"\b(?:at|time|timestamp|ts|dt|date|created|updated|expires?|epoch)\b")
_STATUS_KEY = re.compile(r"\b(?:status|code|http)\b")
_STATUSES = {str(status.value): status.phrase.lower() for status in HTTPStatus}
_NEAR_DAYS = {0: "today", 1: "tomorrow", -1: "yesterday"}


def spoken_field(key: str, value: str | bool | None, today: date | None) -> tuple[str, str]:
    """A record's key, in words, and its value."""
    stop_if_late()
    if value is None or isinstance(value, bool) or value in ("", "True", "False"):
        states: dict[object, str] = {True: "yes", "True": "yes", False: "no", "False": "no"}
        return key, states.get(value, "unknown")
    if _INTEGER.fullmatch(value):
        if _MINOR_UNIT.search(key):
            return " ".join(_MINOR_UNIT.sub("", key).split()) or "amount", f"{int(value) / 100:.2f}"
        if _MOMENT_KEY.search(key) and len(value) in (10, 13) and value[0] == "1":
            value = f"{datetime.fromtimestamp(int(value[:10]), UTC):%Y-%m-%d %H:%M}"
        elif _STATUS_KEY.search(key) and value in _STATUSES:
            return key, f"{value} {_STATUSES[value]}"
    elif hours := _SLOPPY_HOURS.fullmatch(value):
        value = "{}:{:0>2} to {}:{:0>2}".format(*hours.groups())
    elif _CONSTANT.fullmatch(value):
        value = value.lower()
    return key, _CLOCK.sub(_clock, spoken(value, today))


def spoken(text: str, today: date | None = None, *, weekdays: bool = True) -> str:
    """Any text in one line, with its ISO dates in words."""

    def in_words(match: re.Match[str]) -> str:
        try:
            day = date.fromisoformat(match[1])
        except ValueError:
            return match[0]
        said = f"{MONTHS[day.month - 1]} {day.day}, {day.year}"
        said = f"{DAYS[day.weekday()]} {said}" if weekdays else said
        if today and (near := _NEAR_DAYS.get((day - today).days)):
            said += f" ({near})"
        return f"{said} at {match[2]}" if match[2] else said

    text = _PYTHON_DATE.sub(_as_iso, plain_signs(text))
    return " ".join(spaced(_ISO.sub(in_words, text)).split())


def _as_iso(match: re.Match[str]) -> str:
    form = "{}-{:0>2}-{:0>2} {:0>2}:{:0>2}" if match[4] else "{}-{:0>2}-{:0>2}"
    return form.format(*match.groups())


def _clock(match: re.Match[str]) -> str:
    hour, minute = int(match[1]), match[2]
    if 0 < hour < 13:
        return f"{hour}:{minute}"
    return f"{hour % 12 or 12}:{minute} {'pm' if hour else 'am'}"
