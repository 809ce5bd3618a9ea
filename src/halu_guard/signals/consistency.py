"""The consistency signal: do other samples of the same model say what a claim says?"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from halu_guard.formulas.projections import logit
from halu_guard.graph.analysis import Analysis
from halu_guard.models.embedder import Embedder
from halu_guard.models.nli import Inference, NliModel
from halu_guard.report import Evidence
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.grounding.corpus import Corpus, Document
from halu_guard.signals.grounding.judging import judge
from halu_guard.signals.grounding.retrieval import Selection
from halu_guard.signals.grounding.signal import in_reply
from halu_guard.signals.grounding.values import compare_values
from halu_guard.signals.grounding.wording import Wording
from halu_guard.text.words import find_words

_SHOWN_SAMPLES = 3


@dataclass(frozen=True)
class ConsistencyFinding(Finding):
    """`evidence` is what disagrees most, and `agreeing` what entails the claim."""

    agreeing: list[Evidence] = field(default_factory=list)


@dataclass(frozen=True)
class _View:
    """One claim against one sample."""

    corpus: Corpus
    selection: Selection
    inference: Inference


class Consistency:
    """Applies when there are samples, and no sources, which would overrule them."""

    name = "consistency"

    def __init__(self, nli: NliModel, embedder: Embedder) -> None:
        self._nli = nli
        self._embedder = embedder

    def read(self, analysis: Analysis) -> Reading | None:
        """A claim's value is its mean contradiction by the samples; the reply's is their mean."""
        texts = enumerate(analysis.exchange.samples or ())
        samples = [Document("sample", index, text) for index, text in texts if find_words(text)]
        if not samples or analysis.exchange.has_sources:
            return None
        statements = [claim.statement for claim in analysis.claims]
        vectors = self._embedder.embed(statements)
        by_sample = [
            [
                _View(one.corpus, one.selection, one.inference)
                for one in judge(statements, vectors, Corpus([sample], self._embedder), [self._nli])
                if one.inference
            ]
            for sample in samples
        ]
        asked = {word.stem for word in find_words(analysis.exchange.question or "")}
        everything = Corpus(samples, self._embedder)
        findings: list[Finding] = [
            _finding(analysis, index, views, everything, asked)
            for index, views in enumerate(zip(*by_sample, strict=True))
        ]
        return Reading(findings, fmean(finding.value or 0 for finding in findings))


def _finding(
    analysis: Analysis, index: int, views: Sequence[_View], everything: Corpus, asked: set[str]
) -> ConsistencyFinding:
    claim = analysis.claims[index]
    rows = [_against_sample(analysis, index, view, asked) for view in views]
    features = {name: fmean(row[name] for row in rows) for name in rows[0]}
    features |= {
        "least_contradiction": min(row["contradiction"] for row in rows),
        "most_entailment": max(row["entailment"] for row in rows),
        "least_unasked_share": min(row["unasked_share"] for row in rows),
    }
    cited = sorted(
        (view for view in views if view.selection.best),
        key=lambda view: view.inference.entailment - view.inference.contradiction,
    )
    values = compare_values(claim, everything, [])
    names = Wording(claim, everything, []).names(analysis.docs[index])
    return ConsistencyFinding(
        value=features["denied"],
        evidence=_evidence(cited),
        agreeing=_evidence([view for view in reversed(cited) if view.inference.entailment >= 0.5]),
        spans=in_reply(claim, values.absent + names.absent),
        features=features,
    )


def _against_sample(
    analysis: Analysis, index: int, view: _View, asked: set[str]
) -> dict[str, float]:
    claim, best, inference = analysis.claims[index], view.selection.best, view.inference
    wording, values = Wording(claim, view.corpus, best), compare_values(claim, view.corpus, best)
    backed = values.features["quantities"] - values.features["new_quantities"]
    compared = (
        values | wording.overlap(asked, backed) | wording.names(analysis.docs[index])
    ).features
    kept = (
        "unasked_share beyond_first new_2grams new_3grams quantities new_quantities "
        "clashing_quantities names new_names content_words"
    )
    return {name: float(compared[name]) for name in kept.split()} | {
        "entailment": logit(inference.entailment),
        "contradiction": logit(inference.contradiction),
        "backed": inference.entailment,
        "denied": inference.contradiction,
        # SelfCheckGPT's measure, which leaves the neutral class out.
        "rather_denied": inference.contradiction
        / (inference.contradiction + inference.entailment + 1e-9),
        "similarity": float(view.selection.similarity.max(initial=0)),
    }


def _evidence(views: Sequence[_View]) -> list[Evidence]:
    return [view.corpus.evidence(view.selection.best[0]) for view in views[:_SHOWN_SAMPLES]]
