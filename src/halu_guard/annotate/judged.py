"""The claims of a reply that has sources, each with its evidence and the judge's answer."""

import builtins
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from halu_guard.annotate.citing import Citing
from halu_guard.annotate.claims import Claim, all_statements, find_claims
from halu_guard.annotate.short_answers import completed
from halu_guard.evidence.deeds import deed_question, select_calls
from halu_guard.evidence.index import Index
from halu_guard.evidence.items import EvidenceList
from halu_guard.evidence.matching import Mark, Match, match_claim
from halu_guard.evidence.questions import for_plain_model, question_of
from halu_guard.models.bundle import Models
from halu_guard.models.judge import Judgement
from halu_guard.schema.exchange import Exchange
from halu_guard.text.citations import KIND_OF_SOURCE
from halu_guard.text.exact import find_exact, keyword_arguments
from halu_guard.text.intent import only_declines
from halu_guard.text.language import locale_of_reply
from halu_guard.text.markdown import blocks
from halu_guard.text.sentences import lines
from halu_guard.text.values import Value

# A sentence is left out only if the judge is this sure that it needs no evidence.
_NEEDS_NONE = 0.8
# A greeting or an honest refusal is left out unless the judge doubts it this much.
_DOUBTED = 0.4
_ACTS = 0.5
# From here on, the judge of the conversation has a say in whether a claim is of an action.
_MAY_ACT = 0.1
_EARLIER_VALUES = 40
_FIRST_PERSON = re.compile(r"\bI\b")
_SOURCE = re.compile(rf"\b{KIND_OF_SOURCE}\b", re.I)
_VALUES = [mark for mark in Mark if mark.name.startswith("VALUE") and mark != Mark.VALUE_IN_TURNS]


@dataclass(frozen=True)
class Judged:
    """A claim and its evidence in `index`. Without a judge there is no `judgement`.

    If it says that the assistant did something, `deed` is the same claim beside the calls alone.
    Of a line of code or a reference, which `is_exact_only`, only names and links are looked up.
    """

    claim: Claim
    index: Index
    match: Match
    judgement: Judgement | None = None
    is_exact_only: bool = False
    deed: "Judged | None" = None


def judge_reply(
    exchange: Exchange, evidence: EvidenceList, models: Models, *, keeps_assertions: bool = False
) -> list[Judged] | None:
    """`judge_claims`, or None if the reply is left to the signals that need no sources.

    Earlier results cannot make a claim unsupported, but the trained judge reads them best. It also
    tells whether an assistant that has tools claims to have used them, and then judges the reply.
    """
    follows_up = models.has_trained_judge and (evidence.ever_had_sources or evidence.has_tools)
    if not (evidence.has_sources or follows_up):
        return None
    judged = judge_claims(exchange.response, evidence, models, keeps_assertions=keeps_assertions)
    has_evidence = evidence.has_sources or (evidence.ever_had_sources and not exchange.samples)
    if has_evidence or any(one.deed for one in judged):
        return judged
    return None


def judge_claims(
    reply: str, evidence: EvidenceList, models: Models, *, keeps_assertions: bool = False
) -> list[Judged]:
    """In the reply's order. The trained judge reads every sentence, and tells which are claims.

    With `keeps_assertions`, advice and opinions stay claims, for a user's own signal to read.
    """
    question = evidence.question or ""
    citing = Citing(reply, evidence)
    claims = citing.worded(find_claims(reply, question))
    asserting = {claim.start for claim in claims}
    if models.has_trained_judge:
        claims = citing.worded(all_statements(reply, question))
        asked = claims
    else:
        whole = completed(claims, models.spacy)
        asked = [replace(one, question=None, context="") if one.question else one for one in whole]
    # With no judge, embedding the sources would be most of the work.
    embedder = models.embedder if models.judges else None
    index = Index(evidence.items, embedder, citing.catalogue, locale_for(reply, evidence, models))
    matches = match_claims(asked, index, question)
    judgements = _judgements(matches, index, models)
    judged = [
        Judged(claim, index, match, judgement)
        for claim, match, judgement in zip(claims, matches, judgements, strict=True)
    ]
    knows_results = all(one.is_attached for one in evidence.unread if one.is_current)
    if evidence.has_tools and knows_results and models.has_trained_judge:
        judged = _with_deeds(judged, question, models)
    judged = [
        one
        for one in judged
        if (keeps_assertions and one.claim.start in asserting)
        or one.deed
        or not _needs_no_evidence(one, asserts=one.claim.start in asserting)
    ]
    judged += [*_pointers(citing, judged, index), *_calls(reply, evidence, index)]
    return sorted(judged, key=lambda one: one.claim.start)


def locale_for(reply: str, evidence: EvidenceList, models: Models) -> str | None:
    """The reply's language, as an `Index` takes it."""
    if models.language == "en":
        return None
    return locale_of_reply(reply, evidence.question, [one.text for one in evidence.documents])


def match_claims(claims: Sequence[Claim], index: Index, question: str) -> list[Match]:
    """A value that holds in one claim may be a part of a later claim's total."""
    matches: list[Match] = []
    earlier: list[Value] = []
    for claim in claims:
        said = (claim.text, claim.statement, claim.question or claim.context)
        matches.append(match_claim(index, *said, question, earlier=earlier))
        earlier = [*earlier[-_EARLIER_VALUES:], *matches[-1].settled]
    return matches


def match_deed(claim: Claim, index: Index, question: str) -> Match:
    """A claim beside the calls that may have done what it says."""
    said = (claim.text, claim.statement, claim.question or claim.context)
    return match_claim(index, *said, question, select=select_calls)


def _with_deeds(judged: Sequence[Judged], question: str, models: Models) -> list[Judged]:
    judge, least = (models.deed_judge, _MAY_ACT) if models.deed_judge else (models.judges[0], _ACTS)
    acting = [one for one in judged if one.judgement and (one.judgement.action or 0) >= least]
    matches = [match_deed(one.claim, one.index, question) for one in acting]
    asked = [deed_question(match, one.index) for one, match in zip(acting, matches, strict=True)]
    deeds = {
        one.claim: Judged(one.claim, one.index, match, judgement)
        for one, match, judgement in zip(acting, matches, judge.judge(asked), strict=True)
        if judgement.needs_no_evidence < _ACTS and _is_action(one.judgement, judgement)
    }
    return [replace(one, deed=deeds.get(one.claim)) for one in judged]


def _is_action(*answers: Judgement | None) -> bool:
    """Beside the calls alone any wrong fact is doubted, so doubt does not make it an action."""
    return any(one and (one.action or 0) >= _ACTS for one in answers)


def _judgements(matches: Sequence[Match], index: Index, models: Models) -> list[Judgement | None]:
    """A second judge reads the claims that the first doubts, and has the last word on them."""
    found: list[Judgement | None] = [None] * len(matches)
    for judge in models.judges:
        doubted = [
            place
            for place, one in enumerate(found)
            if one is None or one.supported + one.needs_no_evidence < models.settings.appeal_below
        ]
        own = [matches[p] if judge.adapter else for_plain_model(matches[p], index) for p in doubted]
        answers = judge.judge([question_of(match, index) for match in own])
        for place, answer in zip(doubted, answers, strict=True):
            found[place] = answer
    return found


def _needs_no_evidence(judged: Judged, *, asserts: bool) -> bool:
    """A courtesy or a question that brings a value of its own is a claim all the same."""
    match, judgement = judged.match, judged.judgement
    if judgement is None or match.missing or match.marked(*_VALUES):
        return False
    is_harmless = not asserts and (judgement.doubt < _DOUBTED or _is_bare_refusal(judged))
    return is_harmless or judgement.needs_no_evidence >= _NEEDS_NONE


def _is_bare_refusal(judged: Judged) -> bool:
    """With no word of a subject or a source, "I don't know" is no false silence."""
    match = judged.match
    if match.marked(Mark.WORD_IN_BEST, Mark.WORD_IN_OTHER, Mark.WORD_IN_TURNS):
        return False
    said = match.statement
    # Many other languages leave the pronoun out.
    is_own = judged.index.locale not in (None, "en") or bool(_FIRST_PERSON.search(said))
    return is_own and not _SOURCE.search(said) and only_declines(said)


def _pointers(citing: Citing, judged: Sequence[Judged], index: Index) -> Iterator[Judged]:
    """What asserts nothing may still cite a source, or hold a link that no evidence has."""
    for claim in citing.beside([one.claim for one in judged]):
        links = [one for one in find_exact(claim.text) if one.form == "link"]
        missing = [link for link in links if not index.with_exact(link)]
        if missing or citing.is_citing(claim):
            yield Judged(
                claim, index, Match("", claim.text, [], [], [], missing), is_exact_only=True
            )


def _calls(reply: str, evidence: EvidenceList, index: Index) -> Iterator[Judged]:
    """Code is not judged as prose. But a call that the sources show must keep to its keywords."""
    shown = [item.text for item in evidence.backing if item.standing != "user"]
    code = (block for block in blocks(reply) if block.form == "code")
    for start, end in (line for one in code for line in lines(reply, one.start, one.end)):
        text = reply[start:end]
        keywords = [
            keyword
            for function, keyword in keyword_arguments(text)
            if not hasattr(builtins, function)
            and any(re.search(rf"\b{function}\(", text) for text in shown)
        ]
        if keywords:
            read = match_claim(index, text, text, "", "").read
            missing = [keyword for keyword in keywords if not index.with_exact(keyword)]
            match = Match("", text, read, [], [], missing)
            yield Judged(
                Claim(start, end, text, text, is_item=True), index, match, is_exact_only=True
            )
