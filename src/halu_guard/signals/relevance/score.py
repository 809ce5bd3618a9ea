"""From the relevance signal's reading to its part of the verdict."""

from halu_guard.annotate.graph.mentions import stems
from halu_guard.evidence.items import EvidenceList
from halu_guard.signals.base import Reading
from halu_guard.signals.heads import PlainHead
from halu_guard.signals.relevance.signal import RelevanceReading
from halu_guard.signals.scoring import EXCUSED, ClaimVerdict, Part, Scoring


def score(reading: Reading, scoring: Scoring) -> Part | None:
    """A reply is off the topic as a whole."""
    # The head never saw an agent, whose reply to "Yes, go ahead" is about what its tools did.
    analysis = scoring.analysis
    if analysis.has_trained_judge and analysis.evidence.has_tool_results:
        return None
    assert isinstance(reading, RelevanceReading)
    head, on_sources = scoring.head("relevance", PlainHead), scoring.on_sources
    value = 0.0 if reading.is_open else head.model(reading.features)
    if value and on_sources and _is_from_a_source_on_topic(scoring.analysis.evidence, on_sources):
        value *= EXCUSED
    claims = [ClaimVerdict(value, "irrelevance", evidence=f.evidence) for f in reading.findings]
    return Part(value, claims, trained_with=head.trained_with)


def _is_from_a_source_on_topic(evidence: EvidenceList, on_sources: Part) -> bool:
    """A reply need not name its subject if a text on that subject backs it.

    Records do not count, since one table holds many subjects.
    """
    asked = stems(evidence.question or "")
    cited = [one for claim in on_sources.claims if claim.backed for one in claim.support[:1]]
    return any(
        2 * len(asked & stems(item.text)) >= max(len(asked), 1) and item.form == "text"
        for item in evidence.documents
        if any(map(item.holds, cited))
    )
