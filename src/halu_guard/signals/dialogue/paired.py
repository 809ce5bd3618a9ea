"""What a stored network of format version 1 reads in the judge's place: NLI on pairs of texts."""

from collections import defaultdict
from collections.abc import Mapping

from halu_guard.annotate.analysis import Analysis
from halu_guard.papers.dialogue.window import Features
from halu_guard.papers.formulas.projections import logit
from halu_guard.signals.base import Reading
from halu_guard.signals.coherence.signal import CoherenceReading
from halu_guard.signals.dialogue.comparison import Comparison
from halu_guard.signals.history.pairs import Pair
from halu_guard.signals.history.signal import HistoryFinding
from halu_guard.text.words import spaced

_OF_WORST_PAIR = ("agreed", "values_clash", "names_clash")
_BLANK = dict.fromkeys((*_OF_WORST_PAIR, "contradiction", "entailment"), 0.0)
_NLI_CHARACTERS = 300


def by_pairs(analysis: Analysis, readings: Mapping[str, Reading]) -> Comparison:
    """From the pairs that `history` and `coherence` compared, and the question with the reply."""
    findings = readings["history"].findings
    pairs = [pair for one in findings if isinstance(one, HistoryFinding) for pair in one.pairs]
    newest = {"contradicts_itself": 0.0} | _against_question(analysis)
    if isinstance(coherence := readings.get("coherence"), CoherenceReading):
        both = coherence.contradiction
        newest["contradicts_itself"] = max(min(both[a, b], both[b, a]) for a, b in both)
    for role in ("assistant", "user"):
        own = [pair for pair in pairs if pair.witness.role == role]
        newest[f"against {role}"] = max((p.features["agreed"] for p in own), default=0)
        newest[f"with {role}"] = max((p.inference.entailment for p in own), default=0)
    by_place = defaultdict(list)
    for pair in pairs:
        by_place[pair.witness.place].append(pair)
    edges = {place: _edge(own) for place, own in by_place.items()}
    return Comparison(newest, edges, _BLANK, "contradiction")


def _edge(pairs: list[Pair]) -> Features:
    worst = max(pairs, key=lambda pair: pair.features["agreed"])
    return {name: worst.features[name] for name in _OF_WORST_PAIR} | {
        "contradiction": max(pair.inference.contradiction for pair in pairs),
        "entailment": max(pair.inference.entailment for pair in pairs),
    }


def _against_question(analysis: Analysis) -> Features:
    asked = [turn.text for turn in analysis.evidence.turns if turn.role == "user"]
    if not asked:
        return {}
    texts = (spaced(asked[-1][-_NLI_CHARACTERS:]), spaced(analysis.answer[:_NLI_CHARACTERS]))
    (inference,) = analysis.models.nli.judge([texts])
    return {
        "relevance entailment": logit(inference.entailment),
        "relevance contradiction": logit(inference.contradiction),
    }
