"""The citations signal: find each citation's source, and ask whether it backs the claim."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.citing import Citing
from halu_guard.annotate.claims import Claim
from halu_guard.evidence.citable import Citable
from halu_guard.evidence.naming import Numbering, is_number
from halu_guard.schema.report import Notice, Span
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.citations.backing import Backing, Backings
from halu_guard.signals.citations.deciding import backs, better_source, is_beside_the_point
from halu_guard.signals.citations.scope import Group, Pointer, find_groups
from halu_guard.signals.citations.targets import NoSource, resolve

Outcome = Literal["missing", "misplaced", "untraced", "right"]
# Another way of counting must explain every citation, or this many more than the likeliest way.
_MORE_EXPLAINED = 2
_BEGINNING = 160


@dataclass(frozen=True)
class CitationFinding(Finding):
    """`outcome` is the worst of the claim's citations, and None if it has none.

    With a wrong one, `is_backed_elsewhere` says that another source backs all of the claim.
    """

    outcome: Outcome | None = None
    is_backed_elsewhere: bool = False


@dataclass(frozen=True)
class _Checked:
    """A wrong citation may have the `backing` of another source. A right one has its `sources`."""

    pointer: Pointer
    outcome: Outcome
    backing: Backing | None = None
    sources: Sequence[Citable] = ()

    @property
    def is_wrong(self) -> bool:
        return self.outcome in ("missing", "misplaced")


class Citations:
    """Applies when a reply that was compared with sources cites some."""

    def read(self, analysis: Analysis) -> Reading | None:
        """A value counts the wrong citations. A claim has none if its citations were not traced."""
        claims = [one.claim for one in analysis.judged]
        if not claims:
            return None
        citing = Citing(analysis.exchange.response, analysis.evidence)
        groups = find_groups(citing, claims, analysis.exchange.provider_citations or ())
        if not groups:
            return None
        checked = _under_best_numbering(groups, citing, Backings(analysis, citing.catalogue))
        by_claim: list[list[_Checked]] = [[] for _ in claims]
        for one in checked:
            by_claim[one.pointer.claim].append(one)
        findings: list[Finding] = list(map(_finding, claims, by_claim))
        values = [finding.value for finding in findings if finding.value is not None]
        return Reading(findings, sum(values) if values else None, list(_warnings(checked)))


def _under_best_numbering(
    groups: Sequence[Group], citing: Citing, backings: Backings
) -> list[_Checked]:
    def under(numbering: Numbering | None) -> list[_Checked]:
        return [one for group in groups for one in _check(group, citing, numbering, backings)]

    def faults(checked: Sequence[_Checked]) -> int:
        return sum(one.is_wrong for one in checked)

    targets = (pointer.target for group in groups for pointer in group.pointers)
    numbers = {one for one in targets if isinstance(one, str) and is_number(one)}
    numberings = citing.catalogue.numberings(numbers - citing.entries.keys())
    best = under(numberings[0] if numberings else None)
    for numbering in numberings[1:]:
        other = under(numbering) if faults(best) else best
        if not faults(other) or faults(other) + _MORE_EXPLAINED <= faults(best):
            best = other
    return best


def _check(
    group: Group, citing: Citing, numbering: Numbering | None, backings: Backings
) -> Iterator[_Checked]:
    targets = {one: resolve(one, citing, numbering) for one in group.pointers}
    found = {one: frozenset(to) for one, to in targets.items() if not isinstance(to, NoSource)}
    for pointer, target in targets.items():
        if target is NoSource.MISSING:
            rivals = (backings.rival(one, frozenset()) for one in (*group.own, *group.nearby)[:1])
            yield _Checked(pointer, "missing", next((r for r in rivals if r and backs(r)), None))
        elif target is NoSource.UNKNOWN:
            yield _Checked(pointer, "untraced")
    sources = frozenset(source for own in found.values() for source in own)
    # A source that was not traced may be the one that backs the claim.
    if not sources or NoSource.UNKNOWN in targets.values():
        return
    better = better_source(group, sources, backings)
    for pointer, own in found.items():
        if better:
            yield _Checked(pointer, "misplaced", better)
        elif own != sources and is_beside_the_point(group, own, sources - own, backings):
            yield _Checked(pointer, "misplaced", backings.of(group.own[0], sources - own))
        else:
            yield _Checked(pointer, "right", sources=sorted(own, key=citing.catalogue.listed.index))


def _finding(claim: Claim, checked: Sequence[_Checked]) -> CitationFinding:
    outcomes = {one.outcome for one in checked}
    wrong = [one for one in checked if one.is_wrong]
    if wrong:
        shown = [one.backing for one in wrong if one.backing]
        return CitationFinding(
            value=len(wrong),
            spans=[Span(start=a, end=b) for a, b in sorted({one.pointer.span for one in wrong})],
            evidence=list(dict.fromkeys(passage for one in shown for passage in one.evidence)),
            outcome="missing" if "missing" in outcomes else "misplaced",
            is_backed_elsewhere=any(one.judgement and backs(one) for one in shown),
        )
    if outcomes == {"right"}:
        # A reference says no more than that its source was used, and shows how that begins.
        items = [one.sources[0].items[0] for one in checked if not claim.statement]
        evidence = [item.evidence(0, min(len(item.text), _BEGINNING)) for item in items]
        return CitationFinding(value=0, evidence=evidence, outcome="right")
    return CitationFinding(outcome="untraced" if outcomes else None)


def _warnings(checked: Sequence[_Checked]) -> Iterator[Notice]:
    untraced = {
        one.pointer.span for one in checked if one.outcome == "untraced" and one.pointer.is_sure
    }
    if untraced:
        message = (
            f"{len(untraced)} citation(s) could not be traced to a source, and were not checked. "
            'Pass "sources" with the numbers or ids that the LLM saw.'
        )
        yield Notice(code="citations_not_traced", message=message)
