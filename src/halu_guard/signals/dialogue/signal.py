"""The dialogue signal: the served network's view of the newest turn, from the past alone."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from halu_guard.annotate.analysis import Analysis
from halu_guard.papers.dialogue.classes import FAULTS, Fault
from halu_guard.schema.report import Attention
from halu_guard.signals.base import AttendingReading, Finding
from halu_guard.signals.dialogue.comparison import by_judge
from halu_guard.signals.dialogue.paired import by_pairs
from halu_guard.signals.dialogue.window import build_window
from halu_guard.signals.entry import Readings

if TYPE_CHECKING:
    from halu_guard.papers.dialogue.served import ServedModel


@dataclass(frozen=True)
class DialogueReading(AttendingReading):
    """`faults` holds the probability of each kind, and `trained_with` the network's models."""

    faults: dict[Fault, float] = field(default_factory=dict)
    trained_with: dict[str, str] = field(default_factory=dict)


class Network:
    """The network in a file, or the shipped one."""

    def __init__(self, weights: Path | None) -> None:
        self._weights = weights
        self._model: ServedModel | None = None
        self._lock = threading.Lock()

    def load(self) -> "ServedModel":
        """It waits for its first use, since PyTorch Geometric is slow to import."""
        from halu_guard.papers.dialogue.served import load_served

        with self._lock:
            self._model = self._model or load_served(self._weights)
            return self._model


class Dialogue:
    """Applies when a turn comes before the reply. Its features are what other signals find."""

    def __init__(self, network: Network, in_use: Mapping[str, str]) -> None:
        self._network = network
        self._in_use = in_use

    def read(self, analysis: Analysis, required: Readings) -> DialogueReading | None:
        """The reply's value is the probability of any fault. It says nothing of single claims."""
        if not analysis.evidence.turns:
            return None
        model = self._network.load()
        layout = model.layout
        if layout.format_version == 1:
            compared = by_pairs(analysis, required)
        else:
            compared = by_judge(analysis, required["history"])
        nodes, window = build_window(analysis, required, compared)
        changed = [k for k, was in layout.trained_with.items() if self._in_use.get(k) != was]
        (as_trained,), weights = model.predict([layout.encode(window, changed)])
        classes = layout.in_traffic(as_trained)
        return DialogueReading(
            [Finding() for _ in analysis.claims],
            1 - float(classes[0]),
            faults=dict(zip(FAULTS, classes[1:].tolist(), strict=True)),
            attention=[
                Attention(
                    origin=node.turn.origin,
                    index=node.turn.index,
                    weight=min(weight, 1),
                    links=[i for i, j, edge in window.edges if j == place and edge["entities"]],
                )
                for place, (node, weight) in enumerate(zip(nodes, weights.tolist(), strict=True))
            ],
            trained_with=layout.trained_with,
        )
