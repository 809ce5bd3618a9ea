"""The consistency signal: do other samples of the same model say what a claim says?"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from statistics import fmean

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.claims import find_claims
from halu_guard.evidence.items import Item
from halu_guard.evidence.samples.comparison import in_reply
from halu_guard.evidence.samples.corpus import Corpus
from halu_guard.evidence.samples.judging import with_evidence
from halu_guard.evidence.samples.retrieval import Selection
from halu_guard.evidence.samples.values import compare_values
from halu_guard.evidence.samples.wording import Wording
from halu_guard.models.embedder import Embedder
from halu_guard.models.nli import Inference, NliModel
from halu_guard.papers.formulas.projections import logit
from halu_guard.schema.report import Evidence, Notice
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.consistency.short import Vote, is_short, vote
from halu_guard.text.words import find_words

_SHOWN_SAMPLES = 3
_SILENT = Notice(
    code="samples_silent",
    message="No sample asserts anything, so none backs the reply, whatever its score. "
    "An LLM that otherwise declines may have guessed.",
)


@dataclass(frozen=True)
class ConsistencyFinding(Finding):
    """`evidence` is what disagrees most, and `agreeing` what entails the claim.

    Only the claims of a short reply are put to a `vote`.
    """

    agreeing: list[Evidence] = field(default_factory=list)
    vote: Vote = field(default_factory=Vote)


@dataclass(frozen=True)
class _View:
    """One claim against one sample."""

    corpus: Corpus
    selection: Selection
    inference: Inference
    second: Inference | None


class Consistency:
    """Applies when there are samples, and no sources, which would overrule them."""

    def __init__(self, judges: Sequence[NliModel], embedder: Embedder, nli: NliModel) -> None:
        self._judges = judges
        self._embedder = embedder
        self._nli = nli

    def read(self, analysis: Analysis) -> Reading | None:
        """A claim's value is its mean contradiction by the samples; the reply's is their mean."""
        texts = enumerate(analysis.exchange.samples or ())
        said = (Item(text, "source", "sample", index).without_reasoning() for index, text in texts)
        samples = [parts for parts in said if any(find_words(part.text) for part in parts)]
        if not samples or analysis.evidence.has_sources:
            return None
        statements = [claim.statement for claim in analysis.claims]
        vectors = self._embedder.embed(statements)
        corpora = [Corpus(parts, self._embedder) for parts in samples]
        found = [
            (statement, with_evidence(statement, vector, corpus))
            for statement, vector in zip(statements, vectors, strict=True)
            for corpus in corpora
        ]
        first, *second = (
            model.judge([one.pair(said, is_adapted=bool(model.adapter)) for said, one in found])
            for model in self._judges
        )
        views = [
            _View(one.corpus, one.selection, first[place], second[0][place] if second else None)
            for place, (_, one) in enumerate(found)
        ]
        asked = {word.stem for word in find_words(analysis.evidence.question or "")}
        all_parts = [part for parts in samples for part in parts]
        everything = Corpus(all_parts, self._embedder)
        findings = [
            _finding(analysis, index, views[start : start + len(samples)], everything, asked)
            for index, start in enumerate(range(0, len(views), len(samples)))
        ]
        question = analysis.evidence.question
        speaks = [any(find_claims(part.text, question) for part in parts) for parts in samples]
        for index, claim in enumerate(analysis.found if is_short(analysis.answer) else ()):
            if _has_same_values(findings[index]):
                continue
            own = compress(found[index * len(samples) :], speaks)
            answers = [one.pair(said, is_adapted=False)[0] for said, one in own]
            result = vote(question or "", claim.statement, answers, self._nli)
            findings[index] = replace(findings[index], vote=result)
        value = fmean(finding.value or 0 for finding in findings)
        return Reading(list(findings), value, warnings=[] if any(speaks) else [_SILENT])


def _has_same_values(finding: Finding) -> bool:
    """Whether every sample has its values and names. NLI takes other units for a denial."""
    found = finding.features
    return bool(found["quantities"]) and not (found["new_quantities"] or found["new_names"])


def _finding(
    analysis: Analysis, index: int, views: Sequence[_View], everything: Corpus, asked: set[str]
) -> ConsistencyFinding:
    claim = analysis.claims[index]
    rows = [_against_sample(analysis, index, view, asked) for view in views]
    features = {name: fmean(row[name] for row in rows) for name in rows[0]}
    features["least_unasked_share"] = min(row["unasked_share"] for row in rows)
    features |= _inferred([view.inference for view in views])
    if seconds := [view.second for view in views if view.second]:
        features |= {f"second_{name}": value for name, value in _inferred(seconds).items()}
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
    claim, best = analysis.claims[index], view.selection.best
    wording, values = Wording(claim, view.corpus, best), compare_values(claim, view.corpus, best)
    backed = values.features["quantities"] - values.features["new_quantities"]
    compared = (
        values | wording.overlap(asked, backed) | wording.names(analysis.docs[index])
    ).features
    kept = (
        "unasked_share beyond_first new_2grams new_3grams quantities new_quantities "
        "clashing_quantities names new_names content_words"
    )
    similarity = float(view.selection.similarity.max(initial=0))
    return {name: float(compared[name]) for name in kept.split()} | {"similarity": similarity}


def _inferred(inferences: Sequence[Inference]) -> dict[str, float]:
    """What one judge makes of a claim, over all samples."""
    entailed = [logit(one.entailment) for one in inferences]
    denied = [logit(one.contradiction) for one in inferences]
    return {
        "entailment": fmean(entailed),
        "contradiction": fmean(denied),
        "most_entailment": max(entailed),
        "least_contradiction": min(denied),
        "backed": fmean(one.entailment for one in inferences),
        "denied": fmean(one.contradiction for one in inferences),
        # SelfCheckGPT's measure, which leaves the neutral class out.
        "rather_denied": fmean(
            one.contradiction / (one.contradiction + one.entailment + 1e-9) for one in inferences
        ),
    }


def _evidence(views: Sequence[_View]) -> list[Evidence]:
    return [view.corpus.evidence(view.selection.best[0]) for view in views[:_SHOWN_SAMPLES]]
