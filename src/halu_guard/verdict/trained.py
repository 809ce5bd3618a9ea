"""The trained verdict: join what each signal makes of a reply."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from halu_guard.annotate.analysis import Analysis
from halu_guard.schema.errors import InputError
from halu_guard.schema.report import KINDS
from halu_guard.signals.base import Reading
from halu_guard.signals.registry import BUILT_IN, compared_by, comparing
from halu_guard.signals.scoring import UNTRAINED_THRESHOLD, ClaimVerdict, Part, Provenance, Scoring
from halu_guard.verdict.outcome import Verdict
from halu_guard.verdict.scaling import outdated, uncalibrated
from halu_guard.verdict.weights import Weights


def trained_verdict(
    analysis: Analysis,
    readings: Mapping[str, Reading],
    weights: Weights,
    provenance: Provenance,
    muted: Collection[str] = (),
) -> Verdict:
    """`provenance` says, per signal, which models made the readings. The `muted` have no say.

    The highest part decides. Each head's score holds a base rate of its own, so joining them as
    independent chances would count that several times.
    """

    is_complete = analysis.evidence.has_sources and not analysis.evidence.unread

    def scored(role: str, before: Mapping[str, Part]) -> Iterator[tuple[str, Part]]:
        on_sources = next((p for n, p in before.items() if "sources" in compared_by([n])), None)
        for name, entry in BUILT_IN.items():
            if entry.role == role and name in readings and name not in muted:
                given = (weights.heads, provenance[name], before, on_sources)
                if part := entry.score(readings[name], Scoring(analysis, readings, *given)):
                    yield name, part if is_complete else _not_unsupported(part)

    head, main = next(scored("main", {}), ("", None))
    parts = {head: main} if main else {}
    parts |= dict(scored("extra", parts))
    consulted = dict(parts)
    if (main is None or main.is_stopgap) and (fallback := next(scored("fallback", parts), None)):
        parts.pop(head, None)
        head, main = fallback
        parts[head] = consulted[head] = main
    if muted and not parts:
        unverified = [ClaimVerdict(0.0, "non_factual")] * len(analysis.claims)
        return Verdict(0.0, UNTRAINED_THRESHOLD, False, unverified)
    if not parts:
        raise InputError(
            f'No trained head can judge this reply. Give "sources" and keep the '
            f'"{comparing("sources")}" signal, or keep the proxy and the "uncertainty" signal, '
            'or give "logprobs" and a "prompt" and keep the "logprobs" signal.'
        )
    places = range(len(analysis.claims))
    backed = {place for part in parts.values() for place in part.vouches_for}
    parts = {name: _not_on_speaker(_not_guessed(p, backed), analysis) for name, p in parts.items()}
    compared = [part for name, part in parts.items() if _rests_on_evidence(name, part)]
    others = [part for name, part in parts.items() if not _rests_on_evidence(name, part)]
    claims = [
        replace(
            _joined(parts.values(), index),
            is_exact=any(part.claims[index].is_exact for part in parts.values()),
            doubt=max((part.claims[index].score for part in compared), default=0.0),
            floor=max((part.claims[index].score for part in others), default=0.0),
        )
        for index in places
    ]
    warnings = uncalibrated(
        {name: part.trained_with for name, part in consulted.items()},
        provenance,
        is_portable=any(part.is_portable for part in consulted.values()),
    )
    warnings += [outdated()] if head in weights.outdated else []
    score = max(part.score for part in parts.values())
    threshold = main.threshold if main else UNTRAINED_THRESHOLD
    floor = max((part.score for part in others), default=0.0)
    return Verdict(score, threshold, not warnings, claims, warnings, head, floor)


def _not_unsupported(part: Part) -> Part:
    """Only the silence of this turn's sources counts, and only if all of them could be read."""
    if all(claim.kind != "unsupported" for claim in part.claims):
        return part
    claims = [replace(c, score=0.0) if c.kind == "unsupported" else c for c in part.claims]
    return replace(part, score=min(part.score, max(c.score for c in claims)), claims=claims)


def _rests_on_evidence(name: str, part: Part) -> bool:
    """A reviewer reads the same evidence as such a part, and has no say in what the others find."""
    echoes_history = part.is_guess and part.claims[0].kind == "incoherence"
    return echoes_history or bool(compared_by([name]) & {"sources", "history", "facts"})


def _not_guessed(part: Part, backed: Collection[int]) -> Part:
    """What a fact backs is true, however unlikely it looks to a model that was never told."""
    claims = [
        replace(c, score=0.0)
        if place in backed and (part.is_guess or c.kind == "non_factual")
        else c
        for place, c in enumerate(part.claims)
    ]
    if claims == part.claims:
        return part
    return replace(part, score=min(part.score, max(c.score for c in claims)), claims=claims)


def _not_on_speaker(part: Part, analysis: Analysis) -> Part:
    """What speakers say of themselves can clash with their other words, but not with the world."""
    if not part.is_guess:
        return part
    claims = [
        replace(claim, score=0.0) if claim.kind == "non_factual" and is_own else claim
        for claim, is_own in zip(part.claims, analysis.on_speaker, strict=True)
    ]
    before, after = (max(claim.score for claim in some) for some in (part.claims, claims))
    return replace(part, score=part.score * (after / before if before else 1), claims=claims)


def _joined(parts: Collection[Part], index: int) -> ClaimVerdict:
    """The gravest finding that is likelier than not names the claim; else the likeliest does."""
    found = [part.claims[index] for part in parts if not part.is_guess]
    likeliest = max((part.claims[index] for part in parts), key=lambda claim: claim.score)
    likely = [claim for claim in found if claim.score >= 0.5] or [likeliest]
    named = min(likely, key=lambda claim: (KINDS.index(claim.kind), -claim.score))
    backers = [claim for claim in found if claim.backed]
    support = next((claim.support for claim in (*backers, *found) if claim.support), [])
    score = likeliest.score
    sums = [one for claim in found for one in claim.calculations]
    backed = bool(backers) and score < 0.5
    return replace(named, score=score, backed=backed, support=support, calculations=sums)
