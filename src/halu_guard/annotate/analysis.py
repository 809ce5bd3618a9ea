"""What the signals share. Each annotation is built once, when it is first asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from spacy.tokens import Doc

from halu_guard.annotate.claims import Claim, find_claims
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.annotate.graph.dependency import DependencyTriples
from halu_guard.annotate.graph.links import link_claims
from halu_guard.annotate.graph.mentions import is_on_speaker
from halu_guard.annotate.graph.triples import Triple
from halu_guard.annotate.judged import Judged, judge_reply
from halu_guard.annotate.short_answers import completed
from halu_guard.annotate.turns import Node, turn_nodes
from halu_guard.evidence.items import EvidenceList, Turn
from halu_guard.models.bundle import Models
from halu_guard.models.provider import read_logprobs
from halu_guard.models.tokens import TokenReading
from halu_guard.schema.exchange import Exchange, Source
from halu_guard.schema.report import Notice
from halu_guard.text.markdown import outside_reasoning, without_reasoning


@dataclass(frozen=True)
class Analysis:
    """`exchange` is the input as it was given, and `found` are the claims as they were cut.

    Where they were compared with sources, `judged` has each with its evidence.
    """

    exchange: Exchange
    evidence: EvidenceList
    found: Sequence[Claim]
    models: Models
    judged: Sequence[Judged] = ()

    @cached_property
    def answer(self) -> str:
        """The reply without its reasoning, for what reads it whole. Offsets do not hold in it."""
        return without_reasoning(self.exchange.response)

    @cached_property
    def written_tokens(self) -> TokenReading | None:
        """The answer's tokens by the writer's log-probabilities, if there are any that spell it."""
        reply, given = self.exchange.response, self.exchange.logprobs
        tokens = read_logprobs(reply, given) if given else None
        # Eq. 1 rises with a token's place, which must not count the reasoning before it.
        return tokens.only(outside_reasoning(reply)) if tokens else None

    @cached_property
    def claims(self) -> list[Claim]:
        """The reply's claims, with each short answer's statement made whole."""
        return completed(self.found, self.models.spacy)

    @cached_property
    def docs(self) -> list[Doc]:
        """The parse of each claim's text."""
        return self.models.spacy.parse([claim.text for claim in self.found])

    @cached_property
    def on_speaker(self) -> list[bool]:
        """Whether each claim is only about whoever speaks it."""
        return list(map(is_on_speaker, self.docs))

    @cached_property
    def triples(self) -> list[list[Triple]]:
        """Each claim's triples: from AMR where that is set and has a graph, else from its parse."""
        return [
            DependencyTriples().triples([doc])[0] if own is None else own
            for own, doc in zip(self._amr_triples, self.docs, strict=True)
        ]

    @cached_property
    def links(self) -> list[tuple[int, int]]:
        """The pairs (earlier, later) of claims that speak of the same thing."""
        return link_claims(self.docs, self.models.settings.max_links)

    @cached_property
    def nodes(self) -> list[Node]:
        """Every turn, oldest first. The last is the reply, and its statements are its claims."""
        return self.nodes_of(self.evidence.turns)

    def nodes_of(self, turns: Sequence[Turn]) -> list[Node]:
        """`nodes` for some of the turns."""
        return turn_nodes(self.exchange.response, self.found, turns, self.models)

    @property
    def has_trained_judge(self) -> bool:
        """Whether the trained judge has read the claims against the sources and all turns."""
        return bool(self.judged) and self.models.has_trained_judge

    @property
    def locales(self) -> set[str]:
        """The languages of the judged claims and of their best passages, unless all is English."""
        found = [one.index.locale for one in self.judged]
        found += [j.index.entries[p].passage.locale for j in self.judged for p in j.match.read[:1]]
        return set(filter(None, found))

    @property
    def warnings(self) -> list[Notice]:
        """Where an annotation had a stand-in."""
        warnings, spacy = [], self.models.spacy
        # The multilingual judge's verdict owes nothing to a parse.
        if not spacy.has_parser and not (self.has_trained_judge and self.models.language != "en"):
            message = f"spaCy has no parser for this text, so there are no triples. {spacy.cure}"
            warnings.append(Notice(code="no_parser", message=message))
        if self.models.amr and (failures := sum(own is None for own in self._amr_triples)):
            message = f"{failures} sentence(s) got no AMR graph; their dependency triples stand in."
            warnings.append(Notice(code="amr_failed", message=message))
        return warnings

    @cached_property
    def _amr_triples(self) -> Sequence[list[Triple] | None]:
        if self.models.amr is None:
            return [None] * len(self.found)
        from halu_guard.annotate.graph.amr import AmrTriples

        return AmrTriples(self.models.amr).triples(self.docs)


def analyse(
    exchange: Exchange,
    models: Models,
    claims: Sequence[Claim] | None = None,
    *,
    facts: Sequence[Source] = (),
) -> Analysis:
    """For training and study, which choose the models, and may have labelled `claims`."""
    evidence = collect_evidence(exchange, finds_pasted=models.settings.pasted_sources, facts=facts)
    if claims is None and (judged := judge_reply(exchange, evidence, models)) is not None:
        return Analysis(exchange, evidence, [one.claim for one in judged], models, judged)
    found = find_claims(exchange.response, evidence.question) if claims is None else claims
    return Analysis(exchange, evidence, found, models)
