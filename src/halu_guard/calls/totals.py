"""Work out what a call's own items cost, from the records that tools returned for their ids."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from halu_guard.calls.arguments import Leaf
from halu_guard.calls.given import Finding, Given
from halu_guard.schema.report import Evidence
from halu_guard.text.trees import Node, read_trees

# A record's numbers by their keys, each with its place.
_Figures = dict[tuple[str, ...], tuple[float, Evidence]]

_HALF_CENT = 0.005


def find_total(number: float, leaf: Leaf, beside: Sequence[Leaf], given: Given) -> Finding | None:
    """One figure of each item, times its own quantity or a count that the call gives for all.

    A payment may be split, so the amounts under one key also count together.
    """
    alike = [one.value for one in beside if one.keys == leaf.keys and _is_number(one)]
    counts = {1, *_list_sizes(beside)}
    counts |= {one.value for one in beside if one is not leaf and _is_number(one)}
    lists: dict[tuple[str, ...], list[Leaf]] = defaultdict(list)
    for one in beside:
        if isinstance(one.value, str) and any(map(str.isdigit, one.value)):
            lists[tuple(one.keys)].append(one)
    records = _records({one.value for ids in lists.values() for one in ids}, given)
    for ids in (ids for ids in lists.values() if all(one.value in records for one in ids)):
        for key in records[ids[0].value]:
            figures = [records[one.value][key] for one in ids if key in records[one.value]]
            factors = [[count] * len(ids) for count in counts] + [_quantities(ids, leaf, beside)]
            for times in factors if len(figures) == len(ids) else ():
                pairs = [(figure, n) for (figure, _), n in zip(figures, times, strict=True)]
                total = math.fsum(figure * n for figure, n in pairs)
                if any(abs(total - wanted) < _HALF_CENT for wanted in (number, sum(alike))):
                    terms = " + ".join(f"{a:.10g}" + f" × {n:.10g}" * (n != 1) for a, n in pairs)
                    reason = f"It is worked out: {' '.join(key)} {terms} = {total:.10g}."
                    return Finding("supported", reason, tuple(place for _, place in figures))
    return None


def _list_sizes(values: Sequence[Leaf]) -> set[int]:
    """The lengths of a call's lists, such as that of its passengers."""
    last = {
        one.path[:at]: step
        for one in values
        for at, step in enumerate(one.path)
        if isinstance(step, int)
    }
    return {step + 1 for step in last.values()}


def _is_number(leaf: Leaf) -> bool:
    return type(leaf.value) in (int, float) and abs(leaf.value) < 1e15


def _quantities(ids: list[Leaf], amount: Leaf, beside: Sequence[Leaf]) -> list[float]:
    numbers = {one.path[:-1]: one.value for one in beside if one is not amount and _is_number(one)}
    return [numbers.get(one.path[:-1], 1) for one in ids]


def _records(ids: set[str], given: Given) -> dict[str, _Figures]:
    """Where several results give a figure, the newest counts."""
    found: dict[str, _Figures] = defaultdict(dict)
    for item in (item for item in given.items if any(one in item.text for one in ids)):
        for node in (node for tree in read_trees(item.text) or () for node in tree.walk()):
            named = ids.intersection(one.value for one in node.children if node.form == "object")
            for key, figure, place in _figures(node, ()) if named else ():
                for name in named:
                    found[name].setdefault(key, (figure, item.evidence(place.start, place.end)))
    return dict(found)


def _figures(node: Node, key: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], float, Node]]:
    for child in node.children:
        if child.form == "object":
            yield from _figures(child, (*key, child.key))
        elif isinstance(child.value, str):
            with suppress(ValueError):
                if abs(figure := float(child.value)) < 1e15:
                    yield (*key, child.key), figure, child
