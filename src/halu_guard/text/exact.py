"""Find what must stand in the evidence letter for letter: addresses, ids and names in code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

from halu_guard.text.words import plain_signs, without_unspaced

Form = Literal["link", "email", "phone", "id", "code"]

_EXACT = re.compile(
    r"(?P<email>(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)*\.[A-Za-z]{2,})"
    # The target of a Markdown link needs no scheme.
    r"|(?P<link>(?:\b(?:https?://|www\.)|(?:(?<=\]\()|(?<=\]\(/))(?=[\w.-]++/\w)\w)"
    r"(?:[^\s()<>\[\]`*\"|“”—\u3000-\u303f\uff00-\uffef]|\([^\s()]*+\))+(?<=[\w/=)])(?<!_))"
    r"|(?P<phone>(?<![\w.,$€£-])(?:\+\d(?:[ .()-]{0,2}\d){7,14}"
    r"|(?:1[.-])?(?:\(\d{1,4}\) ?|\d{2,5}[ .-]){1,4}\d{3,6})(?![\w-]|[.,]\d))"
    r"|(?P<id>(?<![\w-])[A-Za-z0-9]++(?:(?:_|-(?![a-z]{4,}+(?![\w-])))[A-Za-z0-9]++)*+)"
)
_INLINE_CODE = re.compile(r"(?<!`)`([^`\n]+)`")
# A plain word in backticks may be a command that everyone knows. These are somebody's own names.
_NAME_IN_CODE = re.compile(
    r"(?<![\w-])(?:--[a-z][\w-]+|[A-Za-z_]\w*(?:[./][A-Za-z_][\w-]*)+|\w+_\w+|[a-z]+[A-Z]\w+)"
)
_ID = re.compile(r"[A-Z]|[a-z]+(?:[_\d]|-\d{5})|\d+[A-Za-z]+\d|\d+-?[A-Z]{2}[A-Z\d]*\d")
_NO_ID = re.compile(
    r"(?:(?:[QH][1-4]|FY|CY|[A-Z][a-z]+)-?)+(?:19|20)\d\d(?:-\d\d|-\d{4}|-?Q[1-4])?s?"
    r"|(?:USD|EUR|GBP|JPY|CNY|RMB|INR|Rs|CHF|CAD|AUD|NZD|SGD|HKD|AED|SEK|NOK|DKK|PLN|BRL|MXN|ZAR)"
    r"\d+[kKmM]?(?:-\w+)?|(?:ISO|IEC|IEEE|RFC|ISBN)[-\d]+|\d+(?:[xX]\d+)+[a-z]*|\d+h\d+\w*"
)
# A writer of JSON makes up its keys, as in "within_200_cap". One that is an id ends in no word.
_WORDY_KEY = re.compile(r"""[a-z]+_\w*_[a-z]+["']:""")
_ID_DIGITS = 3
# Names of products and standards have up to four digits, as in "RTX4090".
_SURE_DIGITS = 5
_LONG_NUMBER = re.compile(r"(?!97[89])(?:\d{12,}|\d{3}-\d{6,}-\d{6,})(?<!000)")
_NUMBER = re.compile(r"\d{5,}(?<!000)")
_CALLED_ID = re.compile(
    r"\b(?:(?:order|ticket|invoice|booking|reservation|confirmation|tracking|reference|case|flight"
    r"|account|claim|policy|transaction)(?: (?:number|no\.|code))?|id|sku|ref)(?: is)?[ :#*`(]+$",
    re.I,
)
_PHONE = re.compile(
    r"\+.*|(?:1[.-])?(?:\(\d{3}\) ?\d{3}[ .-]|\d{3}([.-])\d{3}\1)\d{4}"
    r"|\(?0[1-9]\d{0,3}\)? \d{3,4} ?\d{3,4}"
)
_CALLED_PHONE = re.compile(r"\b(?:call|dial|(?:tele)?phone|tel|fax|hotline)\b[^\d\n]{0,20}$", re.I)
_NO_PHONE = re.compile(r"\d+-\d+0|\d{4}-\d{4}|\d+[ .]\d+|.*\b(?:19|20)\d\d")
_GROUPED = re.compile(r"\+?\d{1,3}(?:[ .]\d{3})+(?<=000)|\d{1,3}(?:[ .]\d{3})+|\+\d+\.\d{1,2}")
_PHONE_DIGITS = 7
_LOOK_BACK = 40
_SCHEME = re.compile(r"^(?:https?://)?(?:www\.)?", re.I)
_CALL = re.compile(r"\b(\w+)\(([^()]*)")
_KEYWORD = re.compile(r"\b(\w+) ?=(?!=)")
# What may not stand before and after it, since it would then be a part of another.
_EDGES: dict[Form, tuple[str, str]] = {
    "link": (r"(?:(?<=www\.)|(?<![^\W_][.-]))", r"(?![/._?&=%+~-]++(?!utm[_ ])[^\W_])"),
    "email": (r"(?<![^\W_][._+-])", r"(?![.-][^\W_])"),
    "id": ("", r"(?!(?:_|-(?![a-z]{4,}\b))[^\W_])"),
    "code": ("", r"(?!_[^\W_])"),
    "phone": ("", ""),
}


@dataclass(frozen=True)
class Exact:
    """It is `written` from `start` to `end`. Unless it `is_sure`, it may be a product's name."""

    start: int
    end: int
    form: Form
    written: str
    is_sure: bool = True

    @cached_property
    def part(self) -> re.Pattern[str]:
        """Finds it also as a part of a longer one."""
        bare = _SCHEME.sub("", self.written).rstrip("/")
        letters = [char for char in bare if char.isalnum()]
        if self.form == "phone":
            # The country's code and the trunk's zero come and go.
            return re.compile(r"\D{0,2}".join(letters[-9:]) + r"(?!\d)")
        if self.form in ("link", "email"):
            body = re.escape(bare).replace("_", "[_ ]")
        else:
            body = r"[\W_]{0,2}".join(letters)
        return re.compile(rf"(?<![^\W_]){body}(?![^\W_])", re.I)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Finds it whole, in any case. The parts of an id or a name may be joined in any way."""
        before, after = _EDGES[self.form]
        return re.compile(before + self.part.pattern + after, re.I)


def find_exact(text: str) -> list[Exact]:
    """Each in order, sure or not. `text` still has its Markdown, so the targets of links count."""
    text = without_unspaced(plain_signs(text))
    found = list(filter(None, map(_judged, _EXACT.finditer(text))))
    names = [
        exact(text, *name.span(), "code")
        for code in _INLINE_CODE.finditer(text)
        for name in _NAME_IN_CODE.finditer(text, *code.span(1))
        if name[0].strip("_")
    ]
    taken = {at for one in found for at in range(one.start, one.end)} if names else set()
    found += [name for name in names if taken.isdisjoint(range(name.start, name.end))]
    return sorted(found, key=lambda one: one.start)


def keyword_arguments(line: str) -> Iterator[tuple[str, Exact]]:
    """Each keyword that a line of code passes, with the function that it passes it to."""
    for call in _CALL.finditer(line):
        for keyword in _KEYWORD.finditer(line, *call.span(2)):
            yield call[1], exact(line, *keyword.span(1), "code")


def exact(text: str, start: int, end: int, form: Form) -> Exact:
    """text[start:end] as something to look up."""
    return Exact(start, end, form, text[start:end])


def _judged(match: re.Match[str]) -> Exact | None:
    text, form = match[0], cast("Form", match.lastgroup)
    if form in ("link", "email"):
        return Exact(*match.span(), form, text) if _SCHEME.sub("", text).strip("/") else None
    if not (digits := sum(map(str.isdigit, text))):
        return None
    before = match.string[max(match.start() - _LOOK_BACK, 0) : match.start()]
    if form == "phone":
        is_shaped = bool(_PHONE.fullmatch(text))
        is_other = _GROUPED.fullmatch(text) or (not is_shaped and _NO_PHONE.fullmatch(text))
        if digits < _PHONE_DIGITS or is_other:
            return None
        return Exact(*match.span(), form, text, is_shaped or bool(_CALLED_PHONE.search(before)))
    is_called = bool(_CALLED_ID.search(before))
    if (is_called and _NUMBER.fullmatch(text)) or _LONG_NUMBER.fullmatch(text):
        is_decimal = before.endswith((".", ","))
        return None if is_decimal else Exact(*match.span(), form, text)
    turns = len(re.findall(r"(?=[A-Z]\d|\d[A-Z])", text))
    if not _ID.match(text) or (digits < _ID_DIGITS and (turns < 2 or len(text) < 5)):
        return None
    if not is_called and (_NO_ID.fullmatch(text) or _WORDY_KEY.match(match.string, match.start())):
        return None
    is_long = any(len(run) >= _SURE_DIGITS for run in re.findall(r"\d+", text)) or digits > 7
    is_prefixed = bool(re.match(r"[A-Z]{3,}-\d{4}$|[a-z]+_\w*\d{3}", text))
    is_sure = is_called or is_long or is_prefixed or (turns > 3 and len(text) > 5)
    return Exact(*match.span(), form, text, is_sure)
