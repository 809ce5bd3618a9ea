"""Does a reply address what was asked?"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.turns import Content, Node
from halu_guard.evidence.index import Index
from halu_guard.evidence.items import EvidenceList
from halu_guard.signals.base import Finding, Reading
from halu_guard.text.intent import expresses
from halu_guard.text.records import record_statements
from halu_guard.text.tables import Table

_RECENT_TURNS = 4
_CITED_CHARACTERS = 300
_NEAR = 0.25
_GIVEN = ("source", "tool_result", "system", "fact")
_SPOKEN = ("user", "earlier_turn")


@dataclass(frozen=True)
class RelevanceReading(Reading):
    """Relevance is a matter of the whole reply, so `features` are not per claim.

    The head reads `inputs`. `retold` is the share of the reply's words that any turn has had.
    """

    inputs: dict[str, float] = field(default_factory=dict)
    retold: float = 0.0
    describe: Callable[[], dict[str, float]] = dict

    @property
    def features(self) -> dict[str, float]:
        """They go through every record, so they wait until the dialogue network reads them."""
        return self.describe()


class Relevance:
    """Applies when the user has said something."""

    def read(self, analysis: Analysis) -> RelevanceReading | None:
        """A value is the cosine similarity to the user's last turn."""
        evidence = analysis.evidence
        if not any(turn.role == "user" for turn in evidence.turns):
            return None
        turns = [turn for turn in evidence.turns if turn.role != "system"]
        older = [turn for turn in turns[:-_RECENT_TURNS] if turn.role == "user"]
        *earlier, reply = analysis.nodes_of([*older[-1:], *turns[-_RECENT_TURNS:]])
        question = next(node for node in reversed(earlier) if node.turn.role == "user")
        recent = earlier[-_RECENT_TURNS:]
        asked, text = question.content, question.turn.text
        nearness = _nearness(reply.content, asked, [node.content for node in (*recent, question)])
        cited = question.turn.evidence(max(len(text) - _CITED_CHARACTERS, 0), len(text))
        return RelevanceReading(
            [Finding(float(v @ asked.vector), evidence=[cited]) for v in reply.content.vectors],
            nearness["to_question"],
            inputs=nearness | _circumstances(analysis, reply.content, question, recent),
            retold=_drawn(analysis, reply.content, _SPOKEN),
            describe=lambda: nearness | _for_network(analysis, reply, question, recent),
        )


def _for_network(
    analysis: Analysis, reply: Node, question: Node, recent: list[Node]
) -> dict[str, float]:
    asked, text = question.content, question.turn.text
    features = _details(reply.content, asked, [node.content for node in (*recent, question)])
    features |= _swaps(analysis.evidence, reply, question, recent)
    features |= {
        "is_asked": any(expresses(text[said.start : said.end], "request") for said in asked.said),
        "is_short_answer": any(claim.question for claim in analysis.claims),
    }
    return {name: float(value) for name, value in features.items()}


def _circumstances(
    analysis: Analysis, reply: Content, question: Node, recent: list[Node]
) -> dict[str, float]:
    """Signs that a reply which is far from the question fits it all the same."""
    spoken = [node.content for node in reversed(recent) if node.turn.role != "tool"]
    features: dict[str, float] = {
        "open_ended": expresses(question.turn.text, "open_ended"),
        "declines": expresses(analysis.answer, "refusal"),
        # "Describe it." leaves the topic to something that the conversation does not hold.
        "has_topic": any(said.nouns or said.names for one in spoken for said in one.said),
        "has_sources": _has_sources(analysis),
        # "Key points?" is answered in the words of the sources, not in those of the question.
        "drawn_from_sources": _drawn(analysis, reply, _GIVEN),
    }
    return {name: float(value) for name, value in features.items()}


def _has_sources(analysis: Analysis) -> bool:
    return analysis.evidence.ever_had_sources or bool(analysis.judged)


def _drawn(analysis: Analysis, reply: Content, standings: Collection[str]) -> float:
    """The share of the reply's words that evidence of these standings holds."""
    given = [item for item in analysis.evidence.items if item.standing in standings]
    index = analysis.judged[0].index if analysis.judged else Index(given)
    held = sum(
        any(index.entries[place].item.standing in standings for place in index.holding(stem))
        for stem in reply.stems
    )
    return held / (len(reply.stems) + 1)


def _nearness(reply: Content, asked: Content, recent: list[Content]) -> dict[str, float]:
    vectors = [reply.vector, *reply.vectors]
    return {
        "to_question": float(reply.vector @ asked.vector),
        "to_recent": max(float(vector @ other.vector) for vector in vectors for other in recent),
        "new_words": math.log1p(len(reply.stems.difference(*(other.stems for other in recent)))),
        "question_length": math.log1p(min(len(asked.stems), 12)),
    }


def _details(reply: Content, asked: Content, recent: list[Content]) -> dict[str, float]:
    vectors = [reply.vector, *reply.vectors]
    return {
        "best_to_question": max(
            float(a @ b) for a in vectors for b in (asked.vector, *asked.vectors)
        ),
        "far_from_all": max(1 - _nearness(reply, asked, recent)["to_recent"] / _NEAR, 0),
        "question_covered": len(reply.stems & asked.stems) / max(len(asked.stems), 1),
        "shares_with_question": bool(reply.stems & asked.stems),
        "shares_with_recent": any(reply.stems & other.stems for other in recent),
        "reply_length": math.log1p(min(len(reply.stems), 30)),
        "is_personal": any("speaker" in said.persons for said in reply.said),
    }


def _swaps(
    evidence: EvidenceList, reply: Node, question: Node, recent: list[Node]
) -> dict[str, float]:
    """Signs that the reply is about another day, place or record than the one that was meant."""
    asked = [q for said in question.content.said for q in said.quantities]
    given = [q for said in reply.content.said for q in said.quantities]
    kept = {a.dimension for a in asked if any(q.follows_from(a) for q in given)}
    dimensions = {a.dimension for a in asked} & {q.dimension for q in given}
    sources = [*evidence.documents, *evidence.tool_results]
    table = Table(record_statements(item.text) or [] for item in sources)
    features: dict[str, float] = {
        "values_kept": bool(kept),
        "values_swapped": bool(dimensions - kept - {"number"}),
    }
    said = table.mentions(reply.turn.text)
    spoken = [node.turn.text for node in recent if node.turn.role != "tool"]
    for name, about in (("asked", [question.turn.text]), ("recent", spoken)):
        named = [mention for text in about for mention in table.mentions(text)]
        same = {c for m in said for n in named if m.value == n.value for c in m.columns}
        both = {c for m in said for n in named for c in m.columns & n.columns}
        rows = {row for mention in named for row in mention.rows}
        features[f"{name}_cell_kept"] = bool(same)
        features[f"{name}_cell_swapped"] = bool(both - same)
        features[f"{name}_row_left"] = bool(rows) and any(not m.rows & rows for m in said)
    return features
