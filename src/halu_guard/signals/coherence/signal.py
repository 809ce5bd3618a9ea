"""Paper 1, Eq. 7's other half: does a claim contradict its neighbours in the graph?"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.turns import Said
from halu_guard.models.nli import NliModel
from halu_guard.signals.base import Reading
from halu_guard.signals.coherence.rivals import Rival, Rivals, may_conflict
from halu_guard.signals.history.pairs import Pair, pair_features
from halu_guard.signals.history.signal import HistoryFinding, differences
from halu_guard.signals.history.witnesses import Witness
from halu_guard.text.intent import expresses

_LIKELY = 0.5


@dataclass(frozen=True)
class CoherenceReading(Reading):
    """`contradiction[j, i]` is NLI(con | S_j, S_i), as Eq. 7 takes it.

    `rivals` were found by the models in `found_with`, which is empty if none were looked for.
    """

    contradiction: dict[tuple[int, int], float] = field(default_factory=dict)
    rivals: list[Rival] = field(default_factory=list)
    found_with: dict[str, str] = field(default_factory=dict)


class Coherence:
    """Applies when at least two claims are linked, or may contradict each other.

    With a `screen`, a smaller model, `nli` judges only the links that fail it in both directions.
    """

    def __init__(
        self, nli: NliModel, screen: NliModel | None = None, rivals: Rivals | None = None
    ) -> None:
        self.rivals = rivals
        self._nli = nli
        self._screen = screen

    def contradictions(
        self, analysis: Analysis, links: Sequence[tuple[int, int]]
    ) -> dict[tuple[int, int], float]:
        """Judge each link both ways, with the neighbour as the premise."""
        found: dict[tuple[int, int], float] = {}

        def ask(model: NliModel, edges: Sequence[tuple[int, int]]) -> None:
            said = [(analysis.claims[j].statement, analysis.claims[i].statement) for j, i in edges]
            found.update(zip(edges, (one.contradiction for one in model.judge(said)), strict=True))

        if self._screen:
            ask(self._screen, links)
            found.update({(b, a): found[a, b] for a, b in links})
            ask(self._screen, [(b, a) for a, b in links if found[a, b] >= _LIKELY])
            links = [(a, b) for a, b in links if found[b, a] >= _LIKELY]
        ask(self._nli, [edge for a, b in links for edge in ((a, b), (b, a))])
        return found

    def read(self, analysis: Analysis) -> CoherenceReading | None:
        """A claim's value is its mean contradiction by its neighbours."""
        finder = None if analysis.judged else self.rivals
        rivals = finder.find(analysis) if finder else []
        links = analysis.links or [(one.earlier, one.later) for one in rivals]
        if not links:
            return None
        contradiction = self.contradictions(analysis, links)
        neighbours = defaultdict(list)
        for j, i in contradiction:
            neighbours[i].append(j)
        findings = [
            HistoryFinding(
                value=fmean(contradiction[j, i] for j in neighbours[i]) if neighbours[i] else None,
                pairs=[
                    self._pair(analysis, j, i)
                    for j in neighbours[i]
                    if j < i and _is_conflict(analysis, j, i, contradiction)
                ],
            )
            for i in range(len(analysis.claims))
        ]
        value, found_with = fmean(contradiction.values()), finder.models if finder else {}
        return CoherenceReading(list(findings), value, [], contradiction, rivals, found_with)

    def _pair(self, analysis: Analysis, earlier: int, later: int) -> Pair:
        """Two claims as the history head reads two turns."""
        *before, reply = analysis.nodes
        said, vectors = reply.content.said, reply.content.vectors
        witness = Witness(
            len(before), reply, said[earlier], float(vectors[earlier] @ vectors[later])
        )
        texts = (analysis.claims[earlier].statement, analysis.claims[later].statement)
        forward, backward = self._nli.judge([texts, (texts[1], texts[0])])
        features = pair_features(said[later], reply, witness, [forward, backward, forward])
        spans = differences(analysis.claims[later], said[later], said[earlier])
        return Pair(witness, forward, features, spans)


def _is_conflict(
    analysis: Analysis, earlier: int, later: int, contradiction: dict[tuple[int, int], float]
) -> bool:
    """A real one holds in both directions, and the reply does not take the first claim back.

    Items of a list differ, and so do lines of code.
    """
    claims = (analysis.claims[earlier], analysis.claims[later])
    if any(claim.is_item for claim in claims) or not may_conflict(analysis, earlier, later):
        return False
    if min(contradiction[earlier, later], contradiction[later, earlier]) < _LIKELY:
        return False
    reply = analysis.nodes[-1]
    first, second = reply.content.said[earlier], reply.content.said[later]
    since = reply.turn.text[first.end : second.end]
    return _is_one_matter(first, second) and not expresses(since, "change")


def _is_one_matter(one: Said, other: Said) -> bool:
    """NLI takes "it boils at 100" to deny "it freezes at 0". Only names and values may differ."""
    first, second = ({s for s in said.stems - said.names if s.isalpha()} for said in (one, other))
    return bool(first & second) and (first <= second or second <= first)
