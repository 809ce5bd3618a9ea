"""From the network's view of the newest turn to its part of the verdict."""

from halu_guard.papers.dialogue.classes import Fault
from halu_guard.signals.base import Reading
from halu_guard.signals.dialogue.signal import DialogueReading
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring

# These signals have heads for these kinds, which point to evidence and err less often.
_BETTER_KNOWN: dict[Fault, str] = {"incoherence": "history", "irrelevance": "relevance"}
_LEAST_DOUBT = 1e-6


def score(reading: Reading, scoring: Scoring) -> Part:
    """The network judges the whole turn; the other parts say which claims are likeliest meant."""
    assert isinstance(reading, DialogueReading)
    on_speaker = scoring.analysis.on_speaker
    faults = reading.faults | {k: 0.0 for k, name in _BETTER_KNOWN.items() if name in scoring.parts}
    if all(on_speaker):
        faults["non_factual"] = 0.0
    value, kind = min(sum(faults.values()), 1), max(faults, key=faults.__getitem__)
    doubts = [
        (_LEAST_DOUBT + sum(part.claims[index].score for part in scoring.parts.values()))
        * (kind != "non_factual" or not is_own)
        for index, is_own in enumerate(on_speaker)
    ]
    top = max(doubts) or 1
    claims = [ClaimVerdict(value * (doubt / top), kind) for doubt in doubts]
    return Part(value, claims, trained_with=reading.trained_with, is_guess=True)
