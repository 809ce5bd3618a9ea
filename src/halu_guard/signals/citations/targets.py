"""From what a citation says to the sources that it means."""

from collections.abc import Sequence
from enum import Enum

from halu_guard.annotate.citing import Citing
from halu_guard.evidence.citable import Citable
from halu_guard.evidence.naming import Numbering, is_number
from halu_guard.schema.messages import Citation
from halu_guard.signals.citations.scope import Pointer

_FAR_BEYOND = 20


class NoSource(Enum):
    """Why a citation has no source."""

    MISSING = "It does not exist."
    UNKNOWN = "It may be one that we were not given, or cannot tell from the others."


Target = Sequence[Citable] | NoSource


def resolve(pointer: Pointer, citing: Citing, numbering: Numbering | None) -> Target:
    """The reply's own list of references says what its numbers mean."""
    if isinstance(pointer.target, Citation):
        return _of_note(pointer.target, citing)
    entry = citing.entries.get(pointer.target)
    if entry and not pointer.is_entry:
        found = (_of_target(one, citing, numbering) for one in entry.targets)
        sources = [source for one in found if not isinstance(one, NoSource) for source in one]
        return sources or citing.catalogue.quoted(entry.text) or NoSource.UNKNOWN
    target = _of_target(pointer.target, citing, numbering)
    may_be_other = not pointer.is_sure or _is_remark(pointer.target, pointer.siblings, numbering)
    return NoSource.UNKNOWN if target is NoSource.MISSING and may_be_other else target


def _is_remark(target: str, siblings: int, numbering: Numbering | None) -> bool:
    """Not all in "(source: rules.md, updated May)" or in "[1, 100]" is meant as a source."""
    if siblings < 2:
        return False
    if not is_number(target):
        return " " in target or target.isalnum()
    return not 0 < int(target) <= len(numbering.sources if numbering else ()) + _FAR_BEYOND


def _of_target(target: str, citing: Citing, numbering: Numbering | None) -> Target:
    catalogue = citing.catalogue
    if not is_number(target):
        if sources := catalogue.named(target, loosely=True):
            return sources
        return NoSource.MISSING if catalogue.is_invented(target) else NoSource.UNKNOWN
    if numbering and target in numbering.sources:
        return numbering.sources[target]
    # A document's own footnotes come along with what is taken from it.
    is_missing = numbering and numbering.is_complete and target not in catalogue.footnotes
    return NoSource.MISSING if is_missing else NoSource.UNKNOWN


def _of_note(note: Citation, citing: Citing) -> Target:
    catalogue = citing.catalogue
    if catalogue.evidence.unread:  # The quote is then all that we have of the source.
        return NoSource.UNKNOWN
    named = catalogue.named(note.source) if note.source else []
    quoted = catalogue.quoted(note.cited_text) if note.cited_text else []
    if named or quoted:
        return [one for one in named if one in quoted] or named or quoted
    attached = [one for one in catalogue.listed if one.items[0].is_attached]
    if not attached or len(attached) < len(catalogue.listed):
        is_invented = note.source and catalogue.is_invented(note.source)
        return NoSource.MISSING if is_invented else NoSource.UNKNOWN
    if note.place is not None and 0 <= note.place < len(attached):
        return [attached[note.place]]
    is_named = note.source and all(one.names for one in attached)
    return NoSource.MISSING if is_named or note.place is not None else NoSource.UNKNOWN
