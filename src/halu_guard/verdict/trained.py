"""The trained verdict: join what each signal's head makes of a reply."""

from collections.abc import Mapping
from dataclasses import replace

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.graph.mentions import stems
from halu_guard.schema.errors import InputError
from halu_guard.schema.report import KINDS, Kind
from halu_guard.signals.base import Reading
from halu_guard.signals.dialogue.signal import DialogueReading
from halu_guard.signals.relevance import RelevanceReading
from halu_guard.text.cues import CORRECTION
from halu_guard.text.records import record_statements
from halu_guard.verdict import turns
from halu_guard.verdict.heads import head_part, leading_head
from halu_guard.verdict.outcome import UNTRAINED_THRESHOLD, ClaimVerdict, Part, Verdict
from halu_guard.verdict.scaling import Provenance, uncalibrated
from halu_guard.verdict.weights import Weights

# These point to no evidence.
_GUESSES = ("uncertainty", "dialogue")
# These have no head of their own.
_BORROWING = ("arithmetic", "coherence")


def trained_verdict(
    analysis: Analysis, readings: Mapping[str, Reading], weights: Weights, provenance: Provenance
) -> Verdict:
    """`provenance` says, per signal, which models made the readings.

    The highest part decides. Each head's score holds a base rate of its own, so joining them as
    independent chances would count that several times.
    """
    parts: dict[str, Part] = {}
    threshold, is_portable = UNTRAINED_THRESHOLD, False
    if head := leading_head(readings):
        parts[head], scorer = head_part(head, readings, weights, provenance[head])
        threshold, is_portable = scorer.threshold, scorer is getattr(weights, head).portable
    parts |= _evidence_parts(analysis, readings, weights, parts.get("grounding"))
    trained_with = {n: getattr(weights, n).trained_with for n in parts if n not in _BORROWING}
    # The uncertainty head was trained on answers to a first question, and the network without
    # sources: it takes any detail that they give for a risk.
    is_first = all(turn.role != "assistant" for turn in analysis.exchange.turns)
    is_judged = head is not None and (is_first or head != "uncertainty")
    if isinstance(network := readings.get("dialogue"), DialogueReading) and not is_judged:
        trained_with["dialogue"] = network.trained_with
        doubts = [
            sum(p.claims[i].score for p in parts.values()) for i in range(len(analysis.claims))
        ]
        parts.pop("uncertainty", None)
        head, threshold = "dialogue", UNTRAINED_THRESHOLD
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
    warnings = uncalibrated(trained_with, provenance, is_portable=is_portable)
    score = max(part.score for part in parts.values())
    return Verdict(score, threshold, not warnings, claims, warnings, head or "")


def _evidence_parts(
    analysis: Analysis, readings: Mapping[str, Reading], weights: Weights, grounding: Part | None
) -> dict[str, Part]:
    parts = {}
    if history := readings.get("history"):
        backed = (
            [c.backed for c in grounding.claims] if grounding else [False] * len(history.findings)
        )
        parts["history"] = turns.history_part(history, weights.history.model, backed)
    # Beside sources, one of two claims that clash is ungrounded, or the sources clash too.
    if (coherence := readings.get("coherence")) and grounding is None:
        unbacked = [False] * len(coherence.findings)
        parts["coherence"] = turns.history_part(coherence, weights.history.model, unbacked)
    if isinstance(relevance := readings.get("relevance"), RelevanceReading):
        is_vouched = (
            grounding is not None
            and not relevance.is_open
            and _is_from_a_source_on_topic(analysis, grounding)
        )
        parts["relevance"] = turns.relevance_part(relevance, weights.relevance.model, is_vouched)
    if arithmetic := readings.get("arithmetic"):
        parts["arithmetic"] = turns.arithmetic_part(arithmetic)
    return parts


def _is_from_a_source_on_topic(analysis: Analysis, grounding: Part) -> bool:
    """A reply need not name its subject if a text on that subject backs it.

    Records do not count, since one table holds many subjects.
    """
    exchange = analysis.exchange
    asked = stems(exchange.question or "")
    cited = {
        e.index for c in grounding.claims if c.backed for e in c.support[:1] if e.origin == "source"
    }
    texts = ((exchange.sources or ())[index].text for index in cited)
    return any(
        2 * len(asked & stems(text)) >= max(len(asked), 1) and record_statements(text) is None
        for text in texts
    )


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
