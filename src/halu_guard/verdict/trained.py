"""The trained verdict: join what each signal's head makes of a reply."""

from collections.abc import Mapping
from dataclasses import replace

from halu_guard.errors import InputError
from halu_guard.graph.analysis import Analysis
from halu_guard.report import KINDS, Kind, Notice
from halu_guard.signals.base import Reading
from halu_guard.signals.dialogue.signal import DialogueReading
from halu_guard.signals.relevance import RelevanceReading
from halu_guard.text.cues import CORRECTION
from halu_guard.verdict import turns
from halu_guard.verdict.heads import head_part
from halu_guard.verdict.outcome import UNTRAINED_THRESHOLD, ClaimVerdict, Part, Verdict
from halu_guard.verdict.weights import Weights

Provenance = Mapping[str, Mapping[str, str]]

# These point to no evidence.
_GUESSES = ("uncertainty", "dialogue")


def trained_verdict(
    analysis: Analysis, readings: Mapping[str, Reading], weights: Weights, provenance: Provenance
) -> Verdict:
    """`provenance` says, per signal, which models made the readings.

    The highest part decides. Each head's score holds a base rate of its own, so joining them as
    independent chances would count that several times.
    """
    parts: dict[str, Part] = {}
    threshold, is_portable = UNTRAINED_THRESHOLD, False
    for name in ("grounding", "uncertainty"):
        if name in readings and any(finding.features for finding in readings[name].findings):
            parts[name], scorer = head_part(name, readings[name], weights, provenance[name])
            threshold, is_portable = scorer.threshold, scorer is getattr(weights, name).portable
            break
    parts |= _evidence_parts(readings, weights, parts.get("grounding"))
    trained_with = {n: getattr(weights, n).trained_with for n in parts if n != "arithmetic"}
    # The uncertainty head was trained on answers to a first question, and the network without
    # sources: it takes any detail that they give for a risk.
    is_first = all(turn.role != "assistant" for turn in analysis.exchange.turns)
    is_judged = "grounding" in parts or (is_first and "uncertainty" in parts)
    if isinstance(network := readings.get("dialogue"), DialogueReading) and not is_judged:
        trained_with["dialogue"] = network.trained_with
        doubts = [
            sum(p.claims[i].score for p in parts.values()) for i in range(len(analysis.claims))
        ]
        parts.pop("uncertainty", None)
        parts["dialogue"] = turns.dialogue_part(network, doubts, _excused(analysis, readings))
    if not parts:
        raise InputError(
            'No trained head can judge this reply. Give "sources" and keep the "grounding" signal, '
            'or keep the proxy and the "uncertainty" signal.'
        )
    claims = [
        _joined({name: part.claims[index] for name, part in parts.items()})
        for index in range(len(analysis.claims))
    ]
    warnings = _uncalibrated(trained_with, provenance, is_portable=is_portable)
    score = max(part.score for part in parts.values())
    return Verdict(score, threshold, not warnings, claims, warnings)


def _evidence_parts(
    readings: Mapping[str, Reading], weights: Weights, grounding: Part | None
) -> dict[str, Part]:
    parts = {}
    if history := readings.get("history"):
        backed = (
            [c.backed for c in grounding.claims] if grounding else [False] * len(history.findings)
        )
        parts["history"] = turns.history_part(history, weights.history.model, backed)
    if isinstance(relevance := readings.get("relevance"), RelevanceReading):
        parts["relevance"] = turns.relevance_part(relevance, weights.relevance.model)
    if arithmetic := readings.get("arithmetic"):
        parts["arithmetic"] = turns.arithmetic_part(arithmetic)
    return parts


def _excused(analysis: Analysis, readings: Mapping[str, Reading]) -> list[Kind]:
    """The network's guesses yield to the same excuses as the heads' findings."""
    kinds: list[Kind] = ["incoherence"] if CORRECTION.search(analysis.exchange.response) else []
    relevance = readings.get("relevance")
    is_open = isinstance(relevance, RelevanceReading) and relevance.is_open
    return [*kinds, "irrelevance"] if is_open else kinds


def _joined(claims: Mapping[str, ClaimVerdict]) -> ClaimVerdict:
    """The gravest finding that is likelier than not names the claim; else the likeliest does."""
    found = [claim for name, claim in claims.items() if name not in _GUESSES]
    likeliest = max(claims.values(), key=lambda claim: claim.score)
    likely = [claim for claim in found if claim.score >= 0.5] or [likeliest]
    named = min(likely, key=lambda claim: (KINDS.index(claim.kind), -claim.score))
    backers = [claim for claim in found if claim.backed]
    support = next((claim.support for claim in (*backers, *found) if claim.support), [])
    score = likeliest.score
    return replace(named, score=score, backed=bool(backers) and score < 0.5, support=support)


def _uncalibrated(trained_with: Provenance, now: Provenance, *, is_portable: bool) -> list[Notice]:
    changed = {
        f"{name}={was}"
        for signal, models in trained_with.items()
        for name, was in models.items()
        if now[signal].get(name) != was
    }
    if not changed and not is_portable:
        return []
    message = (
        f"The verdict was trained with {', '.join(sorted(changed)) or 'other models'}, so these "
        "scores are uncalibrated. Go back to that, or fit your own with `halu-guard train`."
    )
    return [Notice(code="uncalibrated", message=message)]
