"""The dialogue signal: the served network's view of the newest turn, from the past alone."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.turns import Node, TurnGraph
from halu_guard.papers.dialogue.classes import FAULTS, Fault
from halu_guard.papers.dialogue.window import Window
from halu_guard.schema.report import Attention
from halu_guard.signals.base import Finding, Reading, Signal, read_once
from halu_guard.signals.dialogue.window import build_window

if TYPE_CHECKING:
    from halu_guard.papers.dialogue.served import ServedModel


@dataclass(frozen=True)
class DialogueReading(Reading):
    """`faults` holds the probability of each kind, and `trained_with` the network's models."""

    faults: dict[Fault, float] = field(default_factory=dict)
    attention: list[Attention] = field(default_factory=list)
    trained_with: dict[str, str] = field(default_factory=dict)


class Dialogue:
    """Applies when a turn comes before the reply. Its features are what `others` find."""

    name = "dialogue"

    def __init__(
        self,
        graph: TurnGraph,
        others: Sequence[Signal],
        weights: Path | None,
        provenance: Mapping[str, str],
    ) -> None:
        self._graph = graph
        self._others = others
        self._weights = weights
        self._provenance = provenance
        self._model: ServedModel | None = None
        self._lock = threading.Lock()

    def load(self) -> "ServedModel":
        """The network. It waits for its first use, since PyTorch Geometric is slow to import."""
        from halu_guard.papers.dialogue.served import load_served

        with self._lock:
            self._model = self._model or load_served(self._weights)
            return self._model

    def window(self, analysis: Analysis) -> tuple[list[Node], Window]:
        """What the network reads, in training as in a check."""
        readings = {signal.name: read_once(signal, analysis) for signal in self._others}
        applying = {name: reading for name, reading in readings.items() if reading}
        return build_window(self._graph.nodes(analysis.exchange), applying)

    def read(self, analysis: Analysis) -> DialogueReading | None:
        """The reply's value is the probability of any fault. It says nothing of single claims."""
        if not analysis.exchange.turns:
            return None
        nodes, window = self.window(analysis)
        model = self.load()
        layout = model.layout
        changed = [k for k, was in layout.trained_with.items() if self._provenance.get(k) != was]
        (classes,), weights = model.predict([layout.encode(window, changed)])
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
