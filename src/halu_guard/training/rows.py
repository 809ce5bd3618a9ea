"""Labelled rows. The labels stay here: a detector is only ever handed the exchange."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from halu_guard.audit.logs import Columns, read_exchanges
from halu_guard.schema.errors import InputError, describe
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import Span


class LabelledSpan(Span):
    """Hallucinated words. A `kind` with "conflict" or "contradict" in it marks a contradiction."""

    kind: str | None = None


class _Labels(BaseModel):
    label: Literal[0, 1]
    spans: list[LabelledSpan] | None = None
    unlabelled_spans: list[Span] | None = None
    group: str | int | None = None
    task: str | None = None
    split: str | None = None
    # CI-ToD's: inconsistent with the query, the history, the knowledge base.
    qi: bool = False
    hi: bool = False
    kbi: bool = False


@dataclass(frozen=True)
class Row:
    """`spans` is None where a set labels whole replies only.

    `faults` names the signals that should see the fault, where the set says so.
    `unlabelled` are the parts that nobody judged. Where it is given, the rest outside `spans` is
    known to be right.
    """

    exchange: Exchange
    label: bool
    spans: Sequence[LabelledSpan] | None
    group: str
    task: str
    split: str | None = None
    faults: frozenset[str] = frozenset()
    unlabelled: Sequence[Span] | None = None

    @property
    def labels_words(self) -> bool:
        """False if the fault may lie in a tool call alone. Rules judge those, and no head does."""
        return not (self.label and self.exchange.tool_calls) or bool(self.spans)

    def spans_in(self, start: int, end: int) -> list[LabelledSpan]:
        """The labelled spans that share a character with the range."""
        return [span for span in self.spans or () if span.start < end and start < span.end]

    def label_in(self, start: int, end: int) -> bool | None:
        """Whether the range is hallucinated by the spans; None if nobody judged it."""
        if self.spans_in(start, end):
            return True
        is_open = any(span.start < end and start < span.end for span in self.unlabelled or ())
        return None if is_open else False


def read_rows(path: Path, columns: Columns | None = None) -> list[Row]:
    """All of a labelled file. A broken row stops the run, since skipping it would bend a figure.

    Only a conversation's turn that is a bare tool call may go without a label.
    """
    rows = []
    for line in read_exchanges(path, columns):
        if line.problem:
            raise InputError(f"{line.where}: {line.problem}")
        if not _is_unlabelled_call(line.value):
            rows.append(parse_row(line.value, line.where))
    if not rows:
        raise InputError(f'{path} has no rows. Give one exchange per line, each with a "label".')
    return rows


def _is_unlabelled_call(value: object) -> bool:
    if not isinstance(value, dict) or "label" in value or "#" not in str(value.get("id")):
        return False
    return bool(value.get("tool_calls")) and not str(value.get("response")).strip()


def parse_row(value: object, where: str) -> Row:
    """A mapping with the input keys and the labels. `where` names it in an error."""
    try:
        exchange, labels = Exchange.parse(value), _Labels.model_validate(value)
    except (InputError, ValidationError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else error
        raise InputError(f"{where}: {cause}") from None
    group = where if labels.group is None else str(labels.group)
    marks = {"relevance": labels.qi, "history": labels.hi, "grounding": labels.kbi}
    faults = frozenset(signal for signal, is_marked in marks.items() if is_marked)
    task = labels.task or "all"
    label, unlabelled = bool(labels.label), labels.unlabelled_spans
    return Row(exchange, label, labels.spans, group, task, labels.split, faults, unlabelled)
