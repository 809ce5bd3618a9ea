"""Fit the head that tells a request for facts from an open one."""

import gzip
import json
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from halu_guard.models.bundle import Models
from halu_guard.signals.heads import PlainHead
from halu_guard.signals.requests import request_inputs
from halu_guard.training.claims import FOLDS
from halu_guard.training.examples import fold_of
from halu_guard.training.fitting import Design
from halu_guard.training.recipe import NQ_OPEN
from halu_guard.training.training import Figures

_FOR_FACTS = ("explaining", "facts")
_SEARCH_QUESTIONS = 200
_STRENGTH = 3


def written_requests() -> dict[str, list[str]]:
    """The project's own requests, by kind."""
    return tomllib.loads(Path(__file__).with_name("requests.toml").read_text("utf-8"))


def search_questions(path: Path) -> list[dict[str, Any]]:
    """The rows of a file of NQ-Open, with each question as a user would write it."""
    with gzip.open(path) as lines:
        rows = list(map(json.loads, lines))
    return [row | {"prompt": f"{row['prompt'].capitalize()}?"} for row in rows]


def fit_request_head(data: Path, models: Models) -> tuple[PlainHead, Figures]:
    """The head, and the out-of-fold share of each kind that it takes for a request for facts."""
    asked = search_questions(data / NQ_OPEN)[:_SEARCH_QUESTIONS]
    by_kind = written_requests() | {"nq_open": [row["prompt"] for row in asked]}
    texts = [text for some in by_kind.values() for text in some]
    kinds = np.array([kind for kind, some in by_kind.items() for _ in some])
    labels, weights = np.isin(kinds, [*_FOR_FACTS, "nq_open"]), np.ones(len(texts))
    design = Design(*request_inputs(texts, models))
    folds, scores = np.array([fold_of(text, FOLDS) for text in texts]), np.zeros(len(texts))
    for inside in (folds == fold for fold in range(FOLDS)):
        scores[inside] = design.predict(inside, design.fit(~inside, labels, weights, _STRENGTH))
    model = design.fit(folds >= 0, labels, weights, _STRENGTH)
    shares = {kind: round(float((scores[kinds == kind] >= 0.5).mean()), 3) for kind in by_kind}
    head = PlainHead(trained_with=models.describe(["embedder"]), model=model)
    return head, {"requests taken to ask for facts": shares}
