"""The documents that a reply can cite, cut and labelled as the LLM saw them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from halu_guard.evidence.items import EvidenceList, Item
from halu_guard.schema.report import Evidence
from halu_guard.text.labels import (
    Section,
    find_names,
    find_results,
    find_sections,
    find_title,
    is_header,
)

# A line or two may introduce a list of documents. Labels that come later are a text's own notes.
_LONGEST_PREAMBLE = 300
# A source is found in a message by its beginning, since a template may cut it short.
_SHORTEST_COPY, _LONGEST_COPY = 20, 200


@dataclass(frozen=True, eq=False)
class Citable:
    """One document or hit of a search. Those that the LLM got as one list share a `batch`.

    Attributes:
        label: The number or the name that was written before it.
        names: Its ids, titles and links.
        title: The words that it opens with, which may or may not be meant as a name.
        is_listed: It is a document or a hit, and not just what some tool returned.
        shown_at: The message and the offset of a source's copy, if the prompt has one.
    """

    items: tuple[Item, ...]
    batch: object
    label: str | None = None
    names: tuple[str, ...] = ()
    title: str | None = None
    is_listed: bool = True
    shown_at: tuple[int, int] | None = None

    @property
    def is_current(self) -> bool:
        """Whether it belongs to this turn."""
        return self.items[0].is_current

    @property
    def text(self) -> str:
        """All that it says."""
        return "\n".join(item.text for item in self.items)

    def holds(self, evidence: Evidence) -> bool:
        """Whether a report's evidence points into it."""
        return any(item.holds(evidence) for item in self.items)


def find_citable(evidence: EvidenceList) -> list[Citable]:
    """In the order of the evidence."""
    given = [item for item in evidence.items if item.origin == "source"]
    batches: dict[object, list[Item]] = defaultdict(list)
    for item in evidence.items:
        if item.standing in ("source", "tool_result") and item.origin != "source":
            batches[item.origin, item.index, id(item.call), item.is_attached].append(item)
    found: list[Citable] = []
    for batch, items in batches.items():
        first = items[0]
        if first.is_attached:
            found += (one for item in items for one in _of_text(item, batch, is_alone=False))
        elif first.standing == "tool_result":
            parts = (one for item in items for one in _of_text(item, batch, is_alone=True))
            found += (
                replace(one, is_listed=one.text != first.text or bool(one.label)) for one in parts
            )
        elif not (given and first.is_current):  # Else they are what stood between the copies.
            found += _of_pasted(items, evidence.messages[first.origin, first.index], batch)
    sources = [one for item in given for one in _of_text(item, "sources", is_alone=len(given) == 1)]
    return [*found, *_as_shown(sources, evidence)]


def _of_text(item: Item, batch: object, *, is_alone: bool) -> Iterator[Citable]:
    """A text that `is_alone` in its list may be several documents that were joined."""
    text = item.text
    sections = find_results(text) if is_alone else []
    if not sections and item.form == "text":
        sections = find_sections(text)
        preamble = text[: sections[0].start] if sections else ""
        if sections and is_header(preamble):
            first = replace(sections[0], start=0)
            sections = [first, *sections[1:]] if is_alone else [replace(first, end=len(text))]
        elif not (is_alone and _follow_preamble(sections, 0)):
            sections = []
    for section in sections or [Section(0, 0, len(text))]:
        yield _citable([item], text, item.start, section, batch)


def _of_pasted(items: Sequence[Item], message: str, batch: object) -> Iterator[Citable]:
    """Labels and tags may stand between the items, so they are looked for in the message."""
    start, end = min(one.start for one in items), max(one.start + len(one.text) for one in items)
    sections = find_sections(message, start, end)
    if sections and (sections[0].start <= start or _follow_preamble(sections, start)):
        found = (_citable(items, message, 0, section, batch) for section in sections)
        yield from (one for one in found if one.items)
    else:
        yield from (one for item in items for one in _of_text(item, batch, is_alone=True))


def _follow_preamble(sections: Sequence[Section], start: int) -> bool:
    return len(sections) > 1 and sections[0].start - start <= _LONGEST_PREAMBLE


def _citable(
    items: Sequence[Item], text: str, shift: int, section: Section, batch: object
) -> Citable:
    """`text` holds the section, and begins at `shift` of the items' message."""
    parts = []
    for item in items:
        start = max(section.start + shift - item.start, 0)
        end = max(section.end + shift - item.start, 0)
        given = item.as_given and item.as_given[start:end]
        if item.text[start:end].strip() or len(items) == 1:
            part = replace(item, text=item.text[start:end], start=item.start + start)
            parts.append(replace(part, as_given=given))
    own = [name for item in parts for name in item.names]
    names = (*own, *find_names(text[section.start : section.end]))
    title = find_title(text[section.body : section.end])
    return Citable(tuple(parts), batch, section.label, names, title)


def _as_shown(sources: list[Citable], evidence: EvidenceList) -> list[Citable]:
    """With the labels that the prompt gave their copies, and in its order."""
    current = {(one.origin, one.index) for one in evidence.items if one.is_current}
    messages = [text for place, text in evidence.messages.items() if place in current]
    copies = [_copy_of(one, messages) for one in sources]
    sections: dict[int, list[Section]] = {}
    for place in {copy[0] for copy in copies if copy}:
        start = min(copy[1] for copy in copies if copy and copy[0] == place)
        found = find_sections(messages[place], start)
        sections[place] = found if found and found[0].start <= start else []
    shown = []
    for source, copy in zip(sources, copies, strict=True):
        around = [s for s in sections[copy[0]] if s.start <= copy[1] < s.end] if copy else []
        if copy and around:
            written = messages[copy[0]][around[0].start : around[0].end]
            names = (*source.names, *find_names(written))
            title = find_title(written[around[0].body - around[0].start :])
            source = replace(
                source, label=around[0].label or source.label, names=names, title=title
            )
        shown.append(replace(source, shown_at=copy))
    return sorted(shown, key=lambda one: one.shown_at or (0, 0)) if all(copies) else shown


def _copy_of(source: Citable, messages: Sequence[str]) -> tuple[int, int] | None:
    whole = source.text.strip()
    for form in (whole, repr(whole)[1:-1], whole[:_LONGEST_COPY]):
        for place, message in reversed(list(enumerate(messages))):
            if len(form) >= _SHORTEST_COPY and (start := message.find(form)) >= 0:
                return place, start
    return None
