"""The grounding signal: retrieval, NLI and comparison, for every claim of a reply."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.claims import Claim
from halu_guard.evidence.comparison import Comparison, in_reply
from halu_guard.evidence.corpus import Corpus
from halu_guard.evidence.fields import compare_fields
from halu_guard.evidence.items import Turn
from halu_guard.evidence.judging import Judged, judge
from halu_guard.evidence.rows import compare_rows, topic
from halu_guard.evidence.values import compare_values
from halu_guard.evidence.wording import Wording
from halu_guard.models.embedder import Embedder
from halu_guard.models.nli import Inference, NliModel
from halu_guard.papers.formulas.projections import logit
from halu_guard.schema.report import Notice, Span
from halu_guard.signals.base import Finding, Reading
from halu_guard.text.tables import Mention
from halu_guard.text.words import find_words

_SHOWN_PASSAGES = 3
_ABOUT_THE_SOURCES = re.compile(
    r"\b(?:passages?|documents?|provided|mentioned|information)\b", re.I
)


@dataclass(frozen=True)
class GroundingFinding(Finding):
    """`spans` are the words that the sources lack; `clashes` are those that they say otherwise.

    `appeal` has the first judge's features as the second found them, if that was asked.
    """

    clashes: list[Span] = field(default_factory=list)
    appeal: dict[str, float] = field(default_factory=dict)


class Grounding:
    """Applies when this turn has sources, even an empty list of them, or tool results."""

    def __init__(self, judges: Sequence[NliModel], embedder: Embedder, appeal_below: float) -> None:
        self._judges = judges
        self._appeal_below = appeal_below
        # With no judge, embedding the sources would be most of the work.
        self._embedder = embedder if judges else None

    def read(self, analysis: Analysis) -> Reading | None:
        """A claim's value is one minus its entailment, or with no judge its share of new words."""
        if not analysis.evidence.has_sources:
            return None
        items, turns = analysis.evidence.backing, analysis.evidence.turns
        everything = Corpus(items, self._embedder)
        judged = self._judge(analysis.claims, everything)
        # The user's words can back a claim, but not against what the sources say.
        echoes = [index for index, one in enumerate(judged) if _rests_on_user(one)]
        if echoes:
            sources = Corpus([item for item in items if item.standing != "user"], self._embedder)
            again = self._judge([analysis.claims[index] for index in echoes], sources)
            for index, one in zip(echoes, again, strict=True):
                if one.selection.best and one.inference and one.inference.contradiction >= 0.5:
                    judged[index] = one
        asked = _asked(turns)
        context = topic(turns, everything.table)
        findings: list[Finding] = [
            _finding(analysis, index, one, asked, context) for index, one in enumerate(judged)
        ]
        warnings = []
        if cut := sum(one.inference.truncated for one in judged if one.inference):
            message = f"{cut} claim(s) with their evidence were longer than the NLI model reads."
            warnings.append(Notice(code="truncated", message=message))
        return Reading(findings, max(finding.value or 0 for finding in findings), warnings)

    def _judge(self, claims: list[Claim], corpus: Corpus) -> list[Judged]:
        def is_doubted(place: int, one: Judged) -> bool:
            """The small judge can be sure and wrong, and has seen few bare answers."""
            claim = claims[place]
            if claim.question or (one.inference and one.inference.entailment < self._appeal_below):
                return True
            values = compare_values(claim, corpus, one.selection.best)
            fields = compare_fields(claim.text, find_words(claim.text), corpus)
            return bool(values.clashing or fields.clashing or fields.absent)

        statements = [claim.statement for claim in claims]
        vectors = self._embedder.embed(statements) if self._embedder else [None] * len(claims)
        return judge(statements, list(vectors), corpus, self._judges, is_doubted)


def _asked(turns: Sequence[Turn]) -> set[str]:
    """The question's stems. One such as "And now?" names nothing, and repeats the one before."""
    asked: set[str] = set()
    for turn in [turn for turn in reversed(turns) if turn.role == "user"][:2]:
        words = find_words(turn.text)
        asked |= {word.stem for word in words}
        if any(word.content for word in words):
            break
    return asked


def _rests_on_user(judged: Judged) -> bool:
    cited = (judged.corpus.owners[place] for place in judged.selection.best[:2])
    is_entailed = judged.inference is not None and judged.inference.entailment >= 0.5
    return is_entailed and any(owner.standing == "user" for owner in cited)


def _finding(
    analysis: Analysis, index: int, judged: Judged, asked: set[str], context: list[Mention]
) -> GroundingFinding:
    corpus, selection = judged.corpus, judged.selection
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
    features = comparison.features | _inferred(judged.inference, comparison)
    features |= {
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
    features = {name: float(value) for name, value in features.items()}
    return GroundingFinding(
        value=features.get("doubt", features["unasked_share"]),
        evidence=[corpus.evidence(place) for place in shown],
        spans=in_reply(claim, comparison.absent or wording.new_phrases()),
        clashes=in_reply(claim, comparison.clashing),
        features=features,
        appeal=_inferred(judged.appeal, comparison),
    )


def _inferred(inference: Inference | None, comparison: Comparison) -> dict[str, float]:
    if inference is None:
        return {}
    return {
        "entailment": logit(inference.entailment),
        "neutral": logit(inference.neutral),
        "contradiction": logit(inference.contradiction),
        "doubt": 1 - inference.entailment,
        # New words matter when the meaning is new too, and a clash when NLI sees it too.
        "doubted_share": (1 - inference.entailment) * comparison.features["unasked_share"],
        "confirmed_clash": inference.contradiction * bool(comparison.clashing),
    }
