"""Does a reply address what was asked?"""

import math
from dataclasses import dataclass, field

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.turns import Content, Node
from halu_guard.evidence.index import Index
from halu_guard.evidence.items import EvidenceList
from halu_guard.models.nli import NliModel
from halu_guard.papers.formulas.projections import logit
from halu_guard.signals.base import Finding, Reading
from halu_guard.text.intent import expresses
from halu_guard.text.records import record_statements
from halu_guard.text.tables import Table
from halu_guard.text.words import spaced

_RECENT_TURNS = 4
_NLI_CHARACTERS = 300
_NEAR = 0.25
_FOR_THE_HEAD = ("to_question", "to_recent", "new_words", "question_length")
_GIVEN = ("source", "tool_result", "system", "fact")


@dataclass(frozen=True)
class RelevanceReading(Reading):
    """Relevance is a matter of the whole reply, so `features` are not per claim.

    The dialogue network reads those, and the head reads `inputs`.
    """

    features: dict[str, float] = field(default_factory=dict)
    inputs: dict[str, float] = field(default_factory=dict)


class Relevance:
    """Applies when the user has said something."""

    def __init__(self, nli: NliModel) -> None:
        self._nli = nli

    def read(self, analysis: Analysis) -> RelevanceReading | None:
        """A value is the cosine similarity to the user's last turn."""
        response, evidence = analysis.answer, analysis.evidence
        if not any(turn.role == "user" for turn in evidence.turns):
            return None
        turns = [turn for turn in evidence.turns if turn.role != "system"]
        older = [turn for turn in turns[:-_RECENT_TURNS] if turn.role == "user"]
        *earlier, reply = analysis.nodes_of([*older[-1:], *turns[-_RECENT_TURNS:]])
        question = next(node for node in reversed(earlier) if node.turn.role == "user")
        recent = earlier[-_RECENT_TURNS:]
        asked, text = question.content, question.turn.text
        features = _nearness(reply.content, asked, [node.content for node in (*recent, question)])
        features |= _swaps(evidence, reply, question, recent)
        features |= {
            "is_asked": any(
                expresses(text[said.start : said.end], "request") for said in asked.said
            ),
            "is_short_answer": any(claim.question for claim in analysis.claims),
        }
        # Only the dialogue network reads this pass, and it has no say beside sources.
        if not _has_sources(analysis):
            (inference,) = self._nli.judge(
                [(spaced(text[-_NLI_CHARACTERS:]), spaced(response[:_NLI_CHARACTERS]))]
            )
            features["entailment"] = logit(inference.entailment)
            features["contradiction"] = logit(inference.contradiction)
        cited = question.turn.evidence(max(len(text) - _NLI_CHARACTERS, 0), len(text))
        return RelevanceReading(
            [Finding(float(v @ asked.vector), evidence=[cited]) for v in reply.content.vectors],
            features["to_question"],
            features={name: float(value) for name, value in features.items()},
            inputs={name: features[name] for name in _FOR_THE_HEAD}
            | _circumstances(analysis, reply.content, question, recent),
        )


def _circumstances(
    analysis: Analysis, reply: Content, question: Node, recent: list[Node]
) -> dict[str, float]:
    """Signs that a reply which is far from the question fits it all the same."""
    features: dict[str, float] = {
        "open_ended": expresses(question.turn.text, "open_ended"),
        "declines": expresses(analysis.answer, "refusal"),
        # "Describe it." leaves the topic to something that the conversation does not hold.
        "has_topic": any(said.nouns or said.names for node in recent for said in node.content.said),
        "has_sources": _has_sources(analysis),
        # "Key points?" is answered in the words of the sources, not in those of the question.
        "drawn_from_sources": _drawn(analysis, reply),
    }
    return {name: float(value) for name, value in features.items()}


def _has_sources(analysis: Analysis) -> bool:
    return analysis.evidence.ever_had_sources or bool(analysis.judged)


def _drawn(analysis: Analysis, reply: Content) -> float:
    """The share of the reply's words that the sources or the system prompt hold."""
    given = [item for item in analysis.evidence.items if item.standing in _GIVEN]
    index = analysis.judged[0].index if analysis.judged else Index(given)
    held = sum(
        any(index.entries[place].item.standing in _GIVEN for place in index.holding.get(stem, ()))
        for stem in reply.stems
    )
    return held / (len(reply.stems) + 1)


def _nearness(reply: Content, asked: Content, recent: list[Content]) -> dict[str, float]:
    vectors = [reply.vector, *reply.vectors]
    to_recent = max(float(vector @ other.vector) for vector in vectors for other in recent)
    heard = frozenset[str]().union(*(other.stems for other in recent))
    return {
        "to_question": float(reply.vector @ asked.vector),
        "best_to_question": max(
            float(a @ b) for a in vectors for b in (asked.vector, *asked.vectors)
        ),
        "to_recent": to_recent,
        "far_from_all": max(1 - to_recent / _NEAR, 0),
        "question_covered": len(reply.stems & asked.stems) / max(len(asked.stems), 1),
        "shares_with_question": bool(reply.stems & asked.stems),
        "shares_with_recent": bool(reply.stems & heard),
        "new_words": math.log1p(len(reply.stems - heard)),
        "question_length": math.log1p(min(len(asked.stems), 12)),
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
