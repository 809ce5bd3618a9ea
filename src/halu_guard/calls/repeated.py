"""Values that an earlier call invented, and that the reply now passes on.

A tool gives back what it was sent, so its result seems to back them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from halu_guard.calls.arguments import leaves
from halu_guard.calls.given import Given, fold
from halu_guard.calls.identifiers import EMAIL, PHONE, pattern_of
from halu_guard.calls.values import find_value
from halu_guard.evidence.items import EvidenceList
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import Evidence

_QUOTED = 200


@dataclass(frozen=True)
class Repeated:
    """It stands at `start` to `end` of the reply. `evidence` is the result, with the call."""

    start: int
    end: int
    evidence: Evidence


def repeated_inventions(exchange: Exchange, evidence: EvidenceList) -> Iterator[Repeated]:
    """Phone numbers and e-mail addresses only: that a record was found may vouch for its id."""
    offered = {tool.name: tool for tool in exchange.tools or ()}
    for result in () if evidence.unread else evidence.items:
        if result.call is None:
            continue
        tool = offered.get(result.call.name)
        for leaf in leaves(result.call, tool):
            is_contact = EMAIL.fullmatch(leaf.text) or PHONE.fullmatch(leaf.text)
            pattern = re.compile(pattern_of(leaf.text), re.I) if is_contact else None
            if not (pattern and (places := list(pattern.finditer(exchange.response)))):
                continue
            others = (
                i for i in evidence.items if not (i.call and pattern.search(fold(i.call.text)))
            )
            given = Given(
                replace(evidence, items=tuple(one for one in others if one is not result))
            )
            if find_value(leaf, [], tool.description if tool else "", given).state == "invented":
                quoted = result.evidence(0, min(len(result.text), _QUOTED))
                yield from (Repeated(*place.span(), quoted) for place in places)
