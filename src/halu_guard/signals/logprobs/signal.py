"""Paper 1, Eq. 1-6, over the probabilities of the model that wrote the reply."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.graph.triples import entity_of, is_entity
from halu_guard.models.provider import NOT_ITS_OWN
from halu_guard.models.tokens import TokenReading
from halu_guard.papers.formulas import uncertainty as formulas
from halu_guard.schema.report import Notice
from halu_guard.schema.settings import Settings
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.requests import has_readable_request
from halu_guard.signals.uncertainty.signal import score_claims
from halu_guard.text.words import stems

# Sampling now and then picks a very unlikely token, which says no more than an unlikely one.
_LEAST_PROBABILITY = 0.01
_NO_REQUEST = Notice(
    code="logprobs_ignored",
    message='"logprobs" did not move the score, since a guess cannot be told from a free choice '
    'of words without the request. That takes a "prompt", English, and the default embedder.',
)


@dataclass(frozen=True)
class LogprobsReading(Reading):
    """With `has_alternatives`, each token came with at least the two likeliest at its place."""

    has_alternatives: bool = False


class Logprobs:
    """Applies when the exchange has log-probabilities. It runs no language model."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def read(self, analysis: Analysis) -> Reading | None:
        """A claim's value is Eq. 6; the reply's is their mean."""
        tokens = analysis.written_tokens
        if tokens is None or not has_readable_request(analysis):
            warning = _NO_REQUEST if tokens else NOT_ITS_OWN
            unread = Reading([Finding() for _ in analysis.claims], warnings=[warning])
            return unread if analysis.exchange.logprobs else None
        has_alternatives = bool(np.isfinite(tokens.top[:, 1]).all())
        top = tokens.top if has_alternatives else np.exp(-tokens.surprisal)[:, None]
        top = np.column_stack([np.maximum(top[:, 0], _LEAST_PROBABILITY), top[:, 1:]])
        surprisal = np.minimum(tokens.surprisal, -np.log(_LEAST_PROBABILITY))
        hesitation = -np.log(top[:, 0])
        values = formulas.token_uncertainty(top, k=self._settings.top_k)
        scores = score_claims(analysis, tokens, values, tokens, self._settings)
        known = frozenset[str]().union(*(stems(turn.text) for turn in analysis.evidence.turns))
        findings = []
        for index, (claim, score) in enumerate(zip(analysis.claims, scores, strict=True)):
            assert score, "The tokens spell the whole reply."
            specifics = _specifics(analysis, index, tokens, known)
            sums = [surprisal[one].sum() for one in specifics] or [0]
            wording = hesitation[tokens.within(claim.start, claim.end)].mean()
            features = {
                "eq1": np.log(max((values[one].max() for one in specifics), default=1)),
                "eq4": np.log(score.entity or score.overall),
                "eq5": np.log(score.overall),
                "eq6": np.log(score.combined),
                "most_surprisal": np.log1p(max(sums)),
                "least_surprisal": np.log1p(min(sums)),
                "hesitation": 0 if claim.question else np.log1p(wording),
                "has_specifics": bool(specifics),
                "is_short_answer": bool(claim.question),
            }
            floats = {name: float(value) for name, value in features.items()}
            findings.append(Finding(score.combined, features=floats))
            known |= stems(claim.text)
        value = fmean(finding.value or 0 for finding in findings)
        return LogprobsReading(findings, value, has_alternatives=has_alternatives)


def _specifics(
    analysis: Analysis, index: int, tokens: TokenReading, known: frozenset[str]
) -> list[NDArray[np.int64]]:
    """The tokens of each name and value that has not been said before, or of a short answer."""
    claim, doc = analysis.claims[index], analysis.docs[index]
    if claim.question:
        return [tokens.within(claim.start, claim.end)]
    named = (one for one in doc if is_entity(one) and (one.ent_type or one.pos_ != "NOUN"))
    return [
        tokens.within(claim.start + start, claim.start + end)
        for start, end in sorted(set(map(entity_of, named)))
        if not stems(claim.text[start:end]) <= known
    ]
