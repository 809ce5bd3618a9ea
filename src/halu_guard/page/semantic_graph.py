"""A reply's semantic graph: claims and their links, and within each claim its triples."""

from collections import defaultdict
from dataclasses import dataclass

from halu_guard.page.lanes import Edge, Slice, slices
from halu_guard.page.passages import Piece, piece_at
from halu_guard.schema.report import Report, Sentence

# Uncertainty has no upper end. Most claims lie below this, so that most replies share a scale.
_USUAL_UNCERTAINTY = 20.0


@dataclass(frozen=True)
class ClaimNode:
    """`relations` holds each subject's verbs and objects. `share` is the length of the bar."""

    sentence: Sentence
    picture: Slice
    relations: dict[Piece, list[tuple[Piece, Piece]]]
    uncertainty: float | None
    share: float


def semantic_graph(report: Report) -> list[ClaimNode]:
    """A node for each claim; none if the report has nothing to draw."""
    sentences = report.sentences
    values = [sentence.signals.get("uncertainty") for sentence in sentences]
    if not any(values) and not any(one.triples or one.links for one in sentences):
        return []
    edges = [
        Edge(earlier, later, "link")
        for later, sentence in enumerate(sentences)
        for earlier in sentence.links
    ]
    scale = max([_USUAL_UNCERTAINTY, *filter(None, values)])
    return [
        ClaimNode(sentence, picture, _relations(sentence), value, (value or 0) / scale)
        for sentence, picture, value in zip(
            sentences, slices(len(sentences), edges), values, strict=True
        )
    ]


def _relations(sentence: Sentence) -> dict[Piece, list[tuple[Piece, Piece]]]:
    relations = defaultdict(list)
    for triple in sentence.triples:
        relations[piece_at(sentence, triple.subject)].append(
            (piece_at(sentence, triple.verb), piece_at(sentence, triple.object))
        )
    return dict(relations)
