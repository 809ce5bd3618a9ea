"""Fit the head that tells whether a claim builds on an earlier one that is at fault."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from halu_guard.annotate.analysis import Analysis, analyse
from halu_guard.annotate.reliance import may_rely, reliance_features
from halu_guard.models.bundle import Models
from halu_guard.signals.heads import PlainHead
from halu_guard.signals.registry import provenance
from halu_guard.signals.running import read_signals
from halu_guard.training.dialogue.rare import Figures
from halu_guard.training.examples import fold_of
from halu_guard.training.fitting import Design
from halu_guard.training.judge.course import Progress
from halu_guard.training.judge.examples import by_evidence
from halu_guard.training.judge.mix import is_held_out, training_rows
from halu_guard.training.rows import Row, parse_row
from halu_guard.training.within.written import Written, consequences
from halu_guard.verdict.outcome import Verdict
from halu_guard.verdict.propagation import DEPENDS_ON, with_propagation
from halu_guard.verdict.trained import trained_verdict
from halu_guard.verdict.weights import Weights

# Faulty replies that trained no judge.
_REAL_REPLIES = {"ragtruth": 47, "everyday": 50}
_FOLDS = 5
_STRENGTH = 0.3


@dataclass(frozen=True)
class Checked:
    """A reply before propagation. `signs` has for each claim what `Written.signs_in` gives."""

    source: str
    group: str
    analysis: Analysis
    verdict: Verdict
    signs: list[str]


def fit_reliance_head(
    weights: Weights, data: Path, everyday: Path, models: Models, progress: Progress
) -> tuple[PlainHead, Figures]:
    """Only written replies say what builds on what. Real ones add true claims beside a fault."""
    written = [one for one in consequences(everyday) if not one.is_held_out]
    replies = [read_written(one, weights, models) for one in progress(written, "Consequences")]
    for name in _REAL_REPLIES:
        rows = progress(faulty_rows(name, data, everyday), name)
        replies += [read_real(name, row, weights, models) for row in rows]
    return fitted(replies, models)


def fitted(replies: Sequence[Checked], models: Models) -> tuple[PlainHead, Figures]:
    """The figures are the claims' precision and recall, without the head and out of fold."""
    edges = [(one.group, *edge) for one in replies for edge in _labelled_edges(one)]
    design = Design([features for _, features, _ in edges])
    labels = np.array([label for *_, label in edges])
    folds = np.array([fold_of(group, _FOLDS) for group, *_ in edges])

    def without(fold: int | None) -> PlainHead:
        model = design.fit(folds != fold, labels, np.ones(len(edges)), _STRENGTH)
        return PlainHead(trained_with=models.describe(DEPENDS_ON), model=model)

    heads, figures = list(map(without, range(_FOLDS))), {}
    for source in dict.fromkeys(one.source for one in replies):
        own = [one for one in replies if one.source == source]
        after = [
            with_propagation(one.verdict, one.analysis, heads[fold_of(one.group, _FOLDS)], None)
            for one in own
        ]
        figures[f"{source}/no propagation"] = _figures(own, [one.verdict for one in own])
        figures[f"{source}/propagation"] = _figures(own, after)
    return without(None), figures


def faulty_rows(name: str, data: Path, everyday: Path) -> list[Row]:
    """One for each evidence, and then a second."""
    chance, rows = random.Random(name), training_rows(name, data, everyday)
    groups = by_evidence(r for r in rows if is_held_out(r) and r["label"] and r["task"] != "chat")
    chance.shuffle(groups)
    shuffled = [chance.sample(group, len(group)) for group in groups]
    chosen = [row for place in (0, 1) for group in shuffled for row in group[place : place + 1]]
    return [parse_row(row, row["id"]) for row in chosen[: _REAL_REPLIES[name]]]


def read_written(example: Written, weights: Weights, models: Models) -> Checked:
    """With the marks of its file."""
    analysis = analyse(example.exchange, models)
    signs = list(map(example.signs_in, analysis.claims))
    return Checked("written", example.group, analysis, _verdict(analysis, weights), signs)


def read_real(source: str, row: Row, weights: Weights, models: Models) -> Checked:
    """Nobody said whether one of its faults builds on another."""
    analysis = analyse(row.exchange, models)
    signs = ["?" if row.label_in(one.start, one.end) else "" for one in analysis.claims]
    return Checked(source, row.group, analysis, _verdict(analysis, weights), signs)


def _verdict(analysis: Analysis, weights: Weights) -> Verdict:
    if not analysis.judged:
        return Verdict(0.0, weights.threshold, True, [])
    readings = read_signals(analysis, ["grounding"])
    return trained_verdict(analysis, readings, weights, provenance(analysis.models))


def _labelled_edges(reply: Checked) -> Iterator[tuple[dict[str, float], bool]]:
    signs = reply.signs
    for a, b in combinations(range(len(reply.verdict.claims)), 2):
        if signs[a] and signs[b] != "?" and may_rely(reply.analysis, a, b):
            yield reliance_features(reply.analysis, a, b), signs[b] == "~"


def _figures(replies: Sequence[Checked], verdicts: Sequence[Verdict]) -> dict[str, float]:
    hits = [
        bool(sign)
        for reply, verdict in zip(replies, verdicts, strict=True)
        for sign, claim in zip(reply.signs, verdict.claims, strict=False)
        if claim.score >= verdict.threshold
    ]
    faults = sum(bool(sign) for reply in replies for sign in reply.signs)
    found = {"precision": sum(hits) / max(len(hits), 1), "recall": sum(hits) / faults}
    return {"rows": len(replies), "faults": faults} | {k: round(v, 3) for k, v in found.items()}
