"""The grounding signal: retrieval, NLI and comparison, for every claim of a reply."""

import math
import re
from dataclasses import dataclass, field

from halu_guard.formulas.projections import logit
from halu_guard.graph.analysis import Analysis
from halu_guard.models.embedder import Embedder
from halu_guard.models.nli import Inference, NliModel
from halu_guard.report import Notice, Span
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.grounding.corpus import Corpus, documents
from halu_guard.signals.grounding.fields import compare_fields
from halu_guard.signals.grounding.retrieval import Selection, select
from halu_guard.signals.grounding.rows import compare_rows, topic
from halu_guard.signals.grounding.values import compare_values
from halu_guard.signals.grounding.wording import Wording
from halu_guard.text.claims import Claim
from halu_guard.text.sentences import Range
from halu_guard.text.tables import Mention
from halu_guard.text.words import find_words

_SHOWN_PASSAGES = 3
_ABOUT_THE_SOURCES = re.compile(
    r"\b(?:passages?|documents?|provided|mentioned|information)\b", re.I
)


@dataclass(frozen=True)
class GroundingFinding(Finding):
    """`spans` are the words that the sources lack; `clashes` are those that they say otherwise."""

    clashes: list[Span] = field(default_factory=list)


@dataclass(frozen=True)
class _Judged:
    corpus: Corpus
    selection: Selection
    inference: Inference

    @property
    def rests_on_user(self) -> bool:
        cited = (self.corpus.owners[place] for place in self.selection.best[:2])
        return self.inference.entailment >= 0.5 and any(owner.is_users for owner in cited)


class Grounding:
    """Applies when this turn has sources, even an empty list of them, or tool results."""

    name = "grounding"

    def __init__(self, nli: NliModel, embedder: Embedder) -> None:
        self._nli = nli
        self._embedder = embedder

    def read(self, analysis: Analysis) -> Reading | None:
        """A claim's value is one minus its entailment; the reply's is the largest of those."""
        texts = documents(analysis.exchange)
        if texts is None:
            return None
        everything = Corpus(texts, self._embedder)
        judged = self._judge(analysis.claims, everything)
        # The user's words can back a claim, but not against what the sources say.
        echoes = [index for index, one in enumerate(judged) if one.rests_on_user]
        if echoes:
            sources = Corpus([text for text in texts if not text.is_users], self._embedder)
            again = self._judge([analysis.claims[index] for index in echoes], sources)
            for index, one in zip(echoes, again, strict=True):
                if one.selection.best and one.inference.contradiction >= 0.5:
                    judged[index] = one
        asked = {word.stem for word in find_words(analysis.exchange.question or "")}
        context = topic(analysis.exchange, everything.table)
        findings: list[Finding] = [
            _finding(analysis, index, one, asked, context) for index, one in enumerate(judged)
        ]
        warnings = []
        if cut := sum(one.inference.truncated for one in judged):
            message = f"{cut} claim(s) with their evidence were longer than the NLI model reads."
            warnings.append(Notice(code="truncated", message=message))
        return Reading(findings, max(finding.value or 0 for finding in findings), warnings)

    def _judge(self, claims: list[Claim], corpus: Corpus) -> list[_Judged]:
        statements = [claim.statement for claim in claims]
        selections = [
            select(corpus, find_words(statement), vector)
            for statement, vector in zip(statements, self._embedder.embed(statements), strict=True)
        ]
        inferences = self._nli.judge(
            [(found.premise, said) for found, said in zip(selections, statements, strict=True)]
        )
        return [_Judged(corpus, *pair) for pair in zip(selections, inferences, strict=True)]


def _finding(
    analysis: Analysis, index: int, judged: _Judged, asked: set[str], context: list[Mention]
) -> GroundingFinding:
    corpus, selection, inference = judged.corpus, judged.selection, judged.inference
    claim = analysis.claims[index]
    wording = Wording(claim, corpus, selection.best)
    values = compare_values(claim, corpus, selection.best)
    backed_values = values.features["quantities"] - values.features["new_quantities"]
    comparison = values | compare_fields(claim.text, wording.located, corpus)
    comparison |= wording.overlap(asked, backed_values) | wording.names(analysis.docs[index])
    comparison |= compare_rows(claim.text, corpus.table, context)
    shown = list(dict.fromkeys(comparison.witnesses + selection.best))[:_SHOWN_PASSAGES]
    nearest = sorted(selection.similarity.tolist(), reverse=True)[:3] or [0.0]
    fields = sum(bool(corpus.passages[place].statement.key) for place in selection.best)
    features = comparison.features | {
        "entailment": logit(inference.entailment),
        "neutral": logit(inference.neutral),
        "contradiction": logit(inference.contradiction),
        "doubt": 1 - inference.entailment,
        # New words matter when the meaning is new too, and a clash when NLI sees it too.
        "doubted_share": (1 - inference.entailment) * comparison.features["unasked_share"],
        "confirmed_clash": inference.contradiction * bool(comparison.clashing),
        "similarity": nearest[0],
        "similarity_top3": sum(nearest) / len(nearest),
        "passages": len(selection.best),
        "field_share": fields / max(len(selection.best), 1),
        "has_records": corpus.has_records,
        "corpus_size": math.log1p(len(corpus.passages)),
        "is_item": claim.is_item,
        "leads_in": claim.statement.endswith(":"),
        "about_sources": bool(_ABOUT_THE_SOURCES.search(claim.statement)),
    }
    return GroundingFinding(
        value=1 - inference.entailment,
        evidence=[corpus.evidence(place) for place in shown],
        spans=_in_reply(claim, comparison.absent or wording.new_phrases()),
        clashes=_in_reply(claim, comparison.clashing),
        features={name: float(value) for name, value in features.items()},
        state=inference.state,
    )


def _in_reply(claim: Claim, ranges: list[Range]) -> list[Span]:
    merged: list[Range] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            start, previous_end = merged.pop()
            end = max(end, previous_end)
        merged.append((start, end))
    return [Span(start=claim.start + start, end=claim.start + end) for start, end in merged]
