"""Each judged turn of a dialogue as the served network sees it: with its past alone."""

from dataclasses import dataclass

from halu_guard.annotate.analysis import Analysis, analyse
from halu_guard.annotate.claims import find_claims
from halu_guard.models.bundle import Models
from halu_guard.papers.dialogue.window import Window
from halu_guard.signals.dialogue.comparison import by_judge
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
            # With the claims given, the judge of sources is spared.
            analysis = analyse(exchange, models, find_claims(exchange.response, exchange.question))
            if analysis.claims and analysis.evidence.turns:
                windows.append(read_window(analysis))
        rounds.append(Prefixes(windows, one.label))
    return rounds


def read_window(analysis: Analysis) -> Window:
    """What the signal shows the network in a check, less the work that no feature needs."""
    readings = read_signals(analysis, ("uncertainty", "relevance", "arithmetic"))
    return build_window(analysis, readings, by_judge(analysis))[1]
