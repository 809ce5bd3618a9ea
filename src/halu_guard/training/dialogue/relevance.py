"""Fit the relevance head to true replies and to swapped ones."""

import random
from collections.abc import Iterator
from pathlib import Path

from halu_guard.annotate.analysis import analyse
from halu_guard.annotate.claims import find_claims
from halu_guard.models.bundle import Models
from halu_guard.schema.exchange import Exchange
from halu_guard.signals.heads import PlainHead
from halu_guard.signals.registry import provenance
from halu_guard.signals.relevance.signal import Relevance, RelevanceReading
from halu_guard.training.dialogue.conflict import real_chats
from halu_guard.training.dialogue.generated import unseen_rows
from halu_guard.training.dialogue.rare import Figures, Reply, figures_of, fit_rare
from halu_guard.training.dialogue.scenes import lines
from halu_guard.training.judge.course import Progress
from halu_guard.training.judge.examples import Row
from halu_guard.training.judge.mix import training_rows

_TRUE_REPLIES = {"scenarios": 300, "aimed": 200, "ragbench": 300, "sgd": 200}
_CHATS = 280
_SWAPPED_SHARE = 0.25
_WITHOUT_A_TOPIC = 60
_WEIGHT_OF_TRUE_REPLIES = 2.0
_WEIGHT_WITHOUT_A_TOPIC = 6.0
_FALSE_ALARMS = 0.005


def fit_relevance_head(
    data: Path, everyday: Path, models: Models, progress: Progress
) -> tuple[PlainHead, Figures]:
    """The head, and its out-of-fold figures."""
    by_source, replies = _rows(data, everyday), []
    for source, rows in by_source.items():
        for row in progress(rows, source):
            inputs = [one.inputs for one in _read(row, models)]
            replies.append(Reply(source, str(row["group"]), bool(row.get("label")), inputs))
    weights = dict.fromkeys(by_source, _WEIGHT_OF_TRUE_REPLIES) | {
        "no topic": _WEIGHT_WITHOUT_A_TOPIC
    }
    rates = dict.fromkeys([*_TRUE_REPLIES, "assistant_chat"], _FALSE_ALARMS)
    model, scores = fit_rare(replies, weights, rates)
    head = PlainHead(trained_with=dict(provenance(models)["relevance"]), model=model)
    return head, figures_of("relevance", replies, scores)


def _rows(data: Path, everyday: Path) -> dict[str, list[Row]]:
    chance, true = random.Random(0), dict[str, list[Row]]()
    for name, count in _TRUE_REPLIES.items():
        rows = [row for row in training_rows(name, data, everyday) if _is_read_and_true(row)]
        true[name] = random.Random(name).sample(rows, min(len(rows), count))
    true["assistant_chat"] = real_chats(data, everyday, _CHATS)
    true["generated"] = list(filter(_is_read_and_true, unseen_rows()))
    every = [row for rows in true.values() for row in rows]
    found: dict[str, list[Row]] = {}
    for name, rows in true.items():
        some = rows[:: round(1 / _SWAPPED_SHARE)]
        others = zip(some, chance.sample(every, len(some)), strict=True)
        swapped = [
            {**row, "response": other["response"], "label": 1}
            for row, other in others
            if row["group"] != other["group"]
        ]
        found[name] = [*rows, *swapped]
    # Any reply answers "Surprise me", and a refusal answers anything.
    anything, declining = lines("anything"), lines("declining")
    found["no topic"] = [
        {"group": row["group"], "prompt": chance.choice(anything), "response": row["response"]}
        for row in chance.sample(every, _WITHOUT_A_TOPIC)
    ]
    found["no topic"] += [
        {**row, "response": chance.choice(declining)}
        for row in chance.sample(every, _WITHOUT_A_TOPIC)
    ]
    return found


def _is_read_and_true(row: Row) -> bool:
    """Relevance has no say after a tool call."""
    is_after_tool = any(turn["role"] == "tool" for turn in (row.get("history") or [])[-1:])
    return not (row.get("label") or is_after_tool or "reworded" in row)


def _read(row: Row, models: Models) -> Iterator[RelevanceReading]:
    exchange = Exchange.parse(row)
    # With the claims given, the judge is spared.
    if claims := find_claims(exchange.response, exchange.question):
        yield from filter(None, [Relevance().read(analyse(exchange, models, claims))])
