"""Which words of a reply each citation is for."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from halu_guard.annotate.citing import Citing, overlaps
from halu_guard.annotate.claims import Claim
from halu_guard.schema import messages
from halu_guard.text.citations import Citation, mentions_source, without_marks
from halu_guard.text.markdown import plain
from halu_guard.text.references import Reference
from halu_guard.text.sentences import Range
from halu_guard.text.words import find_words, spaced

_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_ATTRIBUTING = re.compile(r"\b(?:according to|per|as \w+ed in)(?: the| our)? \**$", re.I)
_FEWEST_WORDS = 2
# A list of sources may be for a whole reply, and each of its claims is looked up.
_MOST_CLAIMS = 30


@dataclass(frozen=True)
class Pointer:
    """What a citation at `span` of the claim at `claim` points at: a number, a name or a note.

    `siblings` is the number of targets of the same mark. One that `is_entry` stands in a list of
    references.
    """

    claim: int
    span: Range
    target: str | messages.Citation
    is_sure: bool = True
    siblings: int = 1
    is_entry: bool = False


@dataclass(frozen=True)
class Cited:
    """A claim or a part of one, as the judge is asked about it."""

    statement: str
    context: str = ""


@dataclass(frozen=True)
class Group:
    """Citations that stand together. They are for the words in `own`, or else for any `nearby`.

    With no `own`, as in a closing list, they are for any of those nearby.
    """

    pointers: tuple[Pointer, ...]
    own: tuple[Cited, ...]
    nearby: tuple[Cited, ...] = ()


def find_groups(
    citing: Citing, claims: Sequence[Claim], notes: Sequence[messages.Citation]
) -> list[Group]:
    """Those in the reply's text, in its lists of references, and in the provider's notes."""
    listed = [(one.start, one.end) for one in citing.references]
    marks = [
        [] if overlaps((one.start, one.end), listed) else citing.citations(one.start, one.end)
        for one in claims
    ]
    scopes = _Scopes(citing, claims, marks)
    groups = [group for place in range(len(claims)) for group in scopes.in_claim(place)]
    return [*groups, *scopes.of_references(citing.references), *scopes.of_notes(notes)]


class _Scopes:
    def __init__(
        self, citing: Citing, claims: Sequence[Claim], marks: Sequence[Sequence[Citation]]
    ) -> None:
        self._reply, self._catalogue = citing.reply, citing.catalogue
        self._claims, self._marks = claims, marks
        self._starts = [claim.start for claim in claims]

    def in_claim(self, place: int) -> Iterator[Group]:
        claim, runs = self._claims[place], self._runs(self._marks[place])
        edges = [claim.start, *(e for run in runs for e in (run[0].start, run[-1].end)), claim.end]
        between = list(zip(edges[::2], edges[1::2], strict=True))
        for run, before, after in zip(runs, between, between[1:], strict=False):
            pointers = tuple(
                Pointer(place, (mark.start, mark.end), target, mark.is_sure, len(mark.targets))
                for mark in run
                for target in mark.targets
            )
            is_last = run is runs[-1] and not self._says_something(after)
            if run[0].form == "link":
                yield self._of_link(place, pointers, before, is_last=is_last)
                continue
            if mentions_source(claim.statement):  # A part of it is another source's to back.
                yield Group(pointers, ())
                continue
            if run[0].form != "phrase" and self._says_something(before):
                is_whole = len(runs) == 1 and is_last
                own = [self._whole(claim) if is_whole else self._part(claim, before)]
            elif len(runs) == 1:
                own = [self._whole(claim)]
            else:
                own = [self._part(claim, before), self._part(claim, after)]
            own = [one for one in own if _has_words(one.statement)]
            if claim.text.rstrip("*").endswith(":"):
                yield Group(pointers, (), (*own, *self._following(place)))
            else:
                nearby = self._preceding(place, is_alone=not own) if is_last else ()
                yield Group(pointers, tuple(own), tuple(nearby))

    def _of_link(
        self, place: int, pointers: tuple[Pointer, ...], before: Range, *, is_last: bool
    ) -> Group:
        """A link is for its own words. If they only name the page, it may be further reading."""
        claim, link = self._claims[place], pointers[0].span
        clause = max(self._reply.rfind(stop, *before) + 1 for stop in ",;:(")
        lead_up = (max(clause, before[0]), before[1])
        if _ATTRIBUTING.search(self._reply, *lead_up):
            return Group(pointers, (self._whole(claim),))
        named = self._catalogue.named(self._wording(link), loosely=True)
        if not named and self._says_something(link):
            return Group(pointers, (self._part(claim, link),))
        if is_last and self._says_something(lead_up):
            return Group(pointers, (self._part(claim, lead_up),))
        earlier = (
            self._claims[max(place - 1, 0) : place] if is_last and link[0] == claim.start else ()
        )
        same_line = [one for one in earlier if "\n" not in self._reply[one.end : claim.start]]
        return Group(pointers, tuple(map(self._whole, same_line)))

    def of_references(self, references: Sequence[Reference]) -> Iterator[Group]:
        """An entry that marks point at is theirs to answer for, and need only exist."""
        marked = {target for marks in self._marks for mark in marks for target in mark.targets}
        lists: dict[Range, list[Pointer]] = defaultdict(list)
        for entry in references:
            for place in self._touching((entry.start, entry.end))[:1]:
                claim = self._claims[place]
                span = (max(entry.start, claim.start), min(entry.end, claim.end))
                scope = (0, 0) if entry.label in marked else entry.scope
                targets = entry.targets
                # Under "Sources:" may also stand the sources of calcium.
                is_sure = entry.label in marked or not claim.statement or " " not in entry.text
                lists[scope] += [
                    Pointer(place, span, one, is_sure, len(targets), is_entry=True)
                    for one in targets
                ]
        for scope, pointers in lists.items():
            own = {pointer.claim for pointer in pointers}
            said = [self._claims[place] for place in self._touching(scope) if place not in own]
            nearby = [self._whole(claim) for claim in said if claim.statement]
            yield Group(tuple(pointers), (), tuple(nearby) if len(nearby) <= _MOST_CLAIMS else ())

    def of_notes(self, notes: Sequence[messages.Citation]) -> Iterator[Group]:
        stretches: dict[Range, list[messages.Citation]] = defaultdict(list)
        for note in notes:
            # The reply may have been cut or continued since the provider wrote it.
            if note.end <= len(self._reply) and self._reply[note.start : note.end] == note.words:
                stretches[note.start, note.end].append(note)
        for (start, end), same in stretches.items():
            is_point = not self._says_something((start, end)) and not self._has_figure(start, end)
            places = self._touching((start, end))
            if not places or start == end:
                places = [max(bisect_left(self._starts, end) - 1, 0)]
            claim = self._claims[places[-1]]
            span = (max(start, claim.start), min(end, claim.end))
            own = [self._whole(self._claims[place]) for place in places[-_MOST_CLAIMS:]]
            if len(places) == 1:
                own.append(self._part(claim, (claim.start, span[1]) if is_point else span))
            span = span if span[0] < span[1] else (claim.start, claim.end)
            pointers = tuple(Pointer(places[-1], span, note) for note in same)
            nearby = self._preceding(places[-1], is_alone=False) if is_point else ()
            own = [one for one in own if _has_words(one.statement)]
            yield Group(pointers, tuple(dict.fromkeys(own)), tuple(nearby))

    def _runs(self, marks: Sequence[Citation]) -> list[list[Citation]]:
        runs: list[list[Citation]] = []
        for mark in marks:
            between = self._reply[runs[-1][-1].end : mark.start] if runs else "."
            if between.strip(" ,;-–") in ("", "and") and mark.form != "link":
                runs[-1].append(mark)
            else:
                runs.append([mark])
        return runs

    def _preceding(self, place: int, *, is_alone: bool) -> Iterator[Cited]:
        """A mark that ends a line or a paragraph is for its claims that have none, too."""
        claim, after = self._claims[place], self._claims[place + 1 : place + 2]
        gap = self._reply[claim.end : after[0].start] if after else "\n\n"
        if "\n" not in gap:
            return
        ends_paragraph = bool(_BLANK_LINE.search(gap))
        for other in range(place - 1, max(place - _MOST_CLAIMS, 0) - 1, -1):
            gap = self._reply[self._claims[other].end : self._starts[other + 1]]
            is_cut = _BLANK_LINE.search(gap) if ends_paragraph else "\n" in gap
            if self._marks[other] or (is_cut and not is_alone):
                return
            yield self._whole(self._claims[other])

    def _following(self, place: int) -> Iterator[Cited]:
        for other in range(place + 1, min(place + _MOST_CLAIMS, len(self._claims))):
            if self._marks[other]:
                return
            yield self._whole(self._claims[other])

    def _touching(self, where: Range) -> list[int]:
        first = max(bisect_left(self._starts, where[0]) - 1, 0)
        places = range(first, bisect_left(self._starts, where[1]))
        return [place for place in places if self._claims[place].end > where[0]]

    def _whole(self, claim: Claim) -> Cited:
        return Cited(claim.statement, claim.question or claim.context)

    def _part(self, claim: Claim, where: Range) -> Cited:
        """What comes before it in its sentence says what it is about."""
        before = self._wording((claim.start, where[0]))
        return Cited(self._wording(where), f"{claim.context} {before}".strip())

    def _wording(self, where: Range) -> str:
        return spaced(plain(without_marks(self._reply[slice(*where)]))).strip(" ,;:|")

    def _says_something(self, where: Range) -> bool:
        words = find_words(self._wording(where))
        return sum(word.content or word.stem[:1].isdigit() for word in words) >= _FEWEST_WORDS

    def _has_figure(self, start: int, end: int) -> bool:
        return any(map(str.isdigit, self._wording((start, end))))


def _has_words(statement: str) -> bool:
    return any(map(str.isalnum, statement))
