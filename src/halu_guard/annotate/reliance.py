"""Signs that a claim builds on an earlier one, with the judge's doubt as paper 1's uncertainty."""

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.graph.triples import entities
from halu_guard.annotate.judged import Judged
from halu_guard.evidence.matching import Mark
from halu_guard.papers.formulas.projections import logit, sigmoid
from halu_guard.papers.formulas.uncertainty import (
    Relation,
    entity_uncertainty,
    propagated_uncertainty,
)
from halu_guard.text.sentences import Range
from halu_guard.text.words import find_words, stems

_DOUBTED = 0.5


def may_rely(analysis: Analysis, earlier: int, later: int) -> bool:
    """Whether the later claim follows the other, is linked to it, or takes up a word in doubt."""
    first, second = analysis.judged[earlier], analysis.judged[later]
    if first.judgement is None or second.judgement is None:
        return False
    if later == earlier + 1 or (earlier, later) in analysis.links:
        return True
    doubts = _word_doubts(first)
    return any(doubts.get(stem, 0) >= _DOUBTED for stem in stems(second.match.statement))


def reliance_features(analysis: Analysis, earlier: int, later: int) -> dict[str, float]:
    """For two claims that `may_rely`. No model runs: all is known from the judge's answers."""
    first, second = analysis.judged[earlier], analysis.judged[later]
    assert second.judgement
    match, doc = second.match, analysis.docs[later]
    words = [mark for *_, mark in match.marks if Mark.PLAIN < mark < Mark.BEST_EVIDENCE]
    features = {
        "inherited": _inherited(analysis, _word_doubts(first), later),
        "is_next": later == earlier + 1,
        "is_item": second.claim.is_item,
        "on_listener": any("Person=2" in token.morph for token in doc),
        "fault": logit(second.judgement.doubt),
        "backed": logit(second.judgement.supported),
        "best_share": len(match.marked(Mark.WORD_IN_BEST, Mark.VALUE_IN_BEST)) / (len(words) + 1),
    }
    return {name: float(value) for name, value in features.items()}


def _word_doubts(judged: Judged) -> dict[str, float]:
    """For each stem, how likely the judge finds the fault to lie in it."""
    tokens, doubts = judged.judgement.words if judged.judgement else (), dict[str, float]()
    for word in (one for one in find_words(judged.match.statement) if one.content):
        own = (
            sigmoid(odds) for start, end, odds in tokens if start < word.end and word.start < end
        )
        doubts[word.stem] = max([doubts.get(word.stem, 0.0), *own])
    return doubts


def _inherited(analysis: Analysis, doubts: dict[str, float], place: int) -> float:
    """Eq. 2-4 over the doubt that a claim's entities had earlier. All attention weights are 1."""
    text, triples = analysis.claims[place].text, analysis.triples[place]

    def doubt(where: Range) -> float:
        return max((doubts.get(stem, 0.0) for stem in stems(text[slice(*where)])), default=0.0)

    found = entities(analysis.docs[place])
    passed_on = [
        propagated_uncertainty(
            [Relation(doubt(one.subject), 1, 1, 1) for one in triples if one.object == entity]
        )
        for entity in found
    ]
    weight = analysis.models.settings.propagation_weight
    return entity_uncertainty(list(map(doubt, found)), passed_on, propagation_weight=weight) or 0.0
