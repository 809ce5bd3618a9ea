"""From the network's view of the newest turn to its part of the verdict."""

from halu_guard.signals.base import Reading
from halu_guard.signals.dialogue.signal import DialogueReading
from halu_guard.signals.scoring import EXCUSED, ClaimVerdict, Part, Scoring


def score(reading: Reading, scoring: Scoring) -> Part:
    """The network judges the whole turn; the other parts say which claims are likeliest meant."""
    assert isinstance(reading, DialogueReading)
    faults = {k: p * (EXCUSED if k in reading.excused else 1) for k, p in reading.faults.items()}
    doubts = [
        sum(part.claims[index].score for part in scoring.parts.values())
        for index in range(len(reading.findings))
    ]
    value, top = min(sum(faults.values()), 1), max(doubts)
    kind = max(faults, key=faults.__getitem__)
    claims = [ClaimVerdict(value * (doubt / top if top else 1), kind) for doubt in doubts]
    return Part(value, claims, trained_with=reading.trained_with, is_guess=True)
