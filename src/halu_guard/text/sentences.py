"""Cut a stretch of text into sentences, in linear time and with or without a parser."""

import re
from collections.abc import Iterator

from halu_guard.schema.deadline import stop_if_late
from halu_guard.text.citations import CLOSING_MARKS

Range = tuple[int, int]

# A longer run is cut, so that a claim and its evidence always fit the NLI model's window.
MAX_LENGTH = 500

_LINE = re.compile(r"[^\r\n]+")
_STOP = re.compile(
    rf"(?<![.!?…])[.!?…]++[\"'”’)\]*_]*+{CLOSING_MARKS}(?=\s)"
    rf"|[。！？]++[”’」』）]*+{CLOSING_MARKS}"
    r"|(?<=[a-z]{3})[.!?](?=[A-Z][a-z]* [a-z])"  # Scraped pages lose the space after a stop.
)
_NEXT = re.compile(r"\s*+[\"'“‘(\[*_]*+(\w*)")
_INITIALS = re.compile(r"(?:[A-Za-z]\.)+")
_TITLES = frozenset(
    "mr. mrs. ms. dr. prof. st. mt. gen. sen. rep. gov. rev. lt. col. sgt. capt. cpl. maj. det. "
    "pvt. hon. fr. vs. v. e.g. i.e. cf. "
    "bzw. ggf. inkl. zzgl. evtl. z.b. d.h. sra. srta. avda.".split()
)
_BEFORE_NUMBER = frozenset(
    "no. nos. vol. fig. pp. art. sec. ca. approx. est. tel. ext. nr. núm. aprox.".split()
)
# German writes an ordinal with a full stop: "am 3. Mai", "im 2. Stock".
_BEFORE_ORDINAL = frozenset("am vom zum zur bis ab im beim seit dem den der die das und".split())
_GERMAN_MONTHS = frozenset("Januar Februar März Mai Juni Juli Oktober Dezember".split())
_SHARED_MONTHS = frozenset("April August September November".split())
_GERMAN = re.compile(
    r"\b(?:und|[Dd]er|[Dd]as|ist|sind|wird|wurde|nicht|für|auf|mit|eine?|zum|vom|bis|Uhr"
    r"|Sie|Ihre?|[Ii]ch|[Ww]ir|[Dd]eine?|(?<!\bI )(?<![\d.] )am(?= \d))\b"
)
_NEARBY = 120
_ABBREVIATIONS = frozenset(
    "jan. feb. mar. apr. jun. jul. aug. sep. sept. oct. nov. dec. "
    "adm. jr. sr. ph.d. bros. co. corp. inc. ltd. "
    "mio. mrd. etc. ave. blvd. rd. dept. ft. oz. lb. lbs. tbsp. tsp. "
    "ak. ala. ariz. ark. calif. colo. conn. del. fla. ga. ia. id. ill. ind. kan. kans. ky. la. "
    "mass. md. mich. minn. miss. mo. mont. neb. nebr. nev. okla. ore. pa. tenn. va. wash. "
    "wis.".split()
)
# After an abbreviation, only a word like these shows that the full stop also ends the sentence.
_OPENERS = frozenset(
    "The This That These Those It Its He She They We You I His Her Their There In On At An "
    "However But If When While After Additionally Also According Overall Despite".split()
)


def lines(text: str, start: int = 0, end: int | None = None) -> Iterator[Range]:
    """Non-empty lines; a line that was merely wrapped is joined to the next."""
    pending: Range | None = None
    for match in _LINE.finditer(text, start, len(text) if end is None else end):
        first, last = trim(text, *match.span())
        if first == last:
            continue
        if pending and _is_wrapped(text, pending, first):
            pending = (pending[0], last)
            continue
        if pending:
            yield pending
        pending = (first, last)
    if pending:
        yield pending


def _is_wrapped(text: str, line: Range, following: int) -> bool:
    start, end = line
    if text.count("\n", end, following) > 1 or text[end - 1] in ".!?:|" or end - start < 40:
        return False
    last_word = text[max(start, end - 12) : end].rpartition(" ")[2]
    hanging = last_word in {"the", "a", "an", "of", "in", "to", "and", "by", "is", "was", "had"}
    return hanging or (text[following].islower() and text[following + 1 : following + 2] != ")")


def sentences(text: str, start: int, end: int) -> Iterator[Range]:
    """The sentences of text[start:end], without the space around them."""
    all_lower = text[start:end].islower()
    for stop in _STOP.finditer(text, start, end):
        if _ends_sentence(text, start, stop, end, all_lower):
            yield from _bounded(text, start, stop.end())
            start = stop.end()
    yield from _bounded(text, start, end)


def all_sentences(text: str) -> list[Range]:
    """The sentences of every line of plain text."""
    return [sentence for line in lines(text) for sentence in sentences(text, *line)]


def _ends_sentence(text: str, start: int, stop: re.Match[str], end: int, all_lower: bool) -> bool:
    if stop[0][0] in "。！？":
        return True
    match = _NEXT.match(text, stop.end(), end)
    following = match[1] if match else ""
    if following.islower() and not all_lower:
        return False
    if stop[0] != ".":
        return True
    before = text[max(start, stop.start() - 20) : stop.end()].split()
    word = before[-1].lstrip("\"'“‘([*").lower()
    if word in _TITLES or (word in _BEFORE_NUMBER and following[:1].isdigit()):
        return False
    if len(before) == 1 and word[:-1].isdigit() and len(word) <= 3:
        return False  # The number of an item in a list that runs on in one line.
    if word[:-1].isdigit() and len(word) <= 3 and _is_ordinal(text, stop, before[-2], following):
        return False
    if word.lstrip("0123456789:") in ("a.m.", "p.m."):
        return following.istitle() and not following.endswith(("day", "days"))
    if word in _ABBREVIATIONS or _INITIALS.fullmatch(word):
        return following in _OPENERS
    return True


def _is_ordinal(text: str, stop: re.Match[str], before: str, following: str) -> bool:
    """English has "I am 25. April is 30.", so the words around it must be German."""
    may_be = before.lower() in _BEFORE_ORDINAL or following in _SHARED_MONTHS
    around = text[max(stop.start() - _NEARBY, 0) : stop.end() + _NEARBY]
    return following in _GERMAN_MONTHS or (may_be and bool(_GERMAN.search(around)))


def _bounded(text: str, start: int, end: int) -> Iterator[Range]:
    stop_if_late()
    start, end = trim(text, start, end)
    while end - start > MAX_LENGTH:
        low, high = start + MAX_LENGTH // 2, start + MAX_LENGTH
        cuts = (text.rfind(mark, low, high) + 1 for mark in ("; ", ", ", " "))
        cut = next((place for place in cuts if place), high)
        yield trim(text, start, cut)
        start, end = trim(text, cut, end)
    if start < end:
        yield start, end


def trim(text: str, start: int, end: int) -> Range:
    """Narrow a range until neither end is white space."""
    while start < end and text[start].isspace():
        start += 1
    while end > start and text[end - 1].isspace():
        end -= 1
    return start, end
