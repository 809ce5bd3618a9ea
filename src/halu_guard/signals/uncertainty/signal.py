"""Paper 1, Eq. 1-6: how unsure is a language model of each claim, along its triples?"""

from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.graph.triples import entities
from halu_guard.models.provider import NOT_ITS_OWN
from halu_guard.models.proxy import ProxyModel
from halu_guard.models.tokens import TokenReading
from halu_guard.papers.formulas import uncertainty as formulas
from halu_guard.schema.errors import InputError
from halu_guard.schema.settings import Settings
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.uncertainty.exposure import exposures
from halu_guard.text.markdown import outside_reasoning
from halu_guard.text.sentences import Range


@dataclass(frozen=True)
class ClaimUncertainty:
    """Eq. 4, 5 and 6 for one claim."""

    entity: float | None
    overall: float
    combined: float


class Uncertainty:
    """The reported values follow the provider's log-probabilities where there are any.

    The features always follow the proxy: the heads were trained on its scale, not a provider's.
    """

    def __init__(self, proxy: ProxyModel | None, settings: Settings) -> None:
        self._proxy = proxy
        self._settings = settings

    def read(self, analysis: Analysis) -> Reading | None:
        """Score each claim by Eq. 6; the reply's value is their mean."""
        exchange, warnings = analysis.exchange, []
        proxy = self.read_proxy(analysis) if self._proxy else None
        provider = analysis.written_tokens
        if exchange.logprobs and not provider:
            if proxy is None:
                raise InputError(NOT_ITS_OWN.message)
            warnings.append(NOT_ITS_OWN)
        tokens = provider or proxy
        if tokens is None:
            return None
        shown = self._score(analysis, tokens, proxy or tokens)
        findings = [Finding(value=score.combined if score else None) for score in shown]
        if proxy:
            own = self._score(analysis, proxy, proxy) if provider else shown
            exposed = exposures(analysis.answer, analysis.evidence.question, analysis.claims)
            findings = [
                _with_features(finding, analysis, index, proxy, own[index], exposed[index])
                for index, finding in enumerate(findings)
            ]
        values = [score.combined for score in shown if score]
        return Reading(findings, fmean(values) if values else None, warnings)

    def read_proxy(self, analysis: Analysis) -> TokenReading:
        """Have the proxy read the reply after what the writing model saw."""
        if self._proxy is None:
            raise InputError('This needs a proxy model; set "proxy" to one.')
        turns = analysis.evidence.turns[-(self._settings.proxy_turns or 0) :]
        parts = [turn.text for turn in turns if turn.origin == "history"]
        if self._settings.proxy_reads_sources:
            parts += [item.text for item in analysis.evidence.documents]
        parts += [turn.text for turn in turns if turn.origin == "prompt"]
        context = "".join(f"{part}\n" for part in parts if part)
        tokens = self._proxy.read(context, analysis.answer)
        said = outside_reasoning(analysis.exchange.response)
        places = np.concatenate([np.arange(start, end + 1) for start, end in said])
        return replace(tokens, offsets=places[tokens.offsets])

    def _score(
        self, analysis: Analysis, tokens: TokenReading, attending: TokenReading
    ) -> list[ClaimUncertainty | None]:
        values = formulas.token_uncertainty(tokens.top, k=self._settings.top_k)
        return score_claims(analysis, tokens, values, attending, self._settings)


def score_claims(
    analysis: Analysis,
    tokens: TokenReading,
    values: NDArray[np.float32],
    attending: TokenReading,
    settings: Settings,
) -> list[ClaimUncertainty | None]:
    """Eq. 2-6, from one uncertainty per token of `tokens` and the attention of `attending`."""
    return [
        _score_claim(analysis, index, tokens, values, attending, settings)
        for index in range(len(analysis.claims))
    ]


def _score_claim(
    analysis: Analysis,
    index: int,
    tokens: TokenReading,
    values: NDArray[np.float32],
    attending: TokenReading,
    settings: Settings,
) -> ClaimUncertainty | None:
    claim = analysis.claims[index]
    every = tokens.within(claim.start, claim.end)
    if not len(every):
        return None

    def under(reading: TokenReading, word: Range) -> NDArray[np.int64]:
        return reading.within(claim.start + word[0], claim.start + word[1])

    def own(word: Range) -> float:
        pieces = under(tokens, word)
        return float(values[pieces if len(pieces) else every].mean())

    def attention(one: Range, other: Range) -> float:
        return attending.attention_between(under(attending, one), under(attending, other))

    incoming = defaultdict(list)
    for triple in analysis.triples[index]:
        incoming[triple.object].append(
            formulas.Relation(
                subject_uncertainty=own(triple.subject),
                subject_object=attention(triple.subject, triple.object),
                subject_verb=attention(triple.subject, triple.verb),
                verb_object=attention(triple.verb, triple.object),
            )
        )
    words = entities(analysis.docs[index])
    entity = formulas.entity_uncertainty(
        [own(word) for word in words],
        [formulas.propagated_uncertainty(incoming[word]) for word in words],
        propagation_weight=settings.propagation_weight,
    )
    overall = formulas.global_uncertainty(values[every], quantile=settings.quantile)
    combined = formulas.sentence_uncertainty(entity, overall, entity_weight=settings.entity_weight)
    return ClaimUncertainty(entity, overall, combined)


def _with_features(
    finding: Finding,
    analysis: Analysis,
    index: int,
    tokens: TokenReading,
    score: ClaimUncertainty | None,
    exposed: dict[str, float],
) -> Finding:
    if score is None:
        return finding
    claim, doc = analysis.claims[index], analysis.docs[index]
    every = tokens.within(claim.start, claim.end)
    named = [
        token
        for entity in doc.ents
        for token in tokens.within(claim.start + entity.start_char, claim.start + entity.end_char)
    ]
    surprisal, entropy = tokens.surprisal[every], tokens.entropy[every]
    features = {
        "sentence": np.log(score.combined),
        "entity": np.log(score.entity or score.overall),
        "global": np.log(score.overall),
        "surprisal_mean": surprisal.mean(),
        "surprisal_max": surprisal.max(),
        "entropy_mean": entropy.mean(),
        "entropy_max": entropy.max(),
        "named_share": len(named) / len(every),
        "named_surprisal": tokens.surprisal[named].mean() if named else 0,
        "named_entropy": tokens.entropy[named].mean() if named else 0,
        "tokens": np.log(len(every)),
    }
    return Finding(
        value=finding.value,
        features={name: float(value) for name, value in features.items()} | exposed,
        state=tokens.state[every].astype(np.float32).mean(axis=0),
    )
