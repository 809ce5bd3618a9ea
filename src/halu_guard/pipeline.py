"""One check, top to bottom: parse, annotate, signals, verdict, review, propagation, report."""

from dataclasses import replace

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.claims import find_claims, left_out
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.annotate.judged import judge_reply
from halu_guard.config import Config
from halu_guard.models.heap import trim_now_and_then
from halu_guard.review.deciding import with_review
from halu_guard.schema.deadline import stop_if_late
from halu_guard.schema.exchange import Exchange
from halu_guard.signals.registry import compared_by, provenance
from halu_guard.signals.running import applicable, read_signals
from halu_guard.text.language import language_of
from halu_guard.verdict.added import with_added_signals
from halu_guard.verdict.assembly import assemble
from halu_guard.verdict.calls import with_calls, with_repeated_inventions
from halu_guard.verdict.outcome import Assessment
from halu_guard.verdict.propagation import with_propagation
from halu_guard.verdict.published import published_verdict
from halu_guard.verdict.scaling import english_only, flat, scaled
from halu_guard.verdict.trained import trained_verdict


def check(value: object, config: Config) -> Assessment:
    """Check the reply of an exchange, or of a mapping with its keys."""
    # Parse
    stop_if_late()
    exchange = config.limits.enforce(Exchange.parse(value))

    # The words, and then the tool calls
    words = _check_words(exchange, config)
    trim_now_and_then()
    return replace(words, report=with_calls(words.report, exchange, config.facts))


def _check_words(exchange: Exchange, config: Config) -> Assessment:
    # Annotate
    reply, compares_sources = exchange.response, "sources" in compared_by(config.built_in)
    evidence = collect_evidence(
        exchange,
        finds_pasted=config.settings.pasted_sources,
        compares_sources=compares_sources,
        facts=config.facts,
    )
    claims = find_claims(reply, evidence.question)
    may_be_judged = compares_sources and (evidence.ever_had_sources or evidence.has_tools)
    if not (claims or (may_be_judged and reply.strip())):
        return Assessment(config.unscored(exchange.id, skipped=left_out(reply, [])))
    language = config.settings.language
    if language == "auto":
        documents = [item.text for item in evidence.documents]
        language = language_of(reply, evidence.question, documents)
    models = config.models(language)
    judged = None
    if may_be_judged:
        has_own_signals = len(config.signals) > len(config.built_in)
        judged = judge_reply(exchange, evidence, models, keeps_assertions=has_own_signals)
    if judged is not None:
        claims = [one.claim for one in judged]
    analysis = Analysis(exchange, evidence, claims, models, judged or ())
    if not analysis.found:
        return Assessment(config.unscored(exchange.id, skipped=left_out(reply, [])))

    # Signals
    signals = applicable(analysis, config.signals, config.asked_for)
    readings = read_signals(analysis, signals)

    # Verdict
    in_use = provenance(models)
    if config.weights is None:
        raw = verdict = published_verdict(readings, models.settings)
    else:
        raw = verdict = trained_verdict(analysis, readings, config.weights, in_use)
        if muted := english_only(readings.keys() - config.asked_for, raw, config.weights, in_use):
            verdict = trained_verdict(analysis, readings, config.weights, in_use, muted)
        verdict = scaled(verdict, config.weights, in_use, analysis.locales)
        verdict = with_repeated_inventions(verdict, analysis, config.facts)
    verdict = with_added_signals(verdict, readings)

    # Review
    reviewer = config.reviewer if compares_sources else None
    verdict = with_review(verdict, analysis, reviewer, config.threshold)

    # Propagation
    if config.weights is not None:
        verdict = with_propagation(verdict, analysis, config.weights.reliance, config.threshold)

    # Report
    report = assemble(analysis, readings, verdict, config.threshold, config.name)
    return Assessment(report, raw, flat(in_use))
