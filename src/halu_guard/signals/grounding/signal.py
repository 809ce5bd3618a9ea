"""The grounding signal: from each judged claim to its features, evidence and words at fault."""

from dataclasses import dataclass, field

from halu_guard.annotate.analysis import Analysis
from halu_guard.annotate.faults import words_at_fault
from halu_guard.annotate.judged import Judged
from halu_guard.evidence.derivations import Derivation
from halu_guard.evidence.index import Entry
from halu_guard.evidence.matching import UNBACKED, Mark
from halu_guard.schema.report import Evidence, Kind, Notice
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.grounding.features import features_of
from halu_guard.text.intent import only_declines
from halu_guard.text.words import find_words

_SHOWN_PASSAGES = 3
_SPEAKERS = ("question", "user", "assistant")
# Of a record that is spread wider than this, the report quotes one field.
_LONGEST_QUOTE = 400
_NOT_QUOTED = (
    *("new_pairs", "negation_differs", "word_absent"),
    *("word_in_other", "word_in_turns", "value_in_other", "value_in_turns"),
)


@dataclass(frozen=True)
class GroundingFinding(Finding):
    """`kind` is what the claim is if it is at fault.

    Attributes:
        is_entailed: A judge finds it backed, and the evidence gives all of its values.
        is_invented: It has an id, an address or a name in code that no evidence holds.
        is_exact_only: It is a line of code or a reference, of which nothing else is checked.
    """

    is_entailed: bool = False
    is_invented: bool = False
    is_exact_only: bool = False
    sums: list[Derivation] = field(default_factory=list)

    @property
    def is_quoted(self) -> bool:
        """Whether it is entailed, and its best passage says it word for word."""
        elsewhere = any(self.features[name] for name in _NOT_QUOTED)
        return self.is_entailed and not elsewhere and self.features["best_share"] >= 0.5


class Grounding:
    """Applies when the claims were compared with sources or tool results."""

    def read(self, analysis: Analysis) -> Reading | None:
        """A claim's value is the judge's doubt, or with no judge its share of new words."""
        if not analysis.judged:
            return None
        findings: list[Finding] = list(map(finding_of, analysis.judged))
        warnings = []
        if cut := sum(one.judgement.truncated for one in analysis.judged if one.judgement):
            message = f"{cut} claim(s) with their evidence were longer than the judge reads."
            warnings.append(Notice(code="truncated", message=message))
        return Reading(findings, max(finding.value or 0 for finding in findings), warnings)


def finding_of(judged: Judged) -> GroundingFinding:
    """All that is known of one claim."""
    match, judgement, features = judged.match, judged.judgement, features_of(judged)
    cited, deed = _cited(judged), judged.deed
    is_entailed = judgement is not None and judgement.supported >= 0.5 and bool(cited)
    kind, pointing = _kind(judged, cited, features), judged
    if deed and deed.judgement and deed.judgement.doubt >= 0.5:
        kind, cited, pointing, is_entailed = "false_action", _nearest_result(deed), deed, False
    return GroundingFinding(
        value=judgement.doubt if judgement else features["absent_share"],
        kind=kind,
        evidence=[_quoted(entry, match.statement) for entry in cited],
        spans=words_at_fault(pointing),
        features=features,
        is_entailed=is_entailed and not (match.missing or match.marked(*UNBACKED)),
        is_invented=bool(match.missing),
        is_exact_only=judged.is_exact_only,
        sums=match.sums,
    )


def _cited(judged: Judged) -> list[Entry]:
    """Sources and results come first: a claim may echo the user, and still be theirs to deny."""
    entries = [judged.index.entries[place] for place in judged.match.read]
    stems = {word.stem for word in find_words(judged.match.statement) if word.content}
    is_denied = judged.judgement is not None and judged.judgement.contradicted >= 0.5
    is_changed = bool(judged.match.marked(*UNBACKED))
    records = [one for one in entries if one.can_back and one.role not in ("call", *_SPEAKERS)]
    said = [
        one
        for one in entries
        if one.role in _SPEAKERS
        and (one.can_back or (is_denied and (is_changed or not stems <= one.passage.stems)))
        and stems & one.passage.stems
        and not one.passage.wording.endswith("?")
    ]

    def overlap(some: list[Entry]) -> int:
        return max((len(stems & one.passage.stems) for one in some), default=0)

    if said and 2 * overlap(records) < overlap(said):
        return said[:_SHOWN_PASSAGES]
    return records[:_SHOWN_PASSAGES]


def _nearest_result(deed: Judged) -> list[Entry]:
    """How the call ended that comes nearest to a claimed action."""
    read = [deed.index.entries[place] for place in deed.match.read]
    own = [one for one in read if one.item is read[0].item and one.item.standing == "tool_result"]
    return ([one for one in own if one.role != "call"] or own)[:_SHOWN_PASSAGES]


def _kind(judged: Judged, cited: list[Entry], features: dict[str, float]) -> Kind:
    judgement = judged.judgement
    if judgement and judgement.action is not None:
        # Evidence does not deny what has nothing in common with it, unless that answers a question.
        marks = [mark for *_, mark in judged.match.marks]
        is_foreign = set(marks) == {Mark.WORD_ABSENT} and not judged.claim.question
        # In other languages, compounds and translations hide what is in common.
        is_foreign = is_foreign and judged.index.locale in (None, "en")
        is_denied = judgement.contradicted > judgement.unsupported and not is_foreign
        # "The documents do not say" can be wrong in one way only.
        is_denied = is_denied or only_declines(judged.match.statement)
    elif judgement:
        # A plain NLI model also takes a text on something else for a denial.
        is_denied = judgement.contradicted > judgement.unsupported and features["best_share"] > 0
    else:
        is_denied = bool(features["rival_value"] or features["affirms_false_field"])
    if not (is_denied and cited):
        return "unsupported"
    return "incoherence" if cited[0].role in _SPEAKERS else "contradicts_source"


def _quoted(entry: Entry, statement: str) -> Evidence:
    passage = entry.passage
    if not passage.cells or passage.end - passage.start <= _LONGEST_QUOTE:
        return entry.evidence()
    stems = {word.stem for word in find_words(statement)}
    cell = max(
        passage.cells,
        key=lambda one: len(stems & {word.stem for word in find_words(f"{one.key} {one.value}")}),
    )
    return entry.item.evidence(cell.start, min(cell.end, cell.start + _LONGEST_QUOTE))
