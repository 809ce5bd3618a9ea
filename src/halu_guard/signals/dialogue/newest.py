"""What the other signals found in the newest turn, as features of its node."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.turns import Node
from halu_guard.evidence.items import Turn
from halu_guard.papers.dialogue.window import Features
from halu_guard.signals.base import Reading
from halu_guard.signals.relevance.signal import RelevanceReading
from halu_guard.text.intent import expresses
from halu_guard.text.persons import persons
from halu_guard.text.quantities import find_quantities

# The longest dialogue in training; a later turn is not taken to be safer still.
_LAST_PLACE = 20
_RECENT_TURNS = 6
_MIDDLE_PLACE = 7
_OPENING_CHARACTERS = 600


def newest_features(analysis: Analysis, readings: Mapping[str, Reading]) -> Features:
    """Without a proxy or a question, their features are left out."""
    features = _wording(analysis.nodes) | {"on_speaker": fmean(analysis.on_speaker)}
    features |= setting(analysis.evidence.turns, features)
    features |= {"has_sums": 0.0, "wrong_sum": 0.0}
    if relevance := readings.get("relevance"):
        assert isinstance(relevance, RelevanceReading)
        features |= {f"relevance {name}": value for name, value in relevance.features.items()}
    if uncertainty := readings.get("uncertainty"):
        rows = [finding.features for finding in uncertainty.findings if finding.features]
        for name in rows[0] if rows else ():
            features[f"mean {name}"] = fmean(row[name] for row in rows)
            features[f"most {name}"] = max(row[name] for row in rows)
    if arithmetic := readings.get("arithmetic"):
        features |= {"has_sums": 1.0, "wrong_sum": bool(arithmetic.value)}
    return features


def setting(turns: Sequence[Turn], newest: Features) -> Features:
    """What kind of conversation it is, alone and by how far it has got.

    An answer to a quiz is likeliest wrong at once, a calculation midway, and small talk late.
    """
    opening = next((turn.text[:_OPENING_CHARACTERS] for turn in turns if turn.role == "user"), "")
    recent = turns[-_RECENT_TURNS:]
    spoken_of = [persons(turn.text) for turn in recent if turn.role != "tool"]
    own = [turn.text for turn in recent if turn.role == "assistant"]
    kind: Features = {
        "opening asks": "?" in opening,
        "opening values": math.log1p(len(find_quantities(opening))),
        "opening length": math.log1p(len(opening.split())),
        "talk asks": sum("?" in text for text in own) / max(len(own), 1),
    }
    for person in ("speaker", "listener"):
        kind[f"opening {person}"] = person in persons(opening)
        kind[f"talk {person}"] = sum(person in one for one in spoken_of) / len(recent)
    stages = {
        "": 1,
        " first": newest["is_first"],
        " late": newest["place"] - math.log(_MIDDLE_PLACE),
    }
    return {name + at: float(x * by) for name, x in kind.items() for at, by in stages.items()}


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
