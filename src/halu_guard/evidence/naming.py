"""Find the documents that a citation means, by their numbers or their names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from halu_guard.evidence.citable import Citable, find_citable
from halu_guard.evidence.items import EvidenceList
from halu_guard.text.citations import KIND_OF_SOURCE, find_citations
from halu_guard.text.labels import find_sections

_NUMBER = re.compile(rf"(?:{KIND_OF_SOURCE}[ _:#-]?)?(\d{{1,3}})", re.I)
_LINK = re.compile(r"(?:https?://|(?=www\.))(?:www\.)?(?P<host>[^/?#\s]+)(?P<path>[^#\s]*)", re.I)
_TRACKING = re.compile(r"[?&]utm_\w+=[^&]*")
_EXTENSION = re.compile(r"\.[a-z]{2,4}$", re.I)
_FOOTNOTE = re.compile(r"\[(\d{1,3})\]")
_WORD = re.compile(r"[^\W_]+")
_HASH = re.compile(r"(?:[a-z]+[_-])?(?=.*\d)[\da-f-]{12,}|file-\w{12,}", re.I)
# "(source: your message)" describes where a claim comes from, and gives no name.
_DESCRIPTION = re.compile(rf"(?:the|an?|your|my|our|provided|above) |{KIND_OF_SOURCE}$")


@dataclass(frozen=True)
class Numbering:
    """What each number means. If it `is_complete`, any other number means nothing at all."""

    sources: Mapping[str, Sequence[Citable]]
    is_complete: bool


class Catalogue:
    """All that a reply can cite."""

    def __init__(self, evidence: EvidenceList) -> None:
        self.evidence = evidence

    @cached_property
    def sources(self) -> list[Citable]:
        """Every document and tool result."""
        return find_citable(self.evidence)

    @cached_property
    def listed(self) -> list[Citable]:
        """The documents and the hits of searches."""
        return [one for one in self.sources if one.is_listed]

    @cached_property
    def current(self) -> list[Citable]:
        """Those of this turn."""
        return [one for one in self.listed if one.is_current]

    @cached_property
    def footnotes(self) -> set[str]:
        """The numbers of the marks that the sources have in their own texts."""
        return {number for one in self.sources for number in _FOOTNOTE.findall(one.text)}

    def numberings(self, cited: Collection[str]) -> list[Numbering]:
        """The ways in which the LLM may have counted, likeliest first; none if that is unknown."""
        is_whole = not self.evidence.unread and set(cited).isdisjoint(self._cited_out_of_sight)
        labelled = _by_number((one, [one.label or ""]) for one in self.listed)
        if any(one.is_current for same in labelled.values() for one in same):
            return [Numbering(labelled, is_whole and all(one.label for one in self.current))]
        found: list[Numbering] = []
        if by_id := _by_number((one, one.names) for one in self.listed):
            found.append(Numbering(by_id, is_whole))
        for order in self._orders if not self.evidence.unread else ():
            starts = [1] if by_id else [0] if "0" in cited else [1, 0]
            for start in starts:
                places = {str(place): same for place, same in enumerate(order, start)}
                beyond = set(cited) - places.keys()
                # Several numbers past the end show that the LLM saw another list than ours.
                if len(beyond) < 2 and (is_whole or not beyond):
                    found.append(Numbering(places, is_whole and not self._has_other_results))
        fitting = [one for one in found if not set(cited).isdisjoint(one.sources)]
        return fitting or found[:1] * bool(self._orders)

    def named(self, name: str, *, loosely: bool = False) -> list[Citable]:
        """Those with this id, title or link. `loosely`, some more or fewer words will do too."""
        is_link = bool(_LINK.match(name))
        for key in list(_keys(name))[: 1 if is_link else None]:
            if key in self._names:
                return self._names[key]
        words = set(_key(_EXTENSION.sub("", name)).split())
        if is_link or not (loosely and words):
            return []
        near = (key for key in self._names if words <= (own := set(key.split())) or own < words)
        return list(dict.fromkeys(one for key in near for one in self._names[key]))

    def quoted(self, quote: str) -> list[Citable]:
        """Those that hold these words."""
        key = _key(quote)
        return [one for one, text in self._texts if key and key in text]

    def is_invented(self, name: str) -> bool:
        """Whether the LLM was given names of this sort, and this one nowhere."""
        if self.evidence.unread or not self.current or _DESCRIPTION.match(name):
            return False
        if _LINK.match(name):
            return _key(name) not in self._all_text
        # A tool's result has no name, so a reply may call it anything.
        if not _key(name) or (self._has_other_results and " " in name):
            return False
        sorts = [{_sort(name) for name in (*one.names, one.label or "")} for one in self.current]
        is_usual = all(_sort(name) in own for own in sorts)
        return is_usual and f" {_key(_EXTENSION.sub('', name))} " not in self._all_text

    @cached_property
    def _orders(self) -> list[list[list[Citable]]]:
        """This turn's one list of documents, and the same with the chunks of each file as one."""
        listed, messages = self.listed, self.evidence.messages
        if len({one.batch for one in listed}) != 1 or not self.current:
            return []
        # Without labels, the LLM can count documents only where it sees their borders.
        is_joined = len(listed) == 1 and not listed[0].items[0].is_attached
        if is_joined and "\n" in listed[0].text.strip():
            return []
        if any(one.shown_at and "\n\n" in one.text.strip() for one in listed):
            return []
        told = {(i.origin, i.index) for i in self.evidence.items if i.standing == "system"}
        if any(sum(bool(s.label) for s in find_sections(messages[at])) > 1 for at in told):
            return []
        files: dict[object, list[Citable]] = defaultdict(list)
        for one in listed:
            files[one.names[:1] or one].append(one)
        return [[[one] for one in listed], *[list(files.values())] * (len(files) < len(listed))]

    @property
    def _has_other_results(self) -> bool:
        return any(one.is_current and not one.is_listed for one in self.sources)

    @cached_property
    def _cited_out_of_sight(self) -> set[str]:
        """Numbers that the assistant cited before, perhaps for sources that we were not given."""
        said = (item.text for item in self.evidence.items if item.standing == "earlier_turn")
        numbers = {
            target for text in said for one in find_citations(text) for target in one.targets
        }
        # The count may run on from turn to turn.
        last = max((int(one) for one in numbers if is_number(one)), default=0)
        return set(map(str, range(last + len(self.current) + 1))) if last else set()

    @cached_property
    def _names(self) -> dict[str, list[Citable]]:
        names: dict[str, list[Citable]] = defaultdict(list)
        for one in self.listed:
            given = (*one.names, one.label, one.title)
            for key in {key for name in filter(None, given) for key in _keys(name)} - {""}:
                names[key].append(one)
        return dict(names)

    @cached_property
    def _texts(self) -> list[tuple[Citable, str]]:
        return [(one, _key(one.text.replace("\\n", " "))) for one in self.listed]

    @cached_property
    def _all_text(self) -> str:
        texts = [item.text for item in self.evidence.items]
        texts += [*self.evidence.messages.values(), *(n for one in self.sources for n in one.names)]
        return f" {' '.join(_WORD.findall(unquote(' '.join(texts)).casefold()))} "


def is_number(target: str) -> bool:
    """Whether a citation's target is to be looked up in a numbering."""
    return target.isdecimal() and len(target) <= 3


def _by_number(named: Iterable[tuple[Citable, Sequence[str]]]) -> dict[str, list[Citable]]:
    """A number that several searches or turns used may mean any of their documents."""
    found: dict[str, list[Citable]] = defaultdict(list)
    for source, names in named:
        for number in {int(m[1]) for m in map(_NUMBER.fullmatch, names) if m}:
            found[str(number)].append(source)
    return dict(found)


def _key(name: str) -> str:
    if link := _LINK.fullmatch(name.partition("#")[0]):
        name = link["host"] + _TRACKING.sub("", link["path"])
    return " ".join(_WORD.findall(unquote(name).casefold()))


def _keys(name: str) -> Iterator[str]:
    """The name whole, and then as people shorten a link or a path."""
    yield _key(name)
    if link := _LINK.match(name):
        yield _key(link["host"])
    last = re.split(r"[/\\]", name.rstrip("/"))[-1]
    yield from (_key(last), _key(_EXTENSION.sub("", last)))


def _sort(name: str) -> str:
    """Names in words are of one sort, and codes such as "KB-102" of the sort of their pattern."""
    if _HASH.fullmatch(name) or _LINK.match(name):
        return ""
    is_code = not _EXTENSION.search(name) and " " not in name and any(map(str.isdigit, name))
    has_words = len(re.findall(r"[^\W\d_]{4,}", name)) > is_code
    return "words" if has_words else re.sub(r"\d+", "0", _key(name))
