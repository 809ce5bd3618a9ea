"""The judge's verdict on the newest turn, as edges from the turns that it read."""

from dataclasses import dataclass

import numpy as np

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.turns import Node
from halu_guard.models.judge import Judgement
from halu_guard.papers.dialogue.window import Features
from halu_guard.papers.formulas.projections import logit
from halu_guard.schema.report import Evidence
from halu_guard.signals.base import Reading
from halu_guard.signals.history.judging import judge_against_turns
from halu_guard.signals.history.signal import HistoryFinding

# One question a turn, and only on a matter that was spoken of, keeps training cheap.
_SAME_MATTER = 0.7
UNREAD = dict.fromkeys(("read", "read_first", "denied", "unbacked", "backed"), 0.0)
_UNASKED = Judgement(0.0, 0.0, 0.0, truncated=False)
_LOWEST_ODDS = -6.0


@dataclass(frozen=True)
class Comparison:
    """What comparing the newest turn with the earlier ones gave.

    Attributes:
        newest: Features of the newest turn's node.
        edges: Those of its edge from each turn that it was compared with, by that turn's place.
        blank: The same features on any other edge.
        conflict: The name of the one that says how far two turns conflict.
    """

    newest: Features
    edges: dict[int, Features]
    blank: Features
    conflict: str


def by_judge(analysis: Analysis, history: Reading | None = None) -> Comparison:
    """By the claim that is nearest to an earlier statement. `history` has mostly asked already."""
    place, nearness = nearest_claim(analysis.nodes)
    answer, read = _answer(analysis, place, history) if nearness >= _SAME_MATTER else (None, [])
    said = answer or _UNASKED
    verdict = {"denied": said.contradicted, "unbacked": said.unsupported, "backed": said.supported}
    turns = [turn for passage in read for turn in _holding(passage, analysis.nodes[:-1])]
    edges = {n: {"read": 1.0, "read_first": float(n == turns[0])} | verdict for n in turns}
    newest = {
        "nearest statement": nearness,
        "judge asked": float(answer is not None),
        "judge doubt": said.doubt,
        "judge denied": max(logit(said.contradicted), _LOWEST_ODDS),
        "judge unbacked": max(logit(said.unsupported), _LOWEST_ODDS),
        "judge backed": said.supported,
    }
    return Comparison(newest, edges, UNREAD, "denied")


def nearest_claim(nodes: list[Node]) -> tuple[int, float]:
    """Its place and its cosine similarity. Of users' words, those about themselves count."""
    earlier = [
        vector
        for node in nodes[:-1]
        for said, vector in zip(node.content.said, node.content.vectors, strict=True)
        if node.turn.role != "user" or ("listener" in said.persons and "?" not in said.wording)
    ]
    if not earlier:
        return 0, 0.0
    nearness = (nodes[-1].content.vectors @ np.transpose(earlier)).max(1)
    return int(nearness.argmax()), float(nearness.max())


def _answer(
    analysis: Analysis, place: int, history: Reading | None
) -> tuple[Judgement | None, list[Evidence]]:
    """The judge's answer on one claim, and the passages that it read, best first."""
    known = history.findings[place] if history else None
    if isinstance(known, HistoryFinding) and known.judgement:
        return known.judgement, known.read
    judge, wanted = analysis.models.history_judge, [n == place for n in range(len(analysis.found))]
    judged = judge_against_turns(analysis, wanted, judge)[place] if judge else None
    if judged is None:
        return None, []
    return judged.judgement, [judged.index.entries[n].evidence() for n in judged.match.read]


def _holding(passage: Evidence, nodes: list[Node]) -> list[int]:
    """The place of its turn, or nothing for a fact or one of this turn's documents."""
    return [n for n, node in enumerate(nodes) if any(i.holds(passage) for i in node.turn.items)]
