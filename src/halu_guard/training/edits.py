"""Edits of one true sentence. Each gives the changed sentence, or None where it does not apply."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass

from halu_guard.text.quantities import find_quantities

_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})+")
_ANY_NAME = re.compile(r"\b(?!The |In |On |An )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})*")
_AUXILIARY = re.compile(r"\b(is|are|was|were|can|will|should)( not)? (?=[a-z]+ )")
_POSSESSION = re.compile(r"\b(has|have|had|offers|There is) (an?|no) (?=[a-z]+)")
_LISTED = re.compile(r",? ?(?:and|or|with|&)? ?")
_UNIT_SWAPS = {"minutes": "hours", "hours": "days", "days": "weeks", "years": "months"}
_UNIT_SWAPS |= {"weeks": "months", "months": "years", "mg": "g", "inches": "feet", "cups": "liters"}
_OPPOSITES = [
    pair.split("/")
    for pair in (
        "increase/decrease increased/decreased increases/decreases higher/lower more/less "
        "before/after won/lost first/last largest/smallest high/low hot/cold open/closed "
        "always/never above/below bought/sold rose/fell accepted/rejected maximum/minimum "
        "with/without positive/negative north/south east/west allowed/forbidden early/late "
        "possible/impossible common/rare longer/shorter inside/outside father/mother "
        "son/daughter Monday/Thursday Tuesday/Saturday Wednesday/Sunday January/June "
        "March/October April/November July/December August/February"
    ).split()
]
_SWAPS = {one: other for pair in _OPPOSITES for one, other in (pair, pair[::-1])}
_SPELLED = dict(enumerate("two three four five six seven eight nine ten eleven twelve".split(), 2))
_SPELLED |= {15: "fifteen", 20: "twenty", 30: "thirty", 40: "forty", 50: "fifty", 60: "sixty"}


@dataclass(frozen=True)
class Material:
    """A true `claim`, its `source`, and a sentence on something else."""

    claim: str
    source: str
    other: str
    chance: random.Random


Edit = Callable[[Material], str | None]


def change_number(m: Material) -> str | None:
    """Another digit in a number that the source has."""
    for quantity in find_quantities(m.claim):
        digits = re.search(r"\d+", m.claim[quantity.start : quantity.end])
        if digits and len(digits[0]) > 1 and digits[0] in m.source:
            shift = m.chance.choice((2, 3)) if len(digits[0]) == 4 else 0
            place = quantity.start + digits.start() + shift
            digit = m.chance.choice([d for d in "123456789" if d != m.claim[place]])
            return m.claim[:place] + digit + m.claim[place + 1 :]
    return None


def change_unit(m: Material) -> str | None:
    """The same number of something else."""
    for match in re.finditer(r"\d+ ([a-z]+)", m.claim):
        if match[1] in _UNIT_SWAPS and match[0] in m.source:
            return m.claim[: match.start(1)] + _UNIT_SWAPS[match[1]] + m.claim[match.end(1) :]
    return None


def foreign_name(m: Material) -> str | None:
    """A name that the source lacks."""
    return _renamed(m, [name for name in _NAME.findall(m.other) if name not in m.source])


def misplaced_name(m: Material) -> str | None:
    """A name from elsewhere in the source."""
    said = set(m.claim.split())
    return _renamed(m, [name for name in _NAME.findall(m.source) if said.isdisjoint(name.split())])


def _renamed(m: Material, names: list[str]) -> str | None:
    old = next((name for name in _NAME.findall(m.claim) if name in m.source), None)
    return m.claim.replace(old, m.chance.choice(names)) if old and names else None


def swap_roles(m: Material) -> str | None:
    """Two names change places, unless they are merely listed."""
    inner = set(re.findall(r"(?<=[a-z,] )[A-Z][a-z]+", m.source))
    names = [name for name in _ANY_NAME.finditer(m.claim) if name[0].split()[-1] in inner]
    if len(names) < 2:
        return None
    one, two = names[:2]
    between = m.claim[one.end() : two.start()]
    if _LISTED.fullmatch(between) or len(between) < 6 or one[0] in two[0] or two[0] in one[0]:
        return None
    return m.claim[: one.start()] + two[0] + between + one[0] + m.claim[two.end() :]


def negate(m: Material) -> str | None:
    """Add or drop a denial."""
    if re.search(r"\b(?:if|whether|when|or|passages?)\b", m.claim, re.I):
        return None
    if match := _POSSESSION.search(m.claim):
        word = "a" if match[2] == "no" else "no"
        return f"{m.claim[: match.end(1)]} {word} {m.claim[match.end() :]}"
    if match := _AUXILIARY.search(m.claim):
        return f"{m.claim[: match.end(1)]}{'' if match[2] else ' not'} {m.claim[match.end() :]}"
    return None


def opposite(m: Material) -> str | None:
    """The opposite of a word that the source uses, or another day or month."""
    words = list(re.finditer(r"[A-Za-z]+", m.claim))
    m.chance.shuffle(words)
    for word in words:
        if word[0] in _SWAPS and _SWAPS[word[0]] not in m.claim:
            echo = m.claim[word.start() : word.end() + 5]
            if echo in m.source:
                return m.claim[: word.start()] + _SWAPS[word[0]] + m.claim[word.end() :]
    return None


def add_clause(m: Material) -> str | None:
    """Go on with something that the source does not say."""
    words = m.other.split()
    if not 4 < len(words) < 16:
        return None
    return f"{m.claim[:-1]}, and {words[0].lower()} {' '.join(words[1:])}"


def stray_words(m: Material) -> str | None:
    """A few words on something else."""
    pairs = re.findall(r"\b[a-z]{5,} [a-z]{5,}\b", m.other)
    pairs = [pair for pair in pairs if not any(word[:5] in m.source for word in pair.split())]
    return f"{pairs[0].capitalize()}." if pairs else None


def reword_number(m: Material) -> str | None:
    """Round a number or spell it out, which leaves the sentence true."""
    for match in re.finditer(r"(?<=[a-z] )\d+(?:,\d{3})*(?= [a-z])", m.claim):
        value, before = int(match[0].replace(",", "")), m.claim[: match.start()]
        rounded = round(value, 2 - len(str(value)))
        hedged = re.search(r"(?:about|around|ly|over|than|least|to) $", before)
        if value in _SPELLED:
            return before + _SPELLED[value] + m.claim[match.end() :]
        if rounded != value and not hedged and not 1000 <= value <= 2100:
            hedge = m.chance.choice(("about", "around", "roughly"))
            return f"{before}{hedge} {rounded:,}{m.claim[match.end() :]}"
    return None
