"""Get an opinion on each of some claims, in one call, and on none of them twice."""

import hashlib
from collections.abc import Sequence

from halu_guard.annotate.analysis import Analysis
from halu_guard.review.answers import read_answers
from halu_guard.review.excerpts import excerpts_for
from halu_guard.review.prompt import messages_for
from halu_guard.review.quotes import ignored, verified
from halu_guard.review.reviewer import Opinion, SecondOpinion
from halu_guard.schema.deadline import stop_if_late
from halu_guard.verdict.outcome import Verdict


def opinions_on(
    places: Sequence[int], verdict: Verdict, analysis: Analysis, reviewer: SecondOpinion
) -> dict[int, Opinion]:
    """By the claims' places."""
    keys = _keys(analysis, places)
    opinions = reviewer.recall(keys)
    if new := sorted(set(places) - opinions.keys()):
        asked = _ask(new, verdict, analysis, reviewer)
        reviewer.remember({keys[place]: opinion for place, opinion in asked.items()})
        opinions |= asked
    return dict(sorted(opinions.items()))


def _ask(
    places: Sequence[int], verdict: Verdict, analysis: Analysis, reviewer: SecondOpinion
) -> dict[int, Opinion]:
    claims, excerpts = [analysis.claims[place] for place in places], excerpts_for(analysis, places)
    stop_if_late()
    text = reviewer.ask(messages_for(analysis, claims, excerpts))
    if isinstance(text, Opinion):
        return dict.fromkeys(places, text)
    answers, opinions = read_answers(text), {}
    for number, (place, claim) in enumerate(zip(places, claims, strict=True), 1):
        if answer := answers.get(number):
            is_action = verdict.claims[place].kind == "false_action"
            opinions[place] = verified(answer, claim, excerpts.items, is_action=is_action)
        else:
            opinions[place] = ignored("gave no answer in the form that was asked for")
    return opinions


def _keys(analysis: Analysis, places: Sequence[int]) -> dict[int, str]:
    """A claim is known by its evidence and the reply up to its end, which a stream only adds to."""
    evidence = hashlib.sha256(ascii([analysis.evidence.items, analysis.evidence.unread]).encode())
    keys = {}
    for place in places:
        claim, key = analysis.claims[place], evidence.copy()
        key.update(ascii([claim.start, analysis.exchange.response[: claim.end]]).encode())
        keys[place] = key.hexdigest()
    return keys
