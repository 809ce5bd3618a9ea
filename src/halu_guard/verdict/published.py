"""The `paper` preset's verdict: Eq. 6 and Eq. 7 through the appendix's projections, untrained."""

from collections.abc import Mapping

from halu_guard.papers.formulas import projections
from halu_guard.papers.formulas.uncertainty import average_uncertainty, passage_uncertainty
from halu_guard.schema.errors import InputError
from halu_guard.schema.report import Notice
from halu_guard.schema.settings import Settings
from halu_guard.signals.base import Reading
from halu_guard.signals.coherence.signal import CoherenceReading
from halu_guard.signals.scoring import UNTRAINED_THRESHOLD, ClaimVerdict
from halu_guard.verdict.outcome import Verdict

# The paper gives neither these nor a threshold. They are the median and interquartile range of
# Eq. 6 over WikiBio's sentences with the default proxy, rounded; no label went into them.
MIDPOINT = 6.0
SCALE = 3.0


def reply_uncertainty(readings: Mapping[str, Reading]) -> float | None:
    """Eq. 7 from the paper's two signals; None where it is undefined."""
    uncertainty, coherence = readings.get("uncertainty"), readings.get("coherence")
    if uncertainty is None or not isinstance(coherence, CoherenceReading):
        return None
    sentences = [finding.value or 0.0 for finding in uncertainty.findings]
    return passage_uncertainty(sentences, coherence.contradiction)


def published_verdict(readings: Mapping[str, Reading], settings: Settings) -> Verdict:
    """Sentences go through the logistic projection, and the reply through the inverse one."""
    if "uncertainty" not in readings:
        raise InputError(
            'The "paper" preset needs token probabilities: keep its proxy and its "uncertainty" '
            'signal, or pass "logprobs".'
        )
    values = [finding.value or 0.0 for finding in readings["uncertainty"].findings]
    scores = [projections.logistic(value, midpoint=MIDPOINT, scale=SCALE) for value in values]
    message = (
        "The published method's scores are no probabilities, and with a small proxy they are near "
        'chance. Use preset="default" to guard replies.'
    )
    warnings = [Notice(code="uncalibrated", message=message), *_stand_ins(settings)]
    calibrated = reply_uncertainty(readings)
    if calibrated is None:
        message = "No two sentences are linked, so Eq. 7 is undefined; their mean stands in."
        warnings.append(Notice(code="no_links", message=message))
        score = projections.logistic(average_uncertainty(values), midpoint=MIDPOINT, scale=SCALE)
    else:
        score = projections.inverse(calibrated)
    claims = [ClaimVerdict(value, "non_factual") for value in scores]
    return Verdict(score, UNTRAINED_THRESHOLD, False, claims, warnings)


def _stand_ins(settings: Settings) -> list[Notice]:
    warnings = []
    if settings.language != "en":
        message = (
            "This is not English, so a multilingual NLI model read it. Name a proxy that fits."
        )
        warnings.append(Notice(code="not_english", message=message))
    if settings.amr is None:
        message = "Triples come from the dependency parse. For the paper's AMR, set amr=FOLDER."
        warnings.append(Notice(code="stand_in_parser", message=message))
    proxy = (settings.proxy or "the provider's model").lower()
    if "llama" not in proxy or not ("13b" in proxy or "30b" in proxy):
        message = "The paper's proxy is LLaMA-13B or LLaMA-30B. To name another, set proxy=NAME."
        warnings.append(Notice(code="stand_in_proxy", message=message))
    return warnings
