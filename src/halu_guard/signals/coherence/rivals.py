"""Find the claims of a reply that may contradict each other, and have the judge read them.

Each step is dearer than the one before, and gets fewer pairs.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.claims import Claim
from halu_guard.evidence.index import Index
from halu_guard.evidence.items import Item
from halu_guard.evidence.matching import match_claim
from halu_guard.evidence.questions import question_of
from halu_guard.models.judge import Judge, Judgement
from halu_guard.models.judge_network import Question
from halu_guard.models.nli import NliModel
from halu_guard.papers.formulas.projections import logit
from halu_guard.schema.deadline import stop_if_late
from halu_guard.text.intent import expresses

# Code outside a fence, or a step of a calculation: an operator, a tag, or a statement's end.
_NOTATION = re.compile(r"[={}]|</?\w+>|\w\[|;$")
_NEAR = 0.3
_PER_CLAIM = 2
_SCREENED = 4
_JUDGED = 2
# The log-odds of a contradiction below which a pair is read no further.
_FAINT = -1
_LONGEST_QUESTION = 200
_FICTION = ["Write a poem.", "Write a story.", "Write song lyrics.", "Pretend to be a character."]


@dataclass(frozen=True)
class Rival:
    """The places of two claims, and what a head reads of them."""

    earlier: int
    later: int
    features: dict[str, float]


class Rivals:
    """`screen` is a small NLI model, and `judge` the judge of the conversation."""

    def __init__(self, screen: NliModel, judge: Judge, described: Mapping[str, str]) -> None:
        self._screen, self._judge = screen, judge
        digest = judge.adapter.digest if judge.adapter else ""
        self.models = {"screen": PurePath(screen.name).name, "judge": digest, **described}

    def find(self, analysis: Analysis) -> list[Rival]:
        """The few pairs that are near in meaning, and in which both models see a conflict."""
        if len(analysis.claims) < 2:
            return []
        near = _near_pairs(analysis)
        forward = _contradictions(self._screen, analysis, near)
        seen = [pair for pair in near if forward[pair] >= 0]
        backward = _contradictions(self._screen, analysis, [(b, a) for a, b in seen])
        both = {
            (a, b): (forward[a, b], backward[b, a]) for a, b in seen if backward[b, a] >= _FAINT
        }
        chosen = sorted(both, key=lambda pair: -sum(both[pair]))[:_JUDGED]
        answers = self._judge.judge([_question(analysis, *pair) for pair in chosen])
        return [
            Rival(*pair, _features(analysis, *pair, answer))
            for pair, answer in zip(chosen, answers, strict=True)
            if logit(answer.contradicted) >= _FAINT
        ]


def may_conflict(analysis: Analysis, earlier: int, later: int) -> bool:
    """Lines of code differ, and so does a claim from one that the reply has taken back."""
    first, second = analysis.claims[earlier], analysis.claims[later]
    if _NOTATION.search(first.text) or _NOTATION.search(second.text):
        return False
    return not expresses(analysis.nodes[-1].turn.text[first.end : second.end], "correction")


def _contradictions(
    model: NliModel, analysis: Analysis, pairs: Sequence[tuple[int, int]]
) -> dict[tuple[int, int], float]:
    """The log-odds that the first claim of a pair contradicts the second."""
    said = [(analysis.claims[a].statement, analysis.claims[b].statement) for a, b in pairs]
    return dict(zip(pairs, (logit(one.contradiction) for one in model.judge(said)), strict=True))


def _near_pairs(analysis: Analysis) -> list[tuple[int, int]]:
    """Items of a list are often alternatives, so no two of them are a pair."""
    vectors = analysis.nodes[-1].content.vectors
    is_item = np.array([claim.is_item for claim in analysis.claims])

    def nearest() -> Iterator[tuple[float, int, int]]:
        for later in range(1, len(vectors)):
            nearness = vectors[:later] @ vectors[later] * ~(is_item[:later] & is_item[later])
            for earlier in np.argsort(-nearness)[:_PER_CLAIM].tolist():
                yield float(nearness[earlier]), earlier, later

    pairs: list[tuple[int, int]] = []
    for nearness, earlier, later in sorted(nearest(), reverse=True):
        stop_if_late()
        if nearness < _NEAR or len(pairs) == _SCREENED:
            break
        if may_conflict(analysis, earlier, later):
            pairs.append((earlier, later))
    return pairs


def _question(analysis: Analysis, earlier: int, later: int) -> Question:
    """The earlier claim stands as an earlier turn, which is what the judge has learnt to read."""
    first, second = analysis.claims[earlier], analysis.claims[later]
    asked = (analysis.evidence.question or "")[:_LONGEST_QUESTION]
    items = [Item(_with_context(first), "earlier_turn", "response", is_current=False)]
    index = Index(items + [Item(asked, "user", "prompt")] * bool(asked.strip()))
    context = second.context.replace(first.statement, "").strip()
    every = list(range(len(index.entries)))
    match = match_claim(
        index, second.text, second.statement, context, asked, select=lambda *_: [*every]
    )
    return question_of(match, index)


def _with_context(claim: Claim) -> str:
    return f"{claim.context} {claim.statement}".strip()


def _features(analysis: Analysis, earlier: int, later: int, answer: Judgement) -> dict[str, float]:
    first, second = analysis.claims[earlier], analysis.claims[later]
    views = _contradictions(analysis.models.nli, analysis, [(earlier, later), (later, earlier)])
    features = {
        "denied": logit(answer.contradicted),
        "mutual": min(views.values()),
        "other_heading": _heading(first) != _heading(second),
        "changes": expresses(analysis.nodes[-1].turn.text[first.end : second.end], "change"),
        "quotes": any(mark in claim.statement for claim in (first, second) for mark in '"“'),
        "fiction": _asks_for_fiction(analysis),
    }
    return {name: float(value) for name, value in features.items()}


def _heading(claim: Claim) -> str:
    """What a claim stands under, without the sentence that it leans on."""
    return claim.context.rpartition(":")[0]


def _asks_for_fiction(analysis: Analysis) -> float:
    """How near in meaning the request is to one for a poem or a story."""
    request = analysis.nodes[-1].answers
    if request is None or not request.said:
        return 0.0
    return float((analysis.models.embedder.embed(_FICTION) @ request.vectors.T).max())
