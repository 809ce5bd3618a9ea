"""The trained verdict: join what each signal's head makes of a reply."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from halu_guard.errors import InputError
from halu_guard.graph.analysis import Analysis
from halu_guard.report import Kind, Notice, gravest
from halu_guard.signals.base import Reading
from halu_guard.signals.dialogue.signal import DialogueReading
from halu_guard.signals.relevance import RelevanceReading
from halu_guard.text.cues import CORRECTION
from halu_guard.verdict import turns
from halu_guard.verdict.heads import head_part
from halu_guard.verdict.outcome import UNTRAINED_THRESHOLD, ClaimVerdict, Part, Verdict
from halu_guard.verdict.weights import Weights

Provenance = Mapping[str, Mapping[str, str]]


def trained_verdict(
    analysis: Analysis, readings: Mapping[str, Reading], weights: Weights, provenance: Provenance
) -> Verdict:
    """`provenance` says, per signal, which models made the readings."""
    parts: dict[str, Part] = {}
    threshold, is_portable = UNTRAINED_THRESHOLD, False
    for name in ("grounding", "uncertainty"):
        if name in readings and any(finding.features for finding in readings[name].findings):
            parts[name], scorer = head_part(name, readings[name], weights, provenance[name])
            threshold, is_portable = scorer.threshold, scorer is getattr(weights, name).portable
            break
    parts |= _evidence_parts(readings, weights, parts.get("grounding"))
    trained_with = {
        name: getattr(weights, name).trained_with for name in parts if name != "arithmetic"
    }
    guesses = [parts.pop("uncertainty")] if "uncertainty" in parts else []
    # The network was trained without sources, and takes any detail that they give for a risk.
    if (
        isinstance(network := readings.get("dialogue"), DialogueReading)
        and "grounding" not in parts
    ):
        trained_with["dialogue"] = network.trained_with
        known = [*guesses, *parts.values()]
        doubts = [sum(part.claims[i].score for part in known) for i in range(len(analysis.claims))]
        excused = _excused(analysis, readings)
        # The uncertainty head knows only answers to a first question.
        is_first = all(turn.role != "assistant" for turn in analysis.exchange.turns)
        guesses = [*(guesses if is_first else ()), turns.dialogue_part(network, doubts, excused)]
    if not parts and not guesses:
        raise InputError(
            'No trained head can judge this reply. Give "sources" and keep the "grounding" signal, '
            'or keep the proxy and the "uncertainty" signal.'
        )
    found = list(parts.values())
    claims = [
        _joined([part.claims[i] for part in found], [part.claims[i] for part in guesses])
        for i in range(len(analysis.claims))
    ]
    score = _score((part.score for part in found), (part.score for part in guesses))
    warnings = _uncalibrated(trained_with, provenance, is_portable=is_portable)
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


def _score(found: Iterable[float], guesses: Iterable[float]) -> float:
    """Faults of different kinds add up. A guess has read the same signs, so it is not added."""
    return max([1 - math.prod(1 - score for score in found), *guesses])


def _joined(found: list[ClaimVerdict], guesses: list[ClaimVerdict]) -> ClaimVerdict:
    """Of the faults that are likelier than not, the gravest names the claim; else the likeliest."""
    ranked = sorted([*found, *guesses], key=lambda claim: -claim.score)
    likely = [claim for claim in found if claim.score >= 0.5] or ranked[:1]
    kind = gravest(claim.kind for claim in likely)
    named = next(claim for claim in ranked if claim in likely and claim.kind == kind)
    backers = [claim for claim in found if claim.backed]
    support = next((claim.support for claim in (*backers, *found) if claim.support), [])
    score = _score((claim.score for claim in found), (claim.score for claim in guesses))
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
