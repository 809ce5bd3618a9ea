"""Paper 1, Eq. 7's other half: does a claim contradict its neighbours in the graph?"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from halu_guard.graph.analysis import Analysis
from halu_guard.models.nli import NliModel
from halu_guard.report import Evidence
from halu_guard.signals.base import Finding, Reading


@dataclass(frozen=True)
class CoherenceReading(Reading):
    """`contradiction[j, i]` is NLI(con | S_j, S_i), as Eq. 7 takes it."""

    contradiction: dict[tuple[int, int], float] = field(default_factory=dict)


class Coherence:
    """Applies when at least two claims are linked."""

    name = "coherence"

    def __init__(self, nli: NliModel) -> None:
        self._nli = nli

    def contradictions(
        self, analysis: Analysis, links: Sequence[tuple[int, int]]
    ) -> dict[tuple[int, int], float]:
        """Judge each link both ways, with the neighbour as the premise."""
        edges = [edge for a, b in links for edge in ((a, b), (b, a))]
        claims = analysis.claims
        judged = self._nli.judge([(claims[j].statement, claims[i].statement) for j, i in edges])
        return {edge: one.contradiction for edge, one in zip(edges, judged, strict=True)}

    def read(self, analysis: Analysis) -> CoherenceReading | None:
        """A claim's value is its mean contradiction by its neighbours."""
        if not analysis.links:
            return None
        contradiction = self.contradictions(analysis, analysis.links)
        neighbours = defaultdict(list)
        for j, i in contradiction:
            neighbours[i].append(j)
        findings = [
            _finding(analysis, i, neighbours[i], contradiction) for i in range(len(analysis.claims))
        ]
        return CoherenceReading(findings, fmean(contradiction.values()), [], contradiction)


def _finding(
    analysis: Analysis,
    index: int,
    neighbours: list[int],
    contradiction: dict[tuple[int, int], float],
) -> Finding:
    if not neighbours:
        return Finding()
    # A real contradiction holds in both directions; an NLI model's slip often holds in only one.
    mutual = {j: min(contradiction[j, index], contradiction[index, j]) for j in neighbours}
    value = fmean(contradiction[j, index] for j in neighbours)
    earlier = max((j for j in neighbours if j < index), key=mutual.__getitem__, default=None)
    if earlier is None:
        return Finding(value)
    other = analysis.claims[earlier]
    evidence = Evidence(
        origin="response", index=0, start=other.start, end=other.end, text=other.text
    )
    return Finding(value, evidence=[evidence])
