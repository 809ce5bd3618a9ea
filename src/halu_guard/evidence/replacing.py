"""Tell what a later result about the same record has replaced."""

import re
from dataclasses import dataclass
from functools import cached_property

from halu_guard.evidence.items import Item
from halu_guard.evidence.passages import Cell, Passage

_ID_KEY = re.compile(r"(?:^| )(?:id|number|no|ref|reference|sku)$")
_CODE = re.compile(r"#?[A-Za-z][\w-]{0,30}\d[\w-]{0,30}")


@dataclass(frozen=True)
class Record:
    """The passages that hold one record's own cells."""

    item: Item
    passages: list[Passage]

    @cached_property
    def fields(self) -> dict[str, str]:
        """Each value by its key."""
        return {cell.key: cell.value for one in self.passages for cell in one.cells}

    @cached_property
    def name(self) -> Cell | None:
        """Its first id: a field that is called so, or a code that the call asked for."""
        cells = [cell for one in self.passages for cell in one.cells]
        arguments = self.item.call.arguments if self.item.call else None
        given = arguments.values() if isinstance(arguments, dict) else ()
        codes = {one for one in given if isinstance(one, str) and _CODE.fullmatch(one)}
        is_whole = self.passages[0].parent is None
        asked_for = (cell for cell in cells if is_whole and cell.value in codes)
        return next((cell for cell in cells if _ID_KEY.search(cell.key)), next(asked_for, None))


def changed_keys(old: Record, new: Record) -> set[str]:
    """The keys whose values `new` replaces: none, if it only shares an id with `old`."""
    then, now = old.fields, new.fields
    shared = then.keys() & now.keys()
    changed = {key for key in shared if now[key] not in (then[key], "unknown")}
    a, b = old.item.call, new.item.call
    asks_else = a and b and a.name == b.name and a.arguments != b.arguments
    if old.item is new.item or (asks_else and "status" not in changed):
        return set()
    if any(_ID_KEY.search(key) for key in changed):
        return set()
    is_part = 2 * len(shared) >= len(now) and not any(map(_ID_KEY.search, now.keys() - shared))
    return changed if is_part or repeats(old, new) else set()


def repeats(old: Record, new: Record) -> bool:
    """Whether `new` has most keys of `old`, and so stands for all of it."""
    return 4 * len(old.fields.keys() & new.fields.keys()) >= 3 * len(old.fields)
