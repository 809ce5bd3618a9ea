"""Whether the cited sources back a claim, or another source does in their place.

The cuts were chosen on the training files, with `benchmarks/citations.py --split train`.
"""

from halu_guard.evidence.citable import Citable
from halu_guard.papers.formulas.projections import logit
from halu_guard.signals.citations.backing import Backing, Backings
from halu_guard.signals.citations.scope import Cited, Group

# Shares of a claim's words and values.
_MOST = 0.5
_A_PART = 0.25
_CLEARLY_MORE = 0.1
_FAR_MORE = 0.3
# The judge's probability that a source backs a claim.
_LIKELY, _SURE = 0.5, 0.8
_CERTAIN = 0.98
# The other source must lead by this many log-odds. Holding all of the claim's words counts for 8.
_LEAD = 2.0
_WEIGHT_OF_WORDS = 8.0
# The judge reads so many of the claims that a paragraph's last mark or a closing list is for.
_MOST_JUDGED = 3


def better_source(group: Group, sources: frozenset[Citable], backings: Backings) -> Backing | None:
    """The source that should have been cited, if these back none of what they are cited for."""

    def share(cited: Cited) -> float:
        return backings.of(cited, sources).share

    nearby = sorted(group.nearby, key=share, reverse=True)[:_MOST_JUDGED]
    better = []
    for cited in group.own or nearby:
        own, rival = backings.of(cited, sources), backings.rival(cited, sources)
        if rival and _is_outdone(own, rival):
            better.append(rival)
        elif own.share >= _A_PART or backs(own):
            return None
    for cited in nearby if better and group.own else ():
        own, rival = backings.of(cited, sources), backings.rival(cited, sources)
        if own.share >= max(_MOST, rival.share if rival else 0):
            return None
    return max(better, key=lambda one: one.share, default=None)


def is_beside_the_point(
    group: Group, sources: frozenset[Citable], others: frozenset[Citable], backings: Backings
) -> bool:
    """Of several marks each may back a part, but not one whose source has no word of the claim."""
    if not group.own or backings.of(group.own[0], others).share < _MOST:
        return False
    found = [backings.of(cited, sources) for cited in (*group.own, *group.nearby)]
    return not any(one.held for one in found) and not backs(found[0])


def backs(backing: Backing) -> bool:
    """By the judge, or with none by the words and values."""
    if backing.judgement is None:
        return backing.share >= _MOST and not backing.lacking
    return backing.judgement.supported >= _LIKELY


def _is_outdone(own: Backing, rival: Backing) -> bool:
    lead, alone = rival.share - own.share, own.share_of(own.held - rival.held)
    if lead <= -_CLEARLY_MORE:
        return False
    if own.judge is None or not own.judge.adapter:
        has_the_values = bool(own.lacking) and not rival.lacking and lead > 0
        is_plain = rival.share >= _MOST and alone < _A_PART and (lead > _FAR_MORE or has_the_values)
        # A plain NLI model may clear a citation, but is too unsure to convict one.
        return is_plain and not (own.judgement and backs(own))
    if _support(own) >= _SURE:
        return False
    # The claim joins two sources, and cites one of them.
    if alone >= _A_PART and not backs(rival):
        return False
    return logit(_support(rival)) - logit(_support(own)) + _WEIGHT_OF_WORDS * lead > _LEAD


def _support(backing: Backing) -> float:
    assert backing.judgement
    return min(max(backing.judgement.supported, 1 - _CERTAIN), _CERTAIN)
