"""The history signal: each claim against the earlier statements that bear on it."""

from dataclasses import dataclass, field

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.claims import Claim
from halu_guard.annotate.turns import Node, Said
from halu_guard.models.nli import Inference, NliModel
from halu_guard.schema.report import Notice, Span
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.history.excuses import is_excused
from halu_guard.signals.history.pairs import clashing, pair_features
from halu_guard.signals.history.witnesses import Past, Witness, only_asks
from halu_guard.text.quantities import find_quantities
from halu_guard.text.words import find_words, spaced

# Most pairs are plainly no conflict, and are spared the second and third view. What speakers say
# of themselves is not: it is terse, and leans on the sentences around it.
_SECOND_LOOK = 0.05
_BACKS = 0.7
_CONTEXT_CHARACTERS = 240


@dataclass(frozen=True)
class Pair:
    """A claim compared with one earlier statement. `spans` are the claim's words that differ."""

    witness: Witness
    inference: Inference
    features: dict[str, float]
    excused: bool
    spans: list[Span]

    @property
    def backs(self) -> bool:
        """Whether the earlier statement entails the claim."""
        return self.inference.entailment >= _BACKS


@dataclass(frozen=True)
class HistoryFinding(Finding):
    """The trained head judges each of `pairs`."""

    pairs: list[Pair] = field(default_factory=list)


class History:
    """Applies when something was stated before. This turn's tool results count as its sources."""

    def __init__(self, nli: NliModel) -> None:
        self._nli = nli

    def read(self, analysis: Analysis) -> Reading | None:
        """A value is the strongest contradiction that nothing excuses."""
        turns = analysis.evidence.turns
        if not turns:
            return None
        if len(turns) == 1 and only_asks(turns[0]):
            return Reading([HistoryFinding() for _ in analysis.claims])
        nodes = analysis.nodes
        earlier = [
            (place, node)
            for place, node in enumerate(nodes[:-1])
            if node.content.said and not (node.turn.role == "tool" and node.turn.is_current)
        ]
        if not earlier:
            return Reading([HistoryFinding() for _ in analysis.claims])
        past, reply = Past(earlier), nodes[-1].content
        found = [past.witnesses(*claim) for claim in zip(reply.said, reply.vectors, strict=True)]
        views = self._views(nodes[-1], found)
        findings = [
            _finding(*one, nodes, is_retry=analysis.exchange.is_retry)
            for one in zip(analysis.claims, reply.said, found, views, strict=True)
        ]
        warnings = []
        if cut := sum(pair.inference.truncated for one in findings for pair in one.pairs):
            message = f"{cut} earlier statement(s) were longer than the NLI model reads."
            warnings.append(Notice(code="truncated", message=message))
        return Reading(list(findings), max(one.value or 0 for one in findings), warnings)

    def _views(self, reply: Node, found: list[list[Witness]]) -> list[list[list[Inference]]]:
        """Per claim and witness: NLI forward, then backward and between their surroundings."""
        pairs = [(c, w) for c, some in zip(reply.content.said, found, strict=True) for w in some]
        forward = self._nli.judge([(w.said.wording, claim.wording) for claim, w in pairs])
        again = [
            first.contradiction >= _SECOND_LOOK or "speaker" in claim.persons & witness.said.persons
            for (claim, witness), first in zip(pairs, forward, strict=True)
        ]
        texts = []
        for (claim, witness), is_wanted in zip(pairs, again, strict=True):
            if is_wanted:
                texts.append((claim.wording, witness.said.wording))
                texts.append((_around(witness.said, witness.node), _around(claim, reply)))
        more = iter(self._nli.judge(texts))
        views = (
            [first, next(more), next(more)] if is_wanted else [first]
            for first, is_wanted in zip(forward, again, strict=True)
        )
        return [[next(views) for _ in some] for some in found]


def _around(said: Said, node: Node) -> str:
    """A statement with its neighbours in the turn, which may say what it is about."""
    place = node.content.said.index(said)
    text = " ".join(one.wording for one in node.content.said[max(place - 1, 0) : place + 2])
    return text if len(text) <= _CONTEXT_CHARACTERS else said.wording


def _finding(
    claim: Claim,
    said: Said,
    witnesses: list[Witness],
    views: list[list[Inference]],
    nodes: list[Node],
    *,
    is_retry: bool,
) -> HistoryFinding:
    judged = list(zip(witnesses, views, strict=True))
    backers = [witness for witness, seen in judged if seen[0].entailment >= _BACKS]
    pairs = [
        Pair(
            witness,
            seen[0],
            pair_features(said, nodes[-1], witness, seen),
            len(seen) > 1 and is_excused(said, witness, backers, nodes, is_retry=is_retry),
            differences(claim, said, witness.said),
        )
        for witness, seen in judged
    ]
    conflicts = [pair.inference.contradiction for pair in pairs if not pair.excused]
    return HistoryFinding(value=max(conflicts, default=0.0), pairs=pairs)


def differences(claim: Claim, said: Said, other: Said) -> list[Span]:
    """The values, or else the names, in which a claim departs from another statement."""
    values = {(quantity.dimension, quantity.value) for quantity in clashing(said, other)}
    written = find_quantities(spaced(claim.text)) if values else []
    ranges = [(q.start, q.end) for q in written if (q.dimension, q.value) in values]
    if not ranges and other.names - said.stems:
        names = said.names - other.stems
        ranges = [(word.start, word.end) for word in find_words(claim.text) if word.stem in names]
    return [Span(start=claim.start + a, end=claim.start + b) for a, b in dict.fromkeys(ranges)]
