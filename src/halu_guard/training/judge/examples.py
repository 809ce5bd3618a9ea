"""Turn labelled rows that share their evidence into claims with what the judge should say."""

import json
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from halu_guard.annotate.claims import Claim, all_statements
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.annotate.judged import match_claims, match_deed
from halu_guard.evidence.deeds import deed_question
from halu_guard.evidence.index import Index
from halu_guard.evidence.items import EvidenceList
from halu_guard.evidence.matching import UNBACKED, Match, carried
from halu_guard.evidence.questions import question_of
from halu_guard.models.embedder import Embedder
from halu_guard.models.judge_network import Question
from halu_guard.schema.exchange import Exchange
from halu_guard.text.language import locale_of_reply
from halu_guard.text.sentences import Range
from halu_guard.training.judge.scenarios import BASELESS
from halu_guard.training.judge.undoing import may_report_action

Row = Mapping[str, Any]

# Which of supported, unsupported, contradicted and needs-no-evidence count as right.
Allowed = tuple[bool, bool, bool, bool]
SUPPORTED: Allowed = (True, False, False, False)
ASIDE: Allowed = (False, False, False, True)
CLEAN: Allowed = (True, False, False, True)
UNSUPPORTED: Allowed = (False, True, False, False)
CONTRADICTED: Allowed = (False, False, True, False)
FAULTY: Allowed = (False, True, True, False)
# In a chat without sources, general knowledge is marked as an aside. Beside sources it is none.
_OUTSIDE: Allowed = (False, True, False, True)
_EVIDENCE_KEYS = ("prompt", "history", "sources")


@dataclass(frozen=True)
class Labelled:
    """A claim of a row. `faults` are ranges of its text. None is what is not known.

    `before` are the reply's claims that precede it.
    """

    claim: Claim
    allowed: Allowed
    is_action: bool | None = None
    faults: tuple[Range, ...] | None = ()
    kind: str = ""
    before: tuple[Claim, ...] = ()

    @property
    def is_faulty(self) -> bool:
        """Whether the claim is a hallucination."""
        return not (self.allowed[0] or self.allowed[3])


@dataclass(frozen=True)
class Example:
    """A labelled claim beside its evidence. `faults` are ranges of the question's statement."""

    labelled: Labelled
    match: Match
    question: Question
    faults: list[Range] | None


def by_evidence(rows: Iterable[Row]) -> list[list[Row]]:
    """Rows with the same sources and turns, whose passages need to be read only once."""
    groups = defaultdict(list)
    for row in rows:
        groups[json.dumps([row.get(key) for key in _EVIDENCE_KEYS])].append(row)
    return list(groups.values())


def labelled_claims(rows: Sequence[Row], question: str | None) -> list[Labelled]:
    """Each distinct claim whose label is known."""
    found: dict[tuple[str, str], Labelled] = {}
    rows = sorted(rows, key=lambda row: (row.get("label", 0), "reworded" in row))
    for row in rows:
        claims = all_statements(row["response"], question)
        new = [claim for claim in claims if (claim.context, claim.statement) not in found]
        for one in _labelled(row, claims, new):
            before = tuple(claim for claim in claims if claim.start < one.claim.start)
            one = replace(one, before=before, is_action=_is_action(one, row, rows[0]))
            found.setdefault((one.claim.context, one.claim.statement), one)
    return list(found.values())


def examples(
    rows: Sequence[Row], most: tuple[int, int], chance: random.Random, embedder: Embedder | None
) -> list[Example]:
    """A random choice of at `most` so many clean and so many faulty claims."""
    evidence = evidence_of(rows[0])
    chosen = choice_of(labelled_claims(rows, evidence.question), most, chance)
    index = Index(evidence.items, embedder, locale=_locale_of(rows[0], evidence))
    question, found = evidence.question or "", []
    for one in chosen:
        claim = one.claim
        (match,) = match_claims([claim], index, question)
        if match.marked(*UNBACKED):
            *_, match = match_claims([*one.before, claim], index, question)
        # Nobody labelled the real agents' replies, and some of them do invent an id.
        if match.missing and one.allowed == CLEAN:
            continue
        faults = None if one.faults is None else carried(one.faults, claim.text, match.statement)
        found.append(Example(one, match, question_of(match, index), faults))
    return found


def choice_of(
    claims: Sequence[Labelled], most: tuple[int, int], chance: random.Random
) -> list[Labelled]:
    """At `most` so many clean and so many faulty claims, in the reply's order."""
    clean, faulty = ([one for one in claims if one.is_faulty == f] for f in (False, True))
    faulty = chance.sample(faulty, min(len(faulty), most[1]))
    # A fault teaches most beside the sentence that it was made from.
    twins = {one.claim.start for one in faulty if one.kind}
    twins |= {one.claim.start for one in clean if one.is_action and one.allowed == CLEAN}
    clean = sorted(chance.sample(clean, len(clean)), key=lambda one: one.claim.start not in twins)
    # One clean claim is any at all, or a sentence that needs no evidence would seldom be chosen.
    kept, rest = clean[: most[0] - 1], clean[most[0] - 1 :]
    kept += chance.sample(rest, min(len(rest), 1))
    return sorted([*kept, *faulty], key=lambda one: one.claim.start)


def deed_examples(rows: Sequence[Row], most: int, chance: random.Random) -> list[Example]:
    """At `most` so many true and so many false claims of an action, beside the calls alone."""
    evidence = evidence_of(rows[0])
    claims = labelled_claims(rows, evidence.question)
    true = [replace(c, allowed=SUPPORTED) for c in claims if c.is_action and not c.is_faulty]
    false = [one for one in claims if "action" in one.kind]
    chosen = [c for some in (true, false) for c in chance.sample(some, min(len(some), most))]
    index = Index(evidence.items, locale=_locale_of(rows[0], evidence))
    return [deed_example(one, index, evidence.question or "") for one in chosen]


def deed_example(one: Labelled, index: Index, question: str) -> Example:
    """A labelled claim beside the calls alone."""
    match = match_deed(one.claim, index, question)
    faults = carried(one.faults or (), one.claim.text, match.statement)
    is_whole = sum(end - start for start, end in faults) >= 0.9 * len(match.statement)
    # Most claims that are asked this way are of an action, which would give that answer away.
    one = replace(one, is_action=None)
    return Example(one, match, deed_question(match, index), None if is_whole else faults)


def evidence_of(row: Row) -> EvidenceList:
    """What a row's reply is judged against."""
    known = {key: row.get(key) for key in _EVIDENCE_KEYS}
    return collect_evidence(Exchange.parse({"response": "", **known}))


def _locale_of(row: Row, evidence: EvidenceList) -> str | None:
    if row.get("task") != "languages":
        return None
    documents = [one.text for one in evidence.documents]
    return locale_of_reply(row["response"], evidence.question, documents)


def _labelled(row: Row, claims: list[Claim], new: list[Claim]) -> Iterator[Labelled]:
    spans = row.get("spans") or row.get("reworded") or ()
    touched = [claim for claim in claims if _within(spans, claim)]
    if "reworded" in row:
        yield from (Labelled(claim, CLEAN) for claim in touched)
    elif not row.get("label"):
        yield from (_clean(row, claim) for claim in new)
    elif kind := row.get("fault"):
        # An edit can make the other sentences look wrong, and only one of two may hold its fault.
        if len(edited := [claim for claim in touched if claim in new]) == 1:
            allowed = UNSUPPORTED if kind in BASELESS else CONTRADICTED
            yield Labelled(edited[0], allowed, faults=_within(spans, edited[0]), kind=kind)
    elif hints := row.get("model_spans"):
        # The rest of such a reply may be at fault too.
        hinted = (claim for claim in new if _within(hints, claim))
        yield from (Labelled(claim, FAULTY, faults=_within(hints, claim)) for claim in hinted)
    elif spans:
        yield from (_marked(spans, claim) for claim in claims)
    elif len(new) == 1:
        yield Labelled(new[0], FAULTY, faults=None)


def _clean(row: Row, claim: Claim) -> Labelled:
    if "asides" not in row:
        return Labelled(claim, CLEAN)
    if _within(row["asides"], claim):
        is_outside = row["task"] == "chat" and not claim.statement.endswith("?")
        return Labelled(claim, _OUTSIDE if is_outside else ASIDE)
    # Writers of scenarios often leave a heading or a lead-in unmarked.
    is_sentence = claim.is_item or claim.statement.endswith((".", "。"))
    return Labelled(claim, SUPPORTED if is_sentence else CLEAN)


def _is_action(one: Labelled, row: Row, clean: Row) -> bool | None:
    """An edit is an action if its sentence was one. Else a fault would pass for an action."""
    if "action" in one.kind:
        return True
    edits = [span["start"] for span in row.get("spans") or row.get("reworded") or ()]
    place = max([one.claim.start, *edits[:1]]) if one.kind or "reworded" in row else one.claim.start
    if any(span["start"] <= place < span["end"] for span in clean.get("actions", ())):
        return True
    # The patterns that rule an action out are English, so elsewhere the marks alone decide.
    is_marked = "asides" in clean and (not edits or row["task"] == "languages")
    return False if is_marked or not may_report_action(one.claim.statement) else None


def _marked(spans: Sequence[Row], claim: Claim) -> Labelled:
    own = [span for span in spans if _within([span], claim)]
    if not own:
        return Labelled(claim, CLEAN)
    kinds = " ".join(span.get("kind") or "" for span in own).lower()
    allowed = FAULTY
    if any(word in kinds for word in ("conflict", "contradict", "refuted")):
        allowed = CONTRADICTED
    elif any(word in kinds for word in ("baseless", "neutral", "undetermined")):
        allowed = UNSUPPORTED
    faults = _within(own, claim)
    is_whole = sum(end - start for start, end in faults) >= 0.9 * len(claim.text)
    return Labelled(claim, allowed, faults=None if is_whole else faults)


def _within(spans: Sequence[Row], claim: Claim) -> tuple[Range, ...]:
    """The parts of the spans that lie in the claim, as ranges of its text."""
    ends = ((span["start"], max(span["end"], span["start"] + 1)) for span in spans)
    ranges = ((max(a, claim.start) - claim.start, min(b, claim.end) - claim.start) for a, b in ends)
    return tuple((start, end) for start, end in ranges if start < end)
