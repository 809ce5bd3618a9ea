"""The facts signal: the judge reads each claim of a reply that has no sources."""

from dataclasses import replace

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.judged import Judged, judge_claims
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.grounding.signal import finding_of
from halu_guard.text.words import find_words


class Facts:
    """Applies when the detector has facts."""

    def read(self, analysis: Analysis) -> Reading | None:
        """A claim whose best evidence is a fact has as its value the share of doubt that denies."""
        if not analysis.evidence.has_facts:
            return None
        # Words and values alone cannot tell a denial from silence.
        models = analysis.models if analysis.models.judges else analysis.models.with_judge()
        # The turns are read too, since the user or the system prompt may state an exception.
        judged = judge_claims(analysis.exchange.response, analysis.evidence, models)
        found = {one.claim.start: _finding(one) for one in judged}
        return Reading([found.get(claim.start, Finding()) for claim in analysis.claims])


def _finding(judged: Judged) -> Finding:
    finding, judgement = finding_of(judged), judged.judgement
    if not (judgement and finding.evidence and finding.evidence[0].origin == "fact"):
        return Finding()
    share = min(judgement.contradicted / max(judgement.doubt, 1e-9), 1.0)
    return replace(finding, value=share if _shares_a_word(judged) else 0.0)


def _shares_a_word(judged: Judged) -> bool:
    """Most facts are on something else, and the judge may take such a one for a denial."""
    match, entries = judged.match, judged.index.entries
    fact = next(entries[place] for place in match.read if entries[place].role == "fact")
    words = find_words(f"{match.context} {match.statement}")
    return not fact.passage.stems.isdisjoint(word.stem for word in words if word.content)
