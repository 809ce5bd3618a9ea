"""Fit the head that tells whether two claims of a reply contradict each other."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from halu_guard.annotate.analysis import analyse
from halu_guard.models.bundle import Models
from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Exchange
from halu_guard.signals.coherence.rivals import Rivals
from halu_guard.signals.coherence.signal import Coherence
from halu_guard.signals.heads import PlainHead
from halu_guard.signals.registry import BUILT_IN
from halu_guard.training.dialogue.rare import Figures, Reply, figures_of, fit_rare
from halu_guard.training.judge.course import Progress
from halu_guard.training.judge.examples import Row
from halu_guard.training.judge.mix import training_rows
from halu_guard.training.within.written import Written, contradictions

_REAL_REPLIES = 500
_WEIGHTS = {"assistant_chat": 2.0}
_FALSE_ALARMS = {"assistant_chat": 0.004, "written": 0.02}


def fit_contradiction_head(
    data: Path, everyday: Path, models: Models, progress: Progress
) -> tuple[PlainHead, Figures]:
    """Real replies are taken to be true. Of the written ones, a third only measure the head."""
    rivals, written = rivals_of(models), list(contradictions(everyday))
    real = [read_real(row, rivals, models) for row in progress(real_rows(data, everyday), "Real")]
    read = [read_written(one, rivals, models) for one in progress(written, "Contradictions")]
    return fitted([*real, *read], rivals)


def fitted(replies: Sequence[Reply], rivals: Rivals) -> tuple[PlainHead, Figures]:
    """The figures are out of fold, or on the replies that are held out."""
    taught = [one for one in replies if one.source != "held out"]
    unseen = [one for one in replies if one.source == "held out"]
    model, scores = fit_rare(taught, _WEIGHTS, _FALSE_ALARMS)
    later = [max(map(model, one.inputs), default=0.0) for one in unseen]
    figures = figures_of("contradiction", [*taught, *unseen], np.append(scores, later))
    return PlainHead(trained_with=rivals.models, model=model), figures


def rivals_of(models: Models) -> Rivals:
    """As the signal has them."""
    signal = BUILT_IN["coherence"].create(models)
    if not (isinstance(signal, Coherence) and signal.rivals):
        raise InputError("The shipped weights are built on the default NLI model; leave out --nli.")
    return signal.rivals


def real_rows(data: Path, everyday: Path) -> list[Row]:
    """A fixed choice of real replies without sources."""
    rows = training_rows("assistant_chat", data, everyday)
    return random.Random(0).sample(rows, len(rows))[:_REAL_REPLIES]


def read_real(row: Row, rivals: Rivals, models: Models) -> Reply:
    """Earlier turns have no part in it."""
    analysis = analyse(Exchange.parse({key: row[key] for key in ("prompt", "response")}), models)
    found = [] if analysis.judged else rivals.find(analysis)
    return Reply("assistant_chat", str(row["group"]), False, [one.features for one in found])


def read_written(example: Written, rivals: Rivals, models: Models) -> Reply:
    """Of a reply that contradicts itself, only the marked pair counts."""
    analysis = analyse(example.exchange, models)
    signs = list(map(example.signs_in, analysis.claims))
    inputs = [
        one.features
        for one in rivals.find(analysis)
        if not example.marks or (signs[one.earlier], signs[one.later]) == ("^", "!")
    ]
    source = "held out" if example.is_held_out else "written"
    return Reply(source, example.group, bool(example.marks), inputs)
