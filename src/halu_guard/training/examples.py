"""Turn labelled rows into what a head learns from: each claim's inputs and its label."""

import zlib
from collections import defaultdict
from dataclasses import dataclass, replace

from halu_guard.annotate.analysis import analyse
from halu_guard.annotate.claims import Claim, find_claims
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.models.bundle import Models
from halu_guard.schema.errors import InputError
from halu_guard.signals.base import Finding
from halu_guard.signals.consistency.score import with_proxy
from halu_guard.signals.running import read_signals
from halu_guard.training.recipe import TrainingSet
from halu_guard.training.rows import Row


@dataclass(frozen=True)
class Labelled:
    """A row's claims. Per claim, a label or a conflict of None is not known."""

    row: Row
    signal: str
    claims: list[Claim]
    labels: list[bool | None]
    conflicts: list[bool | None]


@dataclass(frozen=True)
class Example:
    """A row as its signal read it. `plain` are the findings that the portable form gets."""

    source: TrainingSet
    labelled: Labelled
    findings: list[Finding]
    plain: list[Finding]

    @property
    def row(self) -> Row:
        """The exchange with its label."""
        return self.labelled.row


def make_example(source: TrainingSet, labelled: Labelled, models: Models) -> Example:
    """Run the signal that would judge the row."""
    if not labelled.claims:
        return Example(source, labelled, [], [])
    signal = labelled.signal
    analysis = analyse(labelled.row.exchange, models, labelled.claims, facts=source.facts)
    readings = read_signals(
        analysis, ["uncertainty", signal] if signal == "consistency" else [signal]
    )
    if signal not in readings:
        raise InputError('A row has "samples" with no words in them. Leave those out.')
    findings = plain = readings[signal].findings
    if signal == "consistency":
        findings = with_proxy(readings[signal], readings.get("uncertainty"))
    if signal != "uncertainty":
        plain = read_signals(replace(analysis, models=models.plain()), [signal])[signal].findings
    return Example(source, labelled, findings, plain)


def label_claims(source: TrainingSet, *, finds_pasted: bool = True) -> list[Labelled]:
    """Each row with the signal that would judge it, unless its fault is for another to see."""
    clean: dict[str, set[str]] = defaultdict(set)
    for row in source.rows:
        if not row.label and row.spans is None:
            clean[row.group].update(claim.text for claim in find_claims(row.exchange.response))
    labelled = []
    for row in source.rows:
        evidence = collect_evidence(row.exchange, finds_pasted=finds_pasted)
        signal = "consistency" if row.exchange.samples else "uncertainty"
        signal = "grounding" if evidence.has_sources else signal
        if row.labels_words and (not row.faults or signal in row.faults):
            claims = find_claims(row.exchange.response, evidence.question)
            labels = claim_labels(row, claims, clean[row.group])
            conflicts = [_is_conflict(row, claim) for claim in claims]
            labelled.append(Labelled(row, signal, claims, labels, conflicts))
    return labelled


def fold_of(group: str, folds: int) -> int:
    """Rows of one group share a fold."""
    return zlib.crc32(group.encode()) % folds


def claim_labels(row: Row, claims: list[Claim], known_clean: set[str]) -> list[bool | None]:
    """By the spans. Without any, the fault is placed only if a single claim can hold it."""
    if row.spans or row.unlabelled is not None or not row.label:
        return [row.label_in(claim.start, claim.end) for claim in claims]
    suspects = [claim.text not in known_clean for claim in claims]
    return [suspect if sum(suspects) == 1 else None for suspect in suspects]


def _is_conflict(row: Row, claim: Claim) -> bool | None:
    kinds = [span.kind.lower() for span in row.spans_in(claim.start, claim.end) if span.kind]
    return any("conflict" in kind or "contradict" in kind for kind in kinds) if kinds else None
