"""Build, once per exchange, everything that the signals share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from spacy.tokens import Doc

from halu_guard.annotate.claims import Claim
from halu_guard.annotate.graph.dependency import DependencyTriples
from halu_guard.annotate.graph.links import link_claims
from halu_guard.annotate.graph.triples import Triple, TripleExtractor
from halu_guard.annotate.short_answers import completed
from halu_guard.models.pipeline import Pipeline
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import Notice


@dataclass(frozen=True)
class Analysis:
    """An exchange with its claims and their graph. `docs[i]` is the parse of `claims[i].text`."""

    exchange: Exchange
    claims: list[Claim]
    docs: list[Doc]
    triples: list[list[Triple]]
    links: list[tuple[int, int]]
    warnings: list[Notice]
    # What each built-in signal has said so far, for those that build on another.
    readings: dict[str, Any] = field(default_factory=dict, repr=False)


def analyse(
    exchange: Exchange,
    claims: Sequence[Claim],
    pipeline: Pipeline,
    extractor: TripleExtractor,
    max_links: int,
) -> Analysis:
    """Parse the claims, find their triples and link them."""
    warnings = []
    if not pipeline.has_parser:
        message = f"spaCy has no parser for this text, so there are no triples. {pipeline.cure}"
        warnings.append(Notice(code="no_parser", message=message))
    docs = pipeline.parse([claim.text for claim in claims])
    found = extractor.triples(docs)
    if failures := sum(triples is None for triples in found):
        message = f"{failures} sentence(s) got no AMR graph; their dependency triples stand in."
        warnings.append(Notice(code="amr_failed", message=message))
    triples = [
        DependencyTriples().triples([doc])[0] if own is None else own
        for own, doc in zip(found, docs, strict=True)
    ]
    links = link_claims(docs, max_links)
    return Analysis(exchange, completed(claims, pipeline), docs, triples, links, warnings)
