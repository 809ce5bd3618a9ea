"""Turn labelled rows into what a head learns from: each claim's inputs and its label."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from halu_guard.lab.recipe import TrainingSet
from halu_guard.lab.rows import Row
from halu_guard.reader import Reader
from halu_guard.signals.base import Finding
from halu_guard.signals.grounding.corpus import documents
from halu_guard.text.claims import Claim, find_claims


@dataclass(frozen=True)
class Example:
    """A row as one signal read it. Per claim, a label or a conflict of None is not known."""

    source: TrainingSet
    row: Row
    signal: str
    findings: list[Finding]
    labels: list[bool | None]
    conflicts: list[bool | None]


def make_examples(source: TrainingSet, rows: Iterable[Row], reader: Reader) -> list[Example]:
    """Run the signal that would judge each row. `rows` are the set's, behind a progress bar."""
    clean: dict[str, set[str]] = defaultdict(set)
    for row in source.rows:
        if not row.label and row.spans is None:
            clean[row.group].update(claim.text for claim in find_claims(row.exchange.response))
    examples = []
    for row in rows:
        exchange = row.exchange
        signal = "uncertainty" if documents(exchange) is None else "grounding"
        if row.faults and signal not in row.faults:
            continue
        claims = find_claims(exchange.response, exchange.question)
        findings = []
        if claims:
            findings = reader.read(reader.analyse(exchange, claims), [signal])[signal].findings
        labels = claim_labels(row, claims, clean[row.group])
        conflicts = [_is_conflict(row, claim) for claim in claims]
        examples.append(Example(source, row, signal, findings, labels, conflicts))
    return examples


def claim_labels(row: Row, claims: list[Claim], known_clean: set[str]) -> list[bool | None]:
    """By the spans. Without any, the fault is placed only if a single claim can hold it."""
    if row.spans or not row.label:
        return [bool(row.spans_in(claim.start, claim.end)) for claim in claims]
    suspects = [claim.text not in known_clean for claim in claims]
    return [suspect if sum(suspects) == 1 else None for suspect in suspects]


def _is_conflict(row: Row, claim: Claim) -> bool | None:
    kinds = [span.kind.lower() for span in row.spans_in(claim.start, claim.end) if span.kind]
    return any("conflict" in kind or "contradict" in kind for kind in kinds) if kinds else None
