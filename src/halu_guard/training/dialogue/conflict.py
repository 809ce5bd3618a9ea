"""Fit the head that joins a claim's worst pair with the judge's answer on the earlier turns."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from halu_guard.annotate.analysis import analyse
from halu_guard.annotate.claims import find_claims
from halu_guard.models.bundle import Models
from halu_guard.models.judge import Judgement
from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Exchange
from halu_guard.signals.heads import JudgedHead, Logistic
from halu_guard.signals.history.features import claim_features
from halu_guard.signals.history.pairs import Pair
from halu_guard.signals.history.score import worst_pair
from halu_guard.signals.history.signal import History
from halu_guard.training.dialogue.generated import unseen_rows
from halu_guard.training.dialogue.rare import Figures, Reply, figures_of, fit_rare
from halu_guard.training.judge.course import Progress
from halu_guard.training.judge.examples import Row
from halu_guard.training.judge.mix import is_held_out, training_rows
from halu_guard.training.judge.turns import is_chat

Form = Literal["full", "portable"]

_WEIGHTS = {"assistant_chat": 2.0}
# A form must also hold on the scenarios, which were written to mislead it.
_FALSE_ALARMS: dict[Form, dict[str, float]] = {
    "full": {"assistant_chat": 0.015, "everyday": 0.04},
    "portable": {"assistant_chat": 0.015, "conversations": 0.04},
}


@dataclass(frozen=True)
class Compared:
    """A row with its claims as the signal read them. Of an edited row, only the edited ones."""

    source: str
    row: Row
    claims: list[tuple[list[Pair], Judgement | None]]


def fit_conflict_head(
    pair_head: Logistic, data: Path, everyday: Path, models: Models, progress: Progress
) -> tuple[JudgedHead, Figures]:
    """For the trained judge in `models`. `pair_head` scores a claim against one statement."""
    judge = models.history_judge
    if judge is None or judge.adapter is None:
        raise InputError("The shipped weights are built on the default NLI model; leave out --nli.")
    compared = [
        one
        for source, rows in held_out_chats(data, everyday).items()
        for row in progress(rows, source)
        for one in _compare(source, row, models)
    ]
    return _fit(compared, pair_head, judge.adapter.digest)


def _fit(compared: list[Compared], pair_head: Logistic, judge: str) -> tuple[JudgedHead, Figures]:
    forms, scores = {}, {}
    for form in get_args(Form):
        replies = [_reply(one, pair_head, form) for one in compared]
        forms[form], scores[form] = fit_rare(replies, _WEIGHTS, _FALSE_ALARMS[form])
    figures = figures_of("conflict", replies, scores["full"])
    figures |= figures_of("portable conflict", replies, scores["portable"])
    return JudgedHead(judge=judge, **forms), figures


def real_chats(data: Path, everyday: Path, count: int) -> list[Row]:
    """A fixed choice of LLMs' replies later in a conversation, which count as true."""
    real = [row for row in training_rows("assistant_chat", data, everyday) if row.get("history")]
    return random.Random(0).sample(real, min(len(real), count))


def held_out_chats(data: Path, everyday: Path) -> dict[str, list[Row]]:
    """None of them trained the judge."""

    def rows_of(*names: str) -> list[Row]:
        every = (row for name in names for row in training_rows(name, data, everyday))
        return list(filter(is_held_out, every))

    return {
        "everyday": list(filter(is_chat, rows_of("everyday", "scenarios", "aimed"))),
        "conversations": list(filter(is_chat, rows_of("conversations"))),
        "generated": list(unseen_rows()),
        "assistant_chat": rows_of("assistant_chat"),
    }


def _compare(source: str, row: Row, models: Models) -> Iterator[Compared]:
    """Nothing for a row with sources, where the history signal has no say."""
    exchange = Exchange.parse(row)
    analysis = analyse(exchange, models, find_claims(exchange.response, exchange.question))
    if analysis.evidence.ever_had_sources:
        return
    edits = row.get("spans") or row.get("reworded")
    read = History(models.nli, models.history_judge).compare(analysis) if analysis.found else []
    claims = [
        (pairs, judged.judgement if judged else None)
        for claim, (pairs, judged) in zip(analysis.found, read, strict=True)
        if not edits or any(one["start"] < claim.end and claim.start < one["end"] for one in edits)
    ]
    yield Compared(source, row, claims)


def _reply(one: Compared, pair_head: Logistic, form: Form) -> Reply:
    """With the claims that this form of the head would score."""
    inputs = []
    for pairs, judgement in one.claims:
        worst, conflict = worst_pair(pairs, pair_head)
        if form == "portable" and worst:
            inputs.append(claim_features(worst, conflict, None))
        elif judgement and form == "full":
            inputs.append(claim_features(worst, conflict, judgement))
    return Reply(one.source, str(one.row["group"]), bool(one.row.get("label")), inputs)
