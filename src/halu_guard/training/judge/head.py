"""Fit the head that turns the judge's answer and a claim's values into a probability."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halu_guard.annotate.analysis import analyse
from halu_guard.models.bundle import Models
from halu_guard.papers.formulas.projections import logit
from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Source
from halu_guard.signals.grounding.score import least_score
from halu_guard.signals.grounding.signal import GroundingFinding, finding_of
from halu_guard.signals.heads import Scorer
from halu_guard.training.claims import FOLDS, MIN_PER_LABEL
from halu_guard.training.examples import claim_labels, fold_of
from halu_guard.training.fitting import Design
from halu_guard.training.rows import Row

_STRENGTH = 0.1
# A plain NLI model also reads other languages, in which the counts of words and names mislead.
_FOR_A_PLAIN_MODEL = "fault denied doubted_share rival_in_same_words value_absent".split()
_FALSE_ALARMS = 0.05
# A plain NLI model, or words and values alone, would catch next to nothing at that rate.
_FALSE_ALARMS_WITHOUT_JUDGE = 0.2
# The share of faulty claims that may be shown as supported. It leaves room below 3%.
_WRONGLY_SUPPORTED = 0.025
# Whatever a set holds, its faulty claims weigh this much beside its clean ones.
_WEIGHT_OF_FAULTS = 0.25

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Read:
    """A row of the set `source`, with a finding and a label, if it is known, for each claim."""

    source: str
    row: Row
    findings: list[GroundingFinding]
    labels: list[bool | None]


def read_rows(
    source: str, rows: Iterable[Row], models: Models, facts: Sequence[Source] = ()
) -> list[Read]:
    """A sentence that a faulty row shares with a true one of its group is labelled only there."""
    read = [
        (row, [(j.claim, finding_of(j)) for j in analyse(row.exchange, models, facts=facts).judged])
        for row in rows
    ]
    seen: dict[str, set[str]] = defaultdict(set)
    for row, own in read:
        seen[row.group].update(claim.text for claim, _ in own if not row.label)
    found = []
    for row, own in read:
        claims, known = [claim for claim, _ in own], seen[row.group]
        labels = claim_labels(row, claims, known)
        # What an edit left alone may look wrong beside it.
        labels = [
            None if row.label and claim.text in known and not label else label
            for claim, label in zip(claims, labels, strict=True)
        ]
        found.append(Read(source, row, [finding for _, finding in own], labels))
    return found


def fit_head(
    reads: Sequence[Read], features: Collection[str] = (), false_alarms: float = _FALSE_ALARMS
) -> tuple[Scorer, Scores]:
    """The scorer, and each reply's score by claim models that never saw its group.

    Each set counts alike, and the threshold flags `false_alarms` of their true replies. If
    `features` are named, it reads no others.
    """
    claims = [
        (read, *one) for read in reads for one in zip(read.findings, read.labels, strict=True)
    ]
    known = np.array([label is not None for *_, label in claims], bool)
    labels = np.array([bool(label) for *_, label in claims], bool)
    folds = np.array([fold_of(read.row.group, FOLDS) for read, *_ in claims], int)
    for taught in (labels[known & (folds != fold)] for fold in range(FOLDS)):
        if min(taught.sum(), (~taught).sum()) < MIN_PER_LABEL:
            raise InputError(
                "There are too few rows with sources to train on. Give at least a few dozen of "
                'each label, in many groups, with "spans" where a reply has several claims.'
            )
    weights = _evened([(read.source, label) for read, _, label in claims], known)
    weights *= np.where(labels, _WEIGHT_OF_FAULTS, 1)
    design = Design([_inputs(finding, features) for _, finding, _ in claims])
    raw = np.zeros(len(claims))
    for fold in range(FOLDS):
        model = design.fit(known & (folds != fold), labels, weights, _STRENGTH)
        raw[folds == fold] = design.predict(folds == fold, model)
    ends = np.cumsum([len(read.findings) for read in reads])[:-1]
    worst = Design([{"claims": logit(part.max(initial=0))} for part in np.split(raw, ends)])
    faulty = np.array([read.row.label for read in reads], bool)
    checked = np.array([bool(read.findings) for read in reads], bool)
    shares = _evened([(read.source, read.row.label) for read in reads], checked)
    # As in RAGTruth, a third of the replies count as hallucinated.
    reply = worst.fit(checked, faulty, shares * np.where(faulty, 0.5, 1), strength=10)
    # Most claims score below any reply's worst, and must keep their order there.
    slope = reply.features["claims"][0]
    reply = reply.model_copy(update={"features": {"claims": (slope, logit(0), logit(1))}})
    own = np.array([reply({"claims": logit(score)}) for score in raw])
    least = np.array([least_score(finding) for _, finding, _ in claims])
    scores = np.array([part.max(initial=0) for part in np.split(np.maximum(own, least), ends)])
    is_entailed = np.array([finding.is_entailed for _, finding, _ in claims], bool)
    wrong = known & labels
    is_judged = any("worst_word" in finding.features for _, finding, _ in claims)
    rate = false_alarms if is_judged else _FALSE_ALARMS_WITHOUT_JUDGE
    threshold = _cut(scores[~faulty], shares[~faulty], rate)
    # A quoted claim is supported at any score, and uses up a part of the allowance.
    sureness = np.where([finding.is_quoted for _, finding, _ in claims], 1, (1 - own) * is_entailed)
    below = 1 - _cut(sureness[wrong], weights[wrong], _WRONGLY_SUPPORTED)
    claim = design.fit(known, labels, weights, _STRENGTH)
    below = round(min(below, threshold), 3)
    return Scorer(claim=claim, reply=reply, threshold=threshold, supported_below=below), scores


def _inputs(finding: GroundingFinding, only: Collection[str]) -> dict[str, float]:
    if only:
        return {name: value for name, value in finding.features.items() if name in only}
    is_plain = "fault" in finding.features and "worst_word" not in finding.features
    return {n: finding.features[n] for n in _FOR_A_PLAIN_MODEL} if is_plain else finding.features


def _evened(kinds: Sequence[object], counted: NDArray[np.bool_]) -> Scores:
    """Weights by which each kind has the same total, and the counted ones a mean of 1."""
    sizes: Mapping[object, int] = Counter(k for k, c in zip(kinds, counted, strict=True) if c)
    weights = np.array([1 / sizes.get(kind, 1) for kind in kinds])
    evened: Scores = weights / weights[counted].mean()
    return evened


def _cut(scores: Scores, weights: Scores, share: float) -> float:
    """The lowest cut, in thousandths, that at most this share of the weight reaches."""
    order = np.argsort(-scores)
    first_left = np.searchsorted(np.cumsum(weights[order]), share * weights.sum(), side="right")
    return min(math.floor(scores[order][min(first_left, len(order) - 1)] * 1000 + 1) / 1000, 1.0)
