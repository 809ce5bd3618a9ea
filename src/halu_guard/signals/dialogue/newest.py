"""What the other signals found in the newest turn, as features of its node."""

import math
from collections.abc import Mapping
from statistics import fmean

from halu_guard.annotate.turns import Node
from halu_guard.papers.dialogue.window import Features
from halu_guard.signals.base import Reading
from halu_guard.signals.coherence.signal import CoherenceReading
from halu_guard.signals.history.signal import HistoryFinding
from halu_guard.signals.relevance.signal import RelevanceReading
from halu_guard.text.intent import expresses

# The longest dialogue in training; a later turn is not taken to be safer still.
_LAST_PLACE = 20


def newest_features(nodes: list[Node], readings: Mapping[str, Reading]) -> Features:
    """Without a proxy or a question, their features are left out."""
    features = _wording(nodes) | _history(readings["history"])
    features |= dict.fromkeys(("contradicts_itself", "has_sums", "wrong_sum"), 0.0)
    if relevance := readings.get("relevance"):
        assert isinstance(relevance, RelevanceReading)
        features |= {f"relevance {name}": value for name, value in relevance.features.items()}
    if uncertainty := readings.get("uncertainty"):
        rows = [finding.features for finding in uncertainty.findings if finding.features]
        for name in rows[0] if rows else ():
            features[f"mean {name}"] = fmean(row[name] for row in rows)
            features[f"most {name}"] = max(row[name] for row in rows)
    if isinstance(coherence := readings.get("coherence"), CoherenceReading):
        both = coherence.contradiction
        features["contradicts_itself"] = max(min(both[a, b], both[b, a]) for a, b in both)
    if arithmetic := readings.get("arithmetic"):
        features |= {"has_sums": 1.0, "wrong_sum": bool(arithmetic.value)}
    return features


def _history(reading: Reading) -> Features:
    pairs = [p for f in reading.findings if isinstance(f, HistoryFinding) for p in f.pairs]
    features = {}
    for role in ("assistant", "user"):
        own = [pair for pair in pairs if pair.witness.role == role]
        features[f"against {role}"] = max((p.features["agreed"] for p in own), default=0)
        features[f"with {role}"] = max((p.inference.entailment for p in own), default=0)
    return features


def _wording(nodes: list[Node]) -> Features:
    *earlier, reply = nodes
    said, text = reply.content.said, reply.turn.text
    values = {q.written for one in said for q in one.quantities}
    asked = {
        q.written for one in (reply.answers.said if reply.answers else ()) for q in one.quantities
    }
    recent = [node.content for node in earlier[-_LAST_PLACE:]]
    heard = frozenset[str]().union(*(content.stems for content in recent))
    own = [node.content for node in earlier[-_LAST_PLACE:] if node.turn.role == "assistant"]
    return {
        "place": math.log(min(len(nodes), _LAST_PLACE)),
        "is_first": not own,
        "claims": math.log(len(said)),
        "new_names": math.log1p(len({name for one in said for name in one.names} - heard)),
        "new_values": math.log1p(len(values - asked)),
        "asked_values": math.log1p(len(asked)),
        "unused_values": math.log1p(len(asked - values)),
        "years": math.log1p(sum(q.dimension == "year" for one in said for q in one.quantities)),
        "fractions": any(value % 1 for value in values - asked),
        "repeats": max((float(c.vector @ reply.content.vector) for c in own), default=0),
        "negated": fmean(one.negated for one in said),
        "past": fmean(one.is_past for one in said),
        "hedged": fmean(expresses(one.wording, "hedge") for one in said),
        "regrets": expresses(text, "regret"),
    }
