"""Each judged turn of a dialogue as the served network sees it: with its past alone."""

from dataclasses import dataclass

from halu_guard.annotate.claims import find_claims
from halu_guard.papers.dialogue.window import Window
from halu_guard.reader import Reader
from halu_guard.training.dialogue.labelled import Dialogue


@dataclass(frozen=True)
class Prefixes:
    """A round's turns, less those that make no claim or open the dialogue. See `Round.label`."""

    windows: list[Window]
    label: int | None


def read_prefixes(dialogue: Dialogue, reader: Reader) -> list[Prefixes]:
    """One entry per round."""
    rounds = []
    for one in dialogue.rounds:
        windows = []
        for exchange in map(dialogue.prefix, one.places):
            claims = find_claims(exchange.response, exchange.question)
            if claims and exchange.turns:
                windows.append(reader.dialogue.window(reader.analyse(exchange, claims))[1])
        rounds.append(Prefixes(windows, one.label))
    return rounds
