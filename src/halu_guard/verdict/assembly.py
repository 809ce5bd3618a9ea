"""Apply the threshold to a verdict and write the report."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from halu_guard.annotate.analysis import Analysis
from halu_guard.schema.errors import InputError
from halu_guard.schema.exchange import Exchange, Turn
from halu_guard.schema.report import KINDS, Basis, Notice, Report, Sentence, Span, Triple, gravest
from halu_guard.signals.base import Reading
from halu_guard.signals.dialogue.signal import DialogueReading
from halu_guard.verdict.outcome import ClaimVerdict, Verdict
from halu_guard.verdict.published import reply_uncertainty


def assemble(
    analysis: Analysis,
    readings: Mapping[str, Reading],
    verdict: Verdict,
    threshold: float | None,
    detector: str,
) -> Report:
    """A reply is flagged exactly when one of its sentences is."""
    exchange = analysis.exchange
    verdict = _with_added_signals(verdict, readings)
    threshold = verdict.threshold if threshold is None else threshold
    flagged = verdict.score >= threshold
    # Several doubtful claims can flag a reply together; the likeliest is then named.
    bar = min(threshold, max(claim.score for claim in verdict.claims))
    sentences = [
        _sentence(analysis, index, claim, flagged and claim.score >= bar, readings)
        for index, claim in enumerate(verdict.claims)
    ]
    network = readings.get("dialogue")
    return Report(
        id=exchange.id,
        status="checked",
        score=verdict.score,
        threshold=threshold,
        flagged=flagged,
        passed=not flagged,
        kind=gravest(sentence.kind for sentence in sentences),
        basis=_basis(exchange, readings),
        calibrated=verdict.calibrated,
        detector=detector,
        sentences=sentences,
        signals=_reply_signals(readings),
        attention=network.attention if isinstance(network, DialogueReading) else [],
        warnings=[
            *analysis.warnings,
            *(warning for reading in readings.values() for warning in reading.warnings),
            *verdict.warnings,
            *_unread(exchange, readings),
        ],
    )


def _with_added_signals(verdict: Verdict, readings: Mapping[str, Reading]) -> Verdict:
    """A user's signal takes over a claim when it finds it likelier to be hallucinated."""
    claims, score, calibrated = list(verdict.claims), verdict.score, verdict.calibrated
    for name, reading in readings.items():
        for index, finding in enumerate(reading.findings):
            if finding.probability is None:
                continue
            if not 0 <= finding.probability <= 1 or finding.kind not in (*KINDS, None):
                raise InputError(
                    f'The signal "{name}" must give a probability from 0 to 1, and as its kind '
                    f"one of: {', '.join(KINDS)}."
                )
            if finding.probability > claims[index].score:
                kind, cited = finding.kind or claims[index].kind, finding.evidence
                claims[index] = ClaimVerdict(
                    finding.probability, kind, False, finding.spans, cited, cited
                )
                score, calibrated = max(score, finding.probability), False
    return replace(verdict, claims=claims, score=score, calibrated=calibrated)


def _sentence(
    analysis: Analysis,
    index: int,
    verdict: ClaimVerdict,
    flagged: bool,
    readings: Mapping[str, Reading],
) -> Sentence:
    claim = analysis.claims[index]
    values = {name: reading.findings[index].value for name, reading in readings.items()}
    return Sentence(
        start=claim.start,
        end=claim.end,
        text=claim.text,
        score=verdict.score,
        flagged=flagged,
        supported=verdict.backed and not flagged,
        kind=verdict.kind if flagged else None,
        spans=verdict.spans if flagged else [],
        evidence=verdict.evidence if flagged else verdict.support,
        signals={name: value for name, value in values.items() if value is not None},
        triples=list(_triples(analysis, index)),
        links=[earlier for earlier, later in analysis.links if later == index],
    )


def _triples(analysis: Analysis, index: int) -> Iterator[Triple]:
    offset = analysis.claims[index].start
    for triple in analysis.triples[index]:
        subject, verb, target = (
            Span(start=offset + start, end=offset + end)
            for start, end in (triple.subject, triple.verb, triple.object)
        )
        yield Triple(subject=subject, verb=verb, object=target)


def _reply_signals(readings: Mapping[str, Reading]) -> dict[str, float]:
    values = {name: reading.value for name, reading in readings.items()}
    if "uncertainty" in readings:
        sentences = [finding.value or 0.0 for finding in readings["uncertainty"].findings]
        values["passage_uncertainty"] = reply_uncertainty(sentences, readings)
    return {name: value for name, value in values.items() if value is not None}


def _basis(exchange: Exchange, readings: Mapping[str, Reading]) -> list[Basis]:
    grounded = "grounding" in readings
    basis: list[Basis] = ["sources"] if grounded and exchange.sources is not None else []
    roles = {turn.role for turn in _earlier(exchange)}
    if (roles and "history" in readings) or (grounded and roles - {"assistant"}):
        basis.append("history")
    if "consistency" in readings:
        basis.append("samples")
    return basis


def _earlier(exchange: Exchange) -> list[Turn]:
    """The turns other than the question, which is no history wherever it was given."""
    question = exchange.question
    return [turn for turn in exchange.turns if turn.role != "user" or turn.text != question]


def _unread(exchange: Exchange, readings: Mapping[str, Reading]) -> Iterator[Notice]:
    """What was given but not compared must not look as if it had been."""
    grounded = "grounding" in readings
    if exchange.sources is not None and not grounded:
        message = 'The reply was not compared with the sources; that takes the "grounding" signal.'
        yield Notice(code="sources_not_compared", message=message)
    missed = any(turn.role == "assistant" or not grounded for turn in _earlier(exchange))
    if (missed and "history" not in readings) or (exchange.tool_results and not grounded):
        message = (
            "The reply was not compared with all earlier turns; that takes the "
            '"history" signal, and "grounding" for tool results.'
        )
        yield Notice(code="history_not_compared", message=message)
    if exchange.samples and "consistency" not in readings:
        message = (
            'The reply was not compared with the samples; that takes the "consistency" signal, '
            "samples with words in them, and no sources."
        )
        yield Notice(code="samples_not_compared", message=message)
