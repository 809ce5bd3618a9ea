"""From the network's view of the newest turn to its part of the verdict."""

from halu_guard.papers.dialogue.classes import Fault
from halu_guard.signals.base import Reading
from halu_guard.signals.dialogue.signal import DialogueReading
from halu_guard.signals.scoring import ClaimVerdict, Part, Scoring

# The network reads these signals' raw values, but has seen too few corrections and open requests
# to tell them from faults. So it is never surer of such a fault than their own heads are.
_BETTER_KNOWN: dict[Fault, tuple[str, ...]] = {
    "incoherence": ("history", "coherence"),
    "irrelevance": ("relevance",),
}


def score(reading: Reading, scoring: Scoring) -> Part:
    """The network judges the whole turn; the other parts say which claims are likeliest meant."""
    assert isinstance(reading, DialogueReading)
    faults = dict(reading.faults)
    for fault, names in _BETTER_KNOWN.items():
        if found := [scoring.parts[name].score for name in names if name in scoring.parts]:
            faults[fault] = min(faults[fault], max(found))
    doubts = [
        sum(part.claims[index].score for part in scoring.parts.values())
        for index in range(len(reading.findings))
    ]
    value, top = min(sum(faults.values()), 1), max(doubts)
    kind = max(faults, key=faults.__getitem__)
    claims = [ClaimVerdict(value * (doubt / top if top else 1), kind) for doubt in doubts]
    return Part(value, claims, trained_with=reading.trained_with, is_guess=True)
