"""Do the sums that a reply writes out hold?"""

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.judged import locale_for
from halu_guard.schema.report import Span
from halu_guard.signals.base import Finding, Reading
from halu_guard.text.foreign.sums import sums_in


class Arithmetic:
    """Applies when the reply writes out a calculation."""

    def read(self, analysis: Analysis) -> Reading | None:
        """A value counts the wrong calculations, and the spans are their results."""
        findings, locale = [], locale_for(analysis.answer, analysis.evidence, analysis.models)
        for claim in analysis.claims:
            sums = sums_in(claim.text, locale)
            spans = [
                Span(start=claim.start + one.start, end=claim.start + one.end)
                for one in sums
                if not one.holds
            ]
            findings.append(Finding(value=len(spans), spans=spans) if sums else Finding())
        values = [finding.value for finding in findings if finding.value is not None]
        return Reading(findings, sum(values)) if values else None
