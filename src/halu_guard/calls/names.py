"""Look up the name of a person, a place or a thing, which a model may well spell in its own way."""

import re
import unicodedata
from difflib import get_close_matches
from functools import cache
from itertools import pairwise

from babel import Locale

from halu_guard.calls.given import INVENTED, Finding, Given, fold
from halu_guard.calls.identifiers import pattern_of

_WORD = re.compile(r"[^\W_]+")
_SIMILAR = 0.8
# "Philly" and "Londres" begin as the names in English do.
_SAME_OPENING = 4
_LONGEST_SHORTENED = 12
# JFK, GB and AAPL stand for names in ways that only knowledge of the world can check.
_CODE = re.compile(r"[A-Z]{2,5}(?:[.-][A-Z]{1,3})?")
_ASIDE = re.compile(r",|;| \(| - ")


def find_name(value: str, given: Given, *, is_person: bool) -> Finding:
    """A place may gain its state or country. A person may not gain a surname."""
    if found := _whole(value, given):
        return found
    if _CODE.fullmatch(value):
        return Finding("open", "It may be the code for a name that was given.")
    name, *added = [value] if is_person else _ASIDE.split(value)
    numbers = [word for word in _WORD.findall(fold(value)) if word.isdecimal() and len(word) > 1]
    is_address = bool(added) or value[0].isdigit() or any(len(one) > 2 for one in numbers)
    if is_address and not all(given.find(pattern_of(number)) for number in numbers):
        return INVENTED
    if added and name and (found := _whole(name, given)):
        return found
    words = _WORD.findall(fold(name))
    findings = {word: _word(word, before, given) for before, word in pairwise(["", *words])}
    # "Dr", "St" and an initial say little.
    telling = [word for word in words if len(word) > 2] or words
    known = [word for word in telling if findings[word]]
    if known and known == telling:
        return findings[max(known, key=len)] or INVENTED
    if _is_other_script(name, given) or not (is_person or given.is_english):
        return Finding("open", "It may be a translation.")
    if not is_person and _may_be_meant(telling, words, given):
        return Finding("open", "It may be the full form of a name that was given.")
    return INVENTED


def _whole(name: str, given: Given) -> Finding | None:
    pattern = pattern_of(name)
    return given.find(pattern) or given.find(pattern, given.agreed)


def _word(word: str, before: str, given: Given) -> Finding | None:
    """The word itself, or in the user's own words a misspelling or a short form of it."""
    if found := given.find(rf"(?<![a-z\d]){word}(?![a-z\d])"):
        return found
    # "Elm St" and "Park Ave" keep some of the letters, in their order.
    short = word[0] + "".join(f"{letter}?" for letter in word[1:_LONGEST_SHORTENED])
    if before and (found := given.find(rf"\b{before} (?=\w\w){short}\b", given.users)):
        return found
    said = sorted(set(_WORD.findall(given.said)))
    near = get_close_matches(word, said, 1, _SIMILAR) if len(word) > 3 and word.isalpha() else []
    return given.find(rf"\b{near[0]}\b", given.users) if near else None


def _may_be_meant(telling: list[str], words: list[str], given: Given) -> bool:
    """Whether the user gave a good part of it, its initials, or a country that it may be in."""
    said = set(_WORD.findall(given.said))
    written = "\n".join(item.text for item in given.users)
    names = (word for word in _WORD.findall(written) if word[0].isupper() or len(word) > 5)
    openings = {fold(word)[:_SAME_OPENING] for word in names if len(word) >= _SAME_OPENING}
    known = [word for word in telling if word in said or word[:_SAME_OPENING] in openings]
    # "San" and "New" are parts of many names.
    if any(len(word) > 3 for word in known) and 5 * len("".join(known)) >= 2 * len(
        "".join(telling)
    ):
        return True
    initials = "".join(word[0] for word in words)
    if len(words) > 1 and re.search(rf"\b{r'[. ]?'.join(initials)}c?\b", given.said):
        return True
    codes = {code.lower() for code in re.findall(r"\b[A-Z]{3}\b", written)}
    if any(re.match(f"{code[0]}.*{code[1]}", "".join(words)) for code in codes):
        return True
    return bool(_region().search(written))


def _is_other_script(name: str, given: Given) -> bool:
    def scripts(text: str) -> set[str]:
        return {unicodedata.name(c, " ").partition(" ")[0] for c in set(text) if c.isalpha()}

    return len(scripts(fold(name)) | scripts(given.said)) > 1


@cache
def _region() -> re.Pattern[str]:
    """A country or a continent that stands alone, and not after a place in it."""
    names = "|".join(map(re.escape, Locale("en").territories.values()))
    return re.compile(rf"\b[a-z]+ (?:of|in|to|around|across) (?:the )?(?:{names})\b(?!,? [A-Z])")
