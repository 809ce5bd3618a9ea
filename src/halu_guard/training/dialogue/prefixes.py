"""Each judged turn of a dialogue as the served network sees it: with its past alone."""

from dataclasses import dataclass

from halu_guard.annotate.analysis import analyse
from halu_guard.models.bundle import Models
from halu_guard.papers.dialogue.window import Window
from halu_guard.signals.dialogue import SIGNAL
from halu_guard.signals.dialogue.window import build_window
from halu_guard.signals.running import read_signals
from halu_guard.training.dialogue.labelled import Dialogue


@dataclass(frozen=True)
class Prefixes:
    """A round's turns, less those that make no claim or open the dialogue. See `Round.label`."""

    windows: list[Window]
    label: int | None


def read_prefixes(dialogue: Dialogue, models: Models) -> list[Prefixes]:
    """One entry per round."""
    rounds = []
    for one in dialogue.rounds:
        windows = []
        for exchange in map(dialogue.prefix, one.places):
            analysis = analyse(exchange, models)
            if analysis.claims and analysis.evidence.turns:
                required = read_signals(analysis, SIGNAL.requires)
                windows.append(build_window(analysis.nodes, required)[1])
        rounds.append(Prefixes(windows, one.label))
    return rounds
