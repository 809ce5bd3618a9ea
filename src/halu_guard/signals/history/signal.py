"""The history signal: each claim against the earlier statements that bear on it."""

from dataclasses import dataclass, field, replace

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.claims import Claim
from halu_guard.annotate.faults import words_at_fault
from halu_guard.annotate.judged import Judged
from halu_guard.annotate.turns import Node, Said
from halu_guard.models.judge import Judge, Judgement
from halu_guard.models.nli import Inference, NliModel
from halu_guard.schema.report import Evidence, Kind, Notice, Span
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.history.features import circumstances
from halu_guard.signals.history.judging import denying, judge_against_turns
from halu_guard.signals.history.pairs import Pair, clashing, pair_features
from halu_guard.signals.history.witnesses import Past, Witness, only_asks
from halu_guard.text.quantities import find_quantities
from halu_guard.text.words import find_words, spaced

# Most pairs are plainly no conflict, and are spared the second and third view. What speakers say
# of themselves is not: it is terse, and leans on the sentences around it.
_SECOND_LOOK = 0.05
_CONTEXT_CHARACTERS = 240
_SUSPECT = 0.05
_DENIED = 0.3
_BACKED = 0.5
_CONFLICT = 0.5


@dataclass(frozen=True)
class HistoryFinding(Finding):
    """`kind` and `evidence` are set where the judge alone finds the claim denied.

    `read` are the passages that the judge read, best first.
    """

    pairs: list[Pair] = field(default_factory=list)
    judgement: Judgement | None = None
    read: list[Evidence] = field(default_factory=list)


@dataclass(frozen=True)
class HistoryReading(Reading):
    """`judge` is the digest of the trained judge, where there is one."""

    judge: str | None = None


class History:
    """Applies when something was stated before. This turn's tool results count as its sources."""

    def __init__(self, nli: NliModel, judge: Judge | None) -> None:
        self._nli = nli
        self._judge = judge

    def read(self, analysis: Analysis) -> HistoryReading | None:
        """A value is the judge's doubt, or else the strongest contradiction by one statement."""
        if not analysis.evidence.turns:
            return None
        findings = [self._finding(*one) for one in self.compare(analysis)]
        answers = [one.judgement for one in findings if one.judgement]
        cut = sum(pair.inference.truncated for one in findings for pair in one.pairs)
        warnings = []
        if cut := cut + sum(answer.truncated for answer in answers):
            message = f"{cut} earlier statement(s) were longer than the NLI model reads."
            warnings.append(Notice(code="truncated", message=message))
        digest = self._judge.adapter.digest if self._judge and self._judge.adapter else None
        highest = max(one.value or 0 for one in findings)
        return HistoryReading(list(findings), highest, warnings, digest)

    def compare(self, analysis: Analysis) -> list[tuple[list[Pair], Judged | None]]:
        """Each claim's pairs, and what the judge makes of it.

        Whichever of the two costs less reads first, and the other only what is in doubt.
        """
        past = _past(analysis)
        if past is None:
            return [([], None) for _ in analysis.claims]
        reply = analysis.nodes[-1].content
        claims = list(zip(reply.said, reply.vectors, strict=True))
        found = [past.witnesses(*claim) for claim in claims]
        if self._judge is None or analysis.has_trained_judge:
            return [(own, None) for own in self._pairs(analysis, found)]
        if analysis.evidence.has_sources:
            pairs = self._pairs(analysis, found)
            wanted = [any(pair.is_suspect for pair in own) for own in pairs]
            return list(zip(pairs, judge_against_turns(analysis, wanted, self._judge), strict=True))
        wanted = [
            bool(some) or "listener" in said.persons or past.may_bind(said, vector)
            for (said, vector), some in zip(claims, found, strict=True)
        ]
        judged = judge_against_turns(analysis, wanted, self._judge)
        heard = list(map(_worth_hearing, reply.said, found, judged))
        return list(zip(self._pairs(analysis, heard), judged, strict=True))

    def _pairs(self, analysis: Analysis, found: list[list[Witness]]) -> list[list[Pair]]:
        nodes = analysis.nodes
        views = self._views(nodes[-1], found)
        return [
            _compared(*one, nodes, is_retry=analysis.exchange.is_retry)
            for one in zip(analysis.claims, nodes[-1].content.said, found, views, strict=True)
        ]

    def _finding(self, pairs: list[Pair], judged: Judged | None) -> HistoryFinding:
        value = max((pair.inference.contradiction for pair in pairs), default=0.0)
        if not (judged and (judgement := judged.judgement)):
            return HistoryFinding(value=value, pairs=pairs)
        read = [judged.index.entries[place].evidence() for place in judged.match.read]
        finding = HistoryFinding(value=judgement.doubt, pairs=pairs, judgement=judgement, read=read)
        if judgement.doubt < _DENIED:
            return finding
        finding = replace(finding, spans=words_at_fault(judged))
        # Nothing can be shown against an invented memory, and a pair shows its own conflict.
        is_invented = judgement.unsupported > judgement.contradicted
        if is_invented or value >= _CONFLICT or not (entry := denying(judged, self._nli)):
            return finding
        is_spoken = entry.item.standing in ("user", "earlier_turn")
        kind: Kind = "incoherence" if is_spoken else "contradicts_source"
        return replace(finding, kind=kind, evidence=[entry.evidence()])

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


def _past(analysis: Analysis) -> Past | None:
    """None if nothing was stated before."""
    turns = analysis.evidence.turns
    if len(turns) == 1 and only_asks(turns[0]):
        return None
    earlier = [
        (place, node)
        for place, node in enumerate(analysis.nodes[:-1])
        if node.content.said and not (node.turn.role == "tool" and node.turn.is_current)
    ]
    return Past(earlier) if earlier else None


def _worth_hearing(claim: Said, witnesses: list[Witness], judged: Judged | None) -> list[Witness]:
    """All of them where there may be a conflict, and else those who could back the claim."""
    if not (judged and judged.judgement):
        return []
    if judged.judgement.doubt >= _SUSPECT or "speaker" in claim.persons:
        return witnesses
    return [one for one in witnesses if one.can_back and judged.judgement.supported >= _BACKED]


def _around(said: Said, node: Node) -> str:
    """A statement with its neighbours in the turn, which may say what it is about."""
    place = node.content.said.index(said)
    text = " ".join(one.wording for one in node.content.said[max(place - 1, 0) : place + 2])
    return text if len(text) <= _CONTEXT_CHARACTERS else said.wording


def _compared(
    claim: Claim,
    said: Said,
    witnesses: list[Witness],
    views: list[list[Inference]],
    nodes: list[Node],
    *,
    is_retry: bool,
) -> list[Pair]:
    pairs = [
        Pair(
            witness,
            seen[0],
            pair_features(said, nodes[-1], witness, seen),
            differences(claim, said, witness.said),
            is_suspect=len(seen) > 1,
        )
        for witness, seen in zip(witnesses, views, strict=True)
    ]
    return [
        replace(pair, circumstances=circumstances(said, pair, pairs, nodes, is_retry=is_retry))
        if pair.is_suspect
        else pair
        for pair in pairs
    ]


def differences(claim: Claim, said: Said, other: Said) -> list[Span]:
    """The values, or else the names, in which a claim departs from another statement."""
    values = {(quantity.dimension, quantity.value) for quantity in clashing(said, other)}
    written = find_quantities(spaced(claim.text)) if values else []
    ranges = [(q.start, q.end) for q in written if (q.dimension, q.value) in values]
    if not ranges and other.names - said.stems:
        names = said.names - other.stems
        ranges = [(word.start, word.end) for word in find_words(claim.text) if word.stem in names]
    return [Span(start=claim.start + a, end=claim.start + b) for a, b in dict.fromkeys(ranges)]
