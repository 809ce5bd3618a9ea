"""Paper 1 on WikiBio: the method, its ablations, sweeps, projections and substitutions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import auc, precision_recall_curve

from halu_guard.annotate.analysis import Analysis, analyse
from halu_guard.annotate.claims import Claim
from halu_guard.models.bundle import Models
from halu_guard.models.tokens import TokenReading
from halu_guard.papers.formulas import projections
from halu_guard.papers.formulas import uncertainty as formulas
from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.settings import Settings
from halu_guard.signals.coherence.signal import Coherence
from halu_guard.signals.registry import BUILT_IN
from halu_guard.signals.uncertainty.signal import Uncertainty, score_claims
from halu_guard.verdict.published import MIDPOINT, SCALE

COLUMNS = ("NonFact", "NonFact*", "Factual", "Pearson", "Spearman")
_GOLD = {"accurate": 0.0, "minor_inaccurate": 0.5, "major_inaccurate": 1.0}

Figures = tuple[float | None, ...]


@dataclass(frozen=True)
class Passage:
    """All that the models say of one passage; every variant is arithmetic over it."""

    analysis: Analysis
    tokens: TokenReading
    linked: Mapping[tuple[int, int], float]
    adjacent: Mapping[tuple[int, int], float]
    gold: list[float]


def labelled_sentences(row: Mapping[str, Any]) -> tuple[list[Claim], list[float]]:
    """A row's sentences as they were labelled, and for each 0, 0.5 or 1."""
    claims, end = [], 0
    for sentence in row["sentences"]:
        text = sentence["text"].strip()
        start = row["response"].find(text, end)
        if start < 0:
            raise InputError(f"Row {row.get('id')}: a labelled sentence is not in its response.")
        end = start + len(text)
        claims.append(Claim(start, end, text, text))
    return claims, [_GOLD[sentence["label"]] for sentence in row["sentences"]]


def read_passage(models: Models, row: Mapping[str, Any]) -> Passage:
    """Run the models over a row, cut into the sentences that were labelled."""
    exchange = Exchange(response=row["response"], prompt=f"{row['prompt']}:")
    claims, gold = labelled_sentences(row)
    analysis = analyse(exchange, models, claims)
    coherence = BUILT_IN["coherence"].create(models)
    assert isinstance(coherence, Coherence)
    return Passage(
        analysis,
        Uncertainty(models.proxy, models.settings).read_proxy(analysis),
        coherence.contradictions(analysis, analysis.links),
        coherence.contradictions(analysis, formulas.adjacent_links(len(claims))),
        gold,
    )


def five_metrics(
    gold: Sequence[Sequence[float]], sentences: Sequence[Sequence[float]], passages: Sequence[float]
) -> Figures:
    """The paper's columns, in percent. NonFact* leaves out passages that are wholly invented."""
    labels, scores = np.concatenate(gold), np.concatenate(sentences)
    mixed = np.concatenate([[min(passage) < 1] * len(passage) for passage in gold])
    truth = [fmean(passage) for passage in gold]
    figures = (
        _area(labels > 0, scores),
        _area(labels[mixed] == 1, scores[mixed]),
        _area(labels == 0, -scores),
        pearsonr(truth, passages)[0],
        spearmanr(truth, passages)[0],
    )
    return tuple(100 * float(figure) for figure in figures)


def chance(gold: Sequence[Sequence[float]]) -> Figures:
    """What random scores get: each class's share, and no correlation."""
    labels = np.concatenate(gold)
    mixed = np.concatenate([passage for passage in gold if min(passage) < 1])
    shares = (np.mean(labels > 0), np.mean(mixed == 1), np.mean(labels == 0), 0, 0)
    return tuple(100 * float(share) for share in shares)


def _area(labels: NDArray[np.bool_], scores: NDArray[Any]) -> float:
    precision, recall, _ = precision_recall_curve(labels, scores)
    return float(auc(recall, precision))


def _sentence_scores(
    passage: Passage, settings: Settings, *, surprisal: bool = False, **switches: bool
) -> list[float]:
    tokens = passage.tokens
    values = formulas.token_uncertainty(tokens.top, k=settings.top_k, **switches)
    values = tokens.surprisal if surprisal else values
    scores = score_claims(passage.analysis, tokens, values, tokens, settings)
    return [score.combined if score else 0.0 for score in scores]


def _pooled(passage: Passage, field: str, pool: Callable[[Any], Any]) -> list[float]:
    values, claims = getattr(passage.tokens, field), passage.analysis.claims
    return [float(pool(values[passage.tokens.within(c.start, c.end)])) for c in claims]


class Reproduction:
    """The rows of each table, as (name, figures)."""

    def __init__(self, passages: Sequence[Passage], settings: Settings) -> None:
        self._passages = passages
        self._settings = settings
        self._gold = [passage.gold for passage in passages]
        self.full = self._scores()

    def ablations(self) -> Iterator[tuple[str, Figures]]:
        """Table 3, and the two passage-level variants of Figure 5."""
        yield "full method", self._figures(self.full)
        for name, switch in (("max", "maximum"), ("var", "variance"), ("decay", "decay")):
            yield f"- {name}", self._figures(self._scores(None, **{switch: False}))
        yield "- entity", self._figures(self._scores({"entity_weight": 0}))
        yield "- global", self._figures(self._scores({"entity_weight": 1}))
        yield "- graph (average)", _passage_level(self._figures(self.full, graph=None))
        yield "adjacent", _passage_level(self._figures(self.full, graph="adjacent"))

    def sweeps(self) -> Iterator[tuple[str, Figures]]:
        """Tables 4 to 7."""
        grids: dict[tuple[str, str], list[float]] = {
            ("α", "quantile"): [step / 10 for step in range(11)],
            ("β", "propagation_weight"): [step / 20 for step in range(1, 20)],
            ("λ", "entity_weight"): [step / 10 for step in range(1, 10)],
            ("k", "top_k"): [1, 3, 5, 7],
        }
        for (symbol, name), values in grids.items():
            for value in values:
                yield f"{symbol} = {value:g}", self._figures(self._scores({name: value}))

    def projected(self) -> Iterator[tuple[str, Figures]]:
        """Table 8."""
        functions: dict[str, Callable[[float], float]] = {
            "inverse": projections.inverse,
            "sigmoid": projections.sigmoid,
            "logistic": partial(projections.logistic, midpoint=MIDPOINT, scale=SCALE),
        }
        for name, function in functions.items():
            projected = [[function(score) for score in passage] for passage in self.full]
            yield f"s/{name}", (*self._figures(projected)[:3], None, None)
        for name, function in functions.items():
            yield f"p/{name}", _passage_level(self._figures(self.full, project=function))

    def substitutions(self) -> Iterator[tuple[str, Figures]]:
        """Table 9; its last two rows are among the ablations."""
        yield "w/ log", self._figures(self._scores(surprisal=True))
        for short, field in (("log", "surprisal"), ("ent", "entropy")):
            for name, pool in (("max", np.max), ("ave", np.mean)):
                scores = [_pooled(passage, field, pool) for passage in self._passages]
                yield f"w/ {name}({short})", self._figures(scores)

    def baselines(self) -> Iterator[tuple[str, Figures]]:
        """What needs no proxy: chance, a sentence's place, and Eq. 7 with every U_s set to 1."""
        yield "chance", chance(self._gold)
        places = [list(map(float, range(len(gold)))) for gold in self._gold]
        yield "sentence position", (*self._figures(places)[:3], None, None)
        ones = [[1.0] * len(gold) for gold in self._gold]
        yield "contradiction alone", _passage_level(self._figures(ones))

    def _scores(self, changes: Mapping[str, Any] | None = None, **how: bool) -> list[list[float]]:
        settings = self._settings.model_copy(update=changes)
        return [_sentence_scores(passage, settings, **how) for passage in self._passages]

    def _figures(
        self,
        sentences: Sequence[Sequence[float]],
        graph: str | None = "linked",
        project: Callable[[float], float] = projections.inverse,
    ) -> Figures:
        totals = []
        for passage, scores in zip(self._passages, sentences, strict=True):
            total = formulas.passage_uncertainty(scores, getattr(passage, graph) if graph else {})
            totals.append(project(formulas.average_uncertainty(scores) if total is None else total))
        return five_metrics(self._gold, sentences, totals)


def _passage_level(figures: Figures) -> Figures:
    return (None, None, None, *figures[3:])
