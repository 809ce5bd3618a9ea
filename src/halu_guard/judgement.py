"""One check, from an exchange to its verdict and its report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.claims import find_claims
from halu_guard.lifting import Lifted
from halu_guard.reader import Reader
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.report import Report
from halu_guard.schema.settings import Language, Settings
from halu_guard.signals.base import Reading, Signal
from halu_guard.text.language import language_of
from halu_guard.verdict.assembly import assemble
from halu_guard.verdict.outcome import Verdict
from halu_guard.verdict.published import published_verdict
from halu_guard.verdict.scaling import Provenance, scaled
from halu_guard.verdict.trained import trained_verdict
from halu_guard.verdict.weights import Weights


@dataclass(frozen=True)
class Judgement:
    """`verdict` is the heads' own, before a user's calibration."""

    analysis: Analysis
    readings: dict[str, Reading]
    verdict: Verdict
    provenance: Provenance
    weights: Weights | None
    lifted: Lifted | None

    def report(self, threshold: float | None, detector: str) -> Report:
        """The report, with `threshold` in place of the trained one if it is given."""
        verdict = (
            scaled(self.verdict, self.weights, self.provenance) if self.weights else self.verdict
        )
        report = assemble(self.analysis, self.readings, verdict, threshold, detector)
        return self.lifted.restore(report) if self.lifted else report


def judge(
    exchange: Exchange,
    settings: Settings,
    signals: Sequence[str | Signal],
    weights: Weights | None,
    reader_for: Callable[[Language], Reader],
) -> Judgement | None:
    """None for a reply without claims. Without `weights`, the published method judges."""
    lifted = Lifted(exchange) if settings.pasted_sources and "grounding" in signals else None
    exchange = lifted.exchange if lifted else exchange
    claims = find_claims(exchange.response, exchange.question)
    if not claims:
        return None
    reader = reader_for(language_of(exchange) if settings.language == "auto" else settings.language)
    left_out = {"dialogue"} if reader.language != "en" else set()  # It knows English alone.
    is_grounded = "grounding" in signals and exchange.has_sources
    if is_grounded and weights and weights.preset == "fast":
        left_out.add("uncertainty")
    analysis, provenance = reader.analyse(exchange, claims), reader.provenance
    readings = reader.read(
        analysis, [s for s in signals if not (isinstance(s, str) and s in left_out)]
    )
    if weights is None:
        verdict = published_verdict(readings, reader.settings)
    else:
        verdict = trained_verdict(analysis, readings, weights, provenance)
    return Judgement(analysis, readings, verdict, provenance, weights, lifted)
