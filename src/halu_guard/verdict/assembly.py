"""Apply the threshold to a verdict and write the report."""

from collections.abc import Iterator, Mapping

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.claims import left_out
from halu_guard.schema.report import Report, Sentence, Span, Triple, gravest
from halu_guard.signals.base import AttendingReading, Reading
from halu_guard.signals.registry import compared_by
from halu_guard.signals.scoring import ClaimVerdict
from halu_guard.verdict.coverage import basis, gaps
from halu_guard.verdict.outcome import Verdict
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
    if "logprobs" in readings:
        # A report has Eq. 6 as "uncertainty", also where the proxy was spared.
        readings = {"uncertainty": readings["logprobs"], **readings}
    threshold = verdict.threshold if threshold is None else threshold
    flagged = verdict.score >= threshold
    # Several doubtful claims can flag a reply together; the likeliest is then named.
    bar = min(threshold, max(claim.score for claim in verdict.claims))
    sentences = [
        _sentence(analysis, index, claim, flagged and claim.score >= bar, readings)
        for index, claim in enumerate(verdict.claims)
    ]
    compared = compared_by(readings)
    if analysis.has_trained_judge:
        compared.add("history")  # The judge reads the earlier turns with the sources.
    attending = [one for one in readings.values() if isinstance(one, AttendingReading)]
    return Report(
        id=exchange.id,
        status="checked",
        score=verdict.score,
        threshold=threshold,
        flagged=flagged,
        passed=not flagged,
        kind=gravest(sentence.kind for sentence in sentences),
        basis=basis(analysis.evidence, compared),
        calibrated=verdict.calibrated,
        detector=detector,
        sentences=sentences,
        left_out=left_out(exchange.response, analysis.claims),
        signals=_reply_signals(readings),
        attention=attending[0].attention if attending else [],
        warnings=[
            *analysis.warnings,
            *dict.fromkeys(one for reading in readings.values() for one in reading.warnings),
            *verdict.warnings,
            *gaps(analysis, compared),
        ],
    )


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
        decided_by=verdict.decided_by,
        kind=verdict.kind if flagged else None,
        spans=verdict.spans if flagged else [],
        evidence=verdict.evidence if flagged else verdict.support,
        calculations=verdict.calculations,
        signals={name: value for name, value in values.items() if value is not None},
        triples=list(_triples(analysis, index)),
        links=[earlier for earlier, later in analysis.links if later == index],
        builds_on=verdict.builds_on if flagged else None,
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
    values["passage_uncertainty"] = reply_uncertainty(readings)
    return {name: value for name, value in values.items() if value is not None}
