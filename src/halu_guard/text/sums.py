"""Find the calculations that a text writes out, and work them out exactly. Nothing is executed.

A calculation is read only when both of its sides are plain arithmetic: one beside a variable, a
change of unit or a word that may be an operator is left alone.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from halu_guard.text.units import UNITS

_TOKEN = re.compile(
    r"(?P<opaque>\d+(?::\d+|\.\d+\.|,\d{1,2}\b|,\d{4}| \d+/\d| \d{3}\b)[\d.,:/]*|\d{19,}"
    r"|[\d.]{1,40}(?![x×][\d(])[^\W\d_]\w*|\d+!)"
    r"|(?P<number>(?:\d{1,3}(?:,\d{3}){1,5}|\d+)(?:\.\d{1,18})?|\.\d{1,18})"
    r"(?P<percent> ?\\?%| percent\b)?"
    r"|(?P<power>\^|(?<=\d)\*\*(?=\d))|(?P<skip>\*\*|\\[()\[\]$]|\\left|\\right|[$€£¥`])"
    r"|(?P<plus>\+|\bplus\b)|(?P<minus>[-−–]|\bminus\b)"
    r"|(?P<times>[*×·]|\\times|\\cdot|\btimes\b|\bmultiplied by\b|(?<=[\d)%])x(?=[\d(])"
    r"|(?<= )x(?= [\d($€£])|(?:(?<=%)|(?<=percent)) of\b)"
    r"|(?P<word>(?<=[a-z])/[a-z]+)|(?P<over>[/÷]|\\div|\bdivided by\b)"
    r"|(?P<open>\()|(?P<close>\))|(?P<equals>(?<![<>!=])=(?![=>])|\bequals\b|\bis equal to\b)"
    r"|(?P<verb>\bis\b)|(?P<name>[^\W\d]\w*)|(?P<stop>[.,;:?!\"“”])|(?P<other>\S)",
    re.I,
)
_OPERATORS = ("plus", "minus", "times", "over", "power")
_VALUES = ("number", "percent", "close")
# These change the value of the number beside them, or the sense of the equation.
_MATHS = frozenset(
    "pi sqrt log ln sin cos tan mod modulo squared cubed root factorial choose half twice double "
    "hundred thousand million billion trillion dozen remainder binary hex hexadecimal octal base "
    "less more off abs".split()
)
_JOINING = frozenset("and or so then which that because but if when to by with while as".split())
_DISOWNED = re.compile(
    r"\b(?:wrong|incorrect\w*|false|untrue|mistake\w*|error|not (?:true|correct|right)|never|"
    r"nor|slogan|claim\w*|believe\w*|synergy)\b",
    re.I,
)
_LABEL_WORDS = 3
_MAX_TOKENS = 80
_MAX_BITS = 512


@dataclass(frozen=True)
class Sum:
    """A calculation whose result stands at `start` to `end`."""

    start: int
    end: int
    holds: bool


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    start: int
    end: int


def find_sums(text: str) -> list[Sum]:
    """Every calculation that can be read, unless the text itself calls one wrong."""
    if _DISOWNED.search(text):
        return []
    tokens = list(_tokens(text))
    found = (_read(tokens, i) for i, token in enumerate(tokens) if token.kind in ("equals", "verb"))
    return [one for one in found if one]


def _tokens(text: str) -> Iterator[_Token]:
    """Words that only label a number, as in "7 boxes x 12 eggs", become the kind "label"."""
    since_number = _LABEL_WORDS
    for match in _TOKEN.finditer(text):
        kind, word = match.lastgroup or "", match[0].lower()
        if kind in ("name", "word"):
            is_variable = len(word) == 1 and (word != "a" or since_number < _LABEL_WORDS)
            if word in _MATHS or is_variable or not word.lstrip("/").isalpha():
                kind = "opaque"
            else:
                is_label = since_number < _LABEL_WORDS and word not in _JOINING
                kind = "label" if is_label else "stop"
        if kind != "skip":
            labelled = since_number + 1 if kind == "label" else _LABEL_WORDS
            since_number = 0 if kind in ("number", "percent") else labelled
            yield _Token(kind, word, *match.span())


def _side(tokens: Sequence[_Token], inward: str) -> list[_Token] | None:
    """The tokens from the equals sign outward. `inward` is the bracket that would be left open."""
    side: list[_Token] = []
    depth = 0
    for token in tokens:
        if token.kind in ("opaque", "other"):
            return None
        depth += (token.kind == inward) - (token.kind in ("open", "close") and token.kind != inward)
        if token.kind in ("stop", "equals", "verb") or depth < 0:
            break
        side.append(token)
    return side if len(side) < _MAX_TOKENS else None


def _read(tokens: list[_Token], sign: int) -> Sum | None:
    before = _side(tokens[max(sign - _MAX_TOKENS, 0) : sign][::-1], "close")
    after = _side(tokens[sign + 1 : sign + 1 + _MAX_TOKENS], "open")
    if not before or not after:
        return None
    beyond = [token.text for token in tokens[sign + 1 + len(after) :][:4]]
    units = {UNITS.get(t.text.lstrip("/")) for t in before + after if t.kind == "label"} - {None}
    if _MATHS.intersection(beyond) or len({unit[0] for unit in units if unit}) < len(units):
        return None
    left = [token for token in reversed(before) if token.kind != "label"]
    right = [token for token in after if token.kind != "label"]
    operators = {token.text for token in left[1:] if token.kind in _OPERATORS}
    # Before "is", a hyphen or a slash more often makes a range, a score or a date than a sum.
    if not operators - ({"-", "–", "/", "x"} if tokens[sign].kind == "verb" else set()):
        return None
    # "20% of 50 - 5" may be a part of "the price less 20% of 50 - 5".
    if sign > len(before) and tokens[sign - len(before) - 1].text in ("of", "by", "from"):
        return None
    try:
        worked, written = _Parser(left).whole(), _Parser(right).whole()
    except (ValueError, ZeroDivisionError):
        return None
    return Sum(right[0].start, right[-1].end, _agrees(worked, written, left, right))


def _agrees(worked: Fraction, written: Fraction, left: list[_Token], right: list[_Token]) -> bool:
    numbers = [token for token in right if token.kind in ("number", "percent")]
    digits = re.sub(r"[^\d.]", "", numbers[0].text)
    step = Fraction(1, 10 ** len(digits.partition(".")[2]))
    is_rounded = any(token.kind == "over" or "." in token.text for token in left)
    if len(numbers) > 1:
        # People run on from a result, as in "2 + 3 = 5 x 2 = 10".
        is_near = is_rounded and math.isclose(worked, written, rel_tol=0.01)
        return is_near or worked in (written, Fraction(digits))
    candidates = [worked]
    if any(token.kind == "percent" for token in left + right):
        candidates += [worked * 100, worked / 100]
        step /= 100 if numbers[0].kind == "percent" else 1
        # "50 + 10%" adds a tenth of 50.
        is_added = left[-2].kind in ("plus", "minus") and left[-3:-2] and left[-3].kind in _VALUES
        if left[-1].kind == "percent" and is_added:
            base = _Parser(left[:-2]).whole()
            candidates.append(base * (1 + worked - base))
    slack = max(step, abs(worked) / 1000) if is_rounded else step
    return any(abs(value - written) < slack for value in candidates)


class _Parser:
    """Recursive descent over exact fractions. Raises ValueError for anything but arithmetic."""

    def __init__(self, tokens: Sequence[_Token]) -> None:
        self._rest = list(reversed(tokens))

    def whole(self) -> Fraction:
        value = self._sum()
        if self._rest:
            raise ValueError
        return value

    def _take(self, *kinds: str) -> _Token | None:
        return self._rest.pop() if self._rest and self._rest[-1].kind in kinds else None

    def _sum(self) -> Fraction:
        value = self._product()
        while operator := self._take("plus", "minus"):
            value += self._product() * (1 if operator.kind == "plus" else -1)
        return value

    def _product(self) -> Fraction:
        value = self._signed()
        while operator := self._take("times", "over"):
            factor = self._signed()
            # In "6 ÷ 1/2" the slash binds first.
            if operator.text != "/" and self._rest and self._rest[-1].text == "/":
                self._rest.pop()
                factor /= self._signed()
            value = _bounded(value * factor if operator.kind == "times" else value / factor)
        return value

    def _signed(self) -> Fraction:
        if self._take("minus"):
            return -self._signed()
        value = self._atom()
        if self._take("power"):
            exponent = self._signed()
            if exponent.denominator != 1 or abs(exponent) > _MAX_BITS:
                raise ValueError
            value = _bounded(value ** int(exponent))
        return value

    def _atom(self) -> Fraction:
        if number := self._take("number", "percent"):
            value = Fraction(re.sub(r"[^\d.]", "", number.text))
            return value / 100 if number.kind == "percent" else value
        if not self._take("open"):
            raise ValueError
        value = self._sum()
        if not self._take("close"):
            raise ValueError
        return value


def _bounded(value: Fraction) -> Fraction:
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > _MAX_BITS:
        raise ValueError
    return value
