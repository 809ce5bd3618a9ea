"""A claim of a reply that has no sources, beside the earlier turns that bear on it."""

from collections.abc import Sequence

from halu_guard.annotate.claims import Claim
from halu_guard.evidence.matching import Match, match_claim
from halu_guard.evidence.memory import Memory
from halu_guard.text.intent import expresses

_LONGEST_LEAD_UP = 110


def match_recalled(
    claim: Claim, before: Sequence[Claim], memory: Memory, question: str, *, is_retry: bool = False
) -> Match:
    """`before` are the reply's earlier sentences, which may own up to a mistake.

    A retry's apology is for its draft, and says nothing of an earlier turn.
    """
    context = claim.question or claim.context
    told = [] if is_retry else [one.statement[:_LONGEST_LEAD_UP] for one in before]
    owning_up = next((one for one in told if expresses(one, "correction")), "")
    if owning_up not in context:
        context = f"{owning_up} {context}".strip()
    context = context or "".join(told[:1])
    return match_claim(
        memory.index, claim.text, claim.statement, context, question, select=memory.select
    )
