"""What the check of tool calls adds to the verdict on a reply's words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.calls.checking import check_calls
from halu_guard.calls.repeated import repeated_inventions
from halu_guard.evidence.items import EvidenceList
from halu_guard.schema.exchange import Exchange, Source
from halu_guard.schema.report import Basis, Notice, Report, Span, gravest
from halu_guard.signals.scoring import ClaimVerdict
from halu_guard.verdict.coverage import not_read
from halu_guard.verdict.outcome import Verdict

# Calls are judged by rule, so this is no fitted probability.
_FLAGGED = 0.97
_NO_CONVERSATION = Notice(
    code="arguments_not_compared",
    message='The values of the calls were compared with nothing. Pass "prompt" or "history".',
)


def with_repeated_inventions(
    verdict: Verdict, analysis: Analysis, facts: Sequence[Source]
) -> Verdict:
    """A claim is at fault if it passes on an address that an earlier call made up."""
    if not any(item.call for item in analysis.evidence.items):
        return verdict
    repeated = list(repeated_inventions(analysis.exchange, _whole(analysis.exchange, facts)))
    claims, score = list(verdict.claims), verdict.score
    for place, claim in enumerate(analysis.claims):
        if own := [one for one in repeated if claim.start <= one.start and one.end <= claim.end]:
            spans = list(dict.fromkeys(Span(start=one.start, end=one.end) for one in own))
            worst, cited = max(claims[place].score, _FLAGGED), [own[0].evidence]
            claims[place] = ClaimVerdict(
                worst, "invented_argument", False, spans, cited, cited, is_exact=True
            )
            score = max(score, worst)
    return replace(verdict, claims=claims, score=score)


def _whole(exchange: Exchange, facts: Sequence[Source]) -> EvidenceList:
    """A prompt's template gives values too, so nothing is cut out of the messages."""
    return collect_evidence(exchange, finds_pasted=False, compares_sources=False, facts=facts)


def with_calls(report: Report, exchange: Exchange, facts: Sequence[Source]) -> Report:
    """A flagged call flags the reply. One whose schema cannot be used does not pass."""
    if not exchange.tool_calls:
        return report
    evidence = _whole(exchange, facts)
    checked = check_calls(exchange.tool_calls, exchange.tools, evidence)
    warnings = [*report.warnings, *map(not_read, evidence.unread)]
    has_conversation = any(item.standing != "fact" for item in evidence.items)
    warnings += [] if has_conversation or evidence.unread else [_NO_CONVERSATION]
    unusable = [Notice(code="bad_schema", message=problem) for problem in checked.problems]
    kind = gravest(call.kind for call in checked.calls)
    score = max(report.score or 0.0, *((_FLAGGED, report.threshold) if kind else (0.0,)))
    flagged = report.flagged or kind is not None
    error = unusable.pop(0) if unusable and kind is None else None
    compared = {*report.basis, *["sources"] * bool(exchange.sources)}
    compared |= {"history"} if exchange.history else set()
    compared |= {"facts"} if facts else set()
    return report.model_copy(
        update={
            "status": "error" if error else "checked",
            "error": error,
            "score": None if error else score,
            "flagged": flagged,
            "passed": not (flagged or error),
            "kind": gravest([report.kind, kind]),
            "basis": [one for one in get_args(Basis) if one in compared],
            "calibrated": report.calibrated and score == report.score,
            "tool_calls": checked.calls,
            "warnings": list(dict.fromkeys([*warnings, *unusable])),
        }
    )
