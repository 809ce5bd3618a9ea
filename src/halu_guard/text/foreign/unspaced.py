"""Write in English the numbers, dates, times and units of Chinese and Japanese."""

import re
import unicodedata

from halu_guard.text.foreign import names
from halu_guard.text.foreign.rewriting import Rewritten
from halu_guard.text.quantities import DAYS, MONTHS

_NUMERALS = "〇零一二两三四五六七八九十百千万亿億"
# Common spellings that the locale data lacks. "¥" is the sign of the yuan too.
_UNITS = {
    **dict.fromkeys(("ヶ月", "カ月", "ヵ月", "ケ月", "箇月"), "month"),
    **{"日間": "day", "年間": "year", "分間": "minute", "个小时": "hour", "个星期": "week"},
    **{"公斤": "kilogram", "公里": "kilometer", "円": "yen", "元": "yen"},
}
# A numeral is a number only before a unit or one of these. Elsewhere it is a part of a word.
_COUNTERS = "个個次回人名位件张枚台本份只瓶箱间晚泊岁歳倍折层階楼号点時月日笔条项家门节"
# "One" is also the article, and "ten parts" means "very".
_NO_NUMBER = rf"一(?!月)[分度{_COUNTERS}](?![間钟月小])|十分(?![間钟])"
# The year before each Japanese era's first.
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925}
_AFTER_NOON = "下午|傍晚|晚上|今晚|明晚|午後|夜"
_DAY = r"([12]\d|3[01]|0?[1-9])"
_MONTH = r"(?<![\d./])(1[0-2]|0?[1-9])"
_WEEKDAY = re.compile(
    r"(?:星期|礼拜|周)([一二三四五六日天])(?!次)|([月火水木金土日])(?:曜日?|(?<=\(.)(?=\)))"
)


def rewrite(text: Rewritten, locale: str) -> None:
    """Each value gets spaces around it, as English has."""
    units = names.units(locale) | _UNITS
    unit = names.any_of(units)
    text.replace("[\uff01-\uff0b\uff0d-\uff5d]", lambda m: unicodedata.normalize("NFKC", m[0]))
    text.replace(_WEEKDAY, _weekday)
    text.replace(r"\( (\w+day) \)", r" \1 ")
    text.replace("百分之([\\d.〇零一二三四五六七八九十]+)", r"\1%")
    text.replace(r"(?<![\d,.])\d[\d,.]*+(?:[十百千万亿億]+[\d,.]*+)+", _in_digits)
    numerals = rf"(?<![第{_NUMERALS}])(?!{_NO_NUMBER})[{_NUMERALS}]++"
    text.replace(rf"{numerals}(?={unit}|[{_COUNTERS}割成])", _in_digits)
    text.replace(r"(?<![\d.])(\d)[割成]", r"\g<1>0%")
    text.replace(rf"({'|'.join(_ERAS)})(元|\d\d?)年", _era_year)
    text.replace(r"(?<!\d)((?:19|20)\d\d) ?年", r" \1 ")
    text.replace(rf"{_MONTH} ?月(?: ?{_DAY} ?[日号])?", _date)
    text.replace(rf"{_MONTH}/{_DAY}(?![\d/])", _date)
    text.replace(r"((?:19|20)\d\d) +([A-Z][a-z]+(?: \d\d?\b)?)", r"\2 \1")
    hour = "点" if locale == "zh" else "時(?!間)"
    text.replace(
        rf"({_AFTER_NOON})?(?<![\d.:])(2[0-4]|[01]?\d)(?::([0-5]\d)|{hour}(?:(半)|([0-5]?\d)分?)?)",
        _clock,
    )
    text.replace(rf"(?<![\d.]){_DAY}(?:号|日(?![間前後以分内目]))", r"\1th ")
    text.replace(rf"(?<=\d) ?({unit})", lambda m: f" {units[m[1]]} ")
    text.replace(r"(?<=[a-z\d]) *(?:[~～〜—至到]|から) *(?=[A-Z\d])", " to ")
    text.replace(r"[约約](?=\d)", " about ")
    text.replace(r"(?:零下|マイナス|氷点下)(?=\d)", " -")
    text.replace(r"(?<=[a-z\d])[^\W\x00-\x7f]", r" \g<0>")
    text.replace("  +", " ")


def _weekday(match: re.Match[str]) -> str:
    day = "一二三四五六日天".index(match[1]) if match[1] else "月火水木金土日".index(match[2])
    return f" {DAYS[min(day, 6)]} "


def _in_digits(match: re.Match[str]) -> str | None:
    """As in "三千五百", "2万5,280" and "1.5亿"."""
    total = group = number = 0.0
    for part in re.findall(r"\d[\d,]*(?:\.\d+)?|[^\d.,]", match[0]):
        value = float(part.replace(",", "")) if part[0].isdigit() else unicodedata.numeric(part, 2)
        if part[0].isdigit() or value < 10:
            number = 10 * number + value
        elif value < 10_000:
            group, number = group + (number or 1) * value, 0
        else:
            total, group, number = total + (group + number or 1) * value, 0, 0
    return f"{total + group + number:.15g}" if total + group + number < 1e15 else None


def _era_year(match: re.Match[str]) -> str:
    return f"{_ERAS[match[1]] + (1 if match[2] == '元' else int(match[2]))}年"


def _date(match: re.Match[str]) -> str:
    return f" {MONTHS[int(match[1]) - 1]} {match[2] or ';'} "


def _clock(match: re.Match[str]) -> str:
    hour = int(match[2]) % 12 + 12 if match[1] else int(match[2])
    return f" {hour}:{int(match[3] or match[5] or 30 * bool(match[4])):02} "
