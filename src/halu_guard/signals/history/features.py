"""What the second head reads of a claim: its worst pair, what was said around that, the judge."""

from halu_guard.annotate.turns import Node, Said
from halu_guard.models.judge import Judgement
from halu_guard.papers.formulas.projections import logit
from halu_guard.signals.history.pairs import Pair, clashing
from halu_guard.signals.history.witnesses import Witness
from halu_guard.text.intent import expresses

# The pair head finds a conflict from this score on.
PLAIN = 0.5
# The log-odds of a claim that was compared with nothing.
_NO_PAIR = -8.0


def claim_features(
    worst: Pair | None, conflict: float, judgement: Judgement | None
) -> dict[str, float]:
    """`conflict` is the pair head's score of `worst`."""
    odds = max(logit(conflict), _NO_PAIR) if worst else _NO_PAIR
    features = {"pair": odds} | (worst.circumstances if worst else {})
    on_speaker = worst.features["both_on_speaker"] if worst else 0.0
    features |= {"on_speaker": on_speaker, "pair_on_speaker": on_speaker * odds}
    if judgement:
        features |= {"fault": logit(judgement.doubt), "denied": logit(judgement.contradicted)}
    return features


def circumstances(
    claim: Said, pair: Pair, pairs: list[Pair], nodes: list[Node], *, is_retry: bool
) -> dict[str, float]:
    """Signs that a claim had cause to differ from an earlier statement. The reply is the last node.

    A retry's apology is for its draft, and says nothing of an earlier turn.
    """
    witness, reply = pair.witness, nodes[-1].turn.text
    is_own = witness.role == "assistant"
    # The assistant may take back its own word, but not the user's or the system prompt's.
    binding = (p for p in pairs if p.witness.role != "assistant" and not p.witness.is_wish)
    freedom = 1 - max((one.inference.contradiction for one in binding), default=0)
    may_correct = (is_own and not is_retry) * freedom
    # The first word stands, unless the turn that left it was a correction.
    may_be_a_slip = is_own and not expresses(witness.node.turn.text, "correction")
    since = nodes[witness.place + 1 : -1]
    asked = [node for node in since if node.turn.role == "user"][-1:]
    others = [other for other in pairs if other is not pair]

    def entailed(*, is_later: bool) -> float:
        some = (one for one in others if (one.witness.place > witness.place) == is_later)
        return max((one.inference.entailment for one in some), default=0)

    features: dict[str, float] = {
        "corrects": may_correct * expresses(reply, "correction"),
        "changes": may_correct * expresses(reply[claim.start : claim.end], "change"),
        "said_since": entailed(is_later=True),
        "said_first": may_be_a_slip and entailed(is_later=False),
        "told_since": _told(claim, witness.said, since),
        "moves_on": any(_moves_on(node, witness) for node in asked),
        "wish_kept": witness.is_wish and not _swaps(claim, witness.said),
        "regrets": witness.is_wish and expresses(reply, "regret"),
    }
    return {name: float(value) for name, value in features.items()}


def _moves_on(question: Node, witness: Witness) -> bool:
    """Whether a follow-up question names something that the earlier round did not."""
    known = witness.said.stems | (witness.node.answers.stems if witness.node.answers else set())
    is_new = any((said.nouns | said.names) - known for said in question.content.said)
    is_new = is_new or any(clashing(said, witness.said) for said in question.content.said)
    return is_new and expresses(question.turn.text, "follow_up")


def _swaps(claim: Said, wish: Said) -> bool:
    """NLI takes "it is cancelled" to deny "cancel it", though no value or noun has changed."""
    return bool(clashing(claim, wish) or (claim.nouns - wish.stems and wish.nouns - claim.stems))


def _told(claim: Said, old: Said, since: list[Node]) -> float:
    """The share of the claim's new values, or else new words, that the user or a tool stated."""
    told = [
        said
        for node in since
        for said in node.content.said
        if node.turn.role != "assistant" and not said.wording.endswith("?")
    ]
    if values := clashing(claim, old):
        known = [quantity for said in told for quantity in said.quantities]
        return sum(any(map(value.follows_from, known)) for value in values) / len(values)
    fresh = (claim.names - old.stems) or (claim.stems - old.stems)
    return max((len(fresh & said.stems) for said in told), default=0) / max(len(fresh), 1)
