"""When saying otherwise than before is no fault: corrections, changes and an earlier slip."""

from halu_guard.annotate.turns import Node, Said
from halu_guard.signals.history.pairs import clashing
from halu_guard.signals.history.witnesses import Witness
from halu_guard.text.intent import expresses


def is_excused(
    claim: Said, witness: Witness, backers: list[Witness], nodes: list[Node], *, is_retry: bool
) -> bool:
    """`backers` are the earlier statements that entail the claim; the reply is the last node."""
    if witness.role == "system":
        return False
    if witness.is_wish and not _swaps_a_wish(claim, witness.said, nodes[-1]):
        return True
    if _is_on_another_subject(claim, witness, nodes):
        return True
    if witness.role == "assistant" and not is_retry and _owns_up(nodes[-1], claim):
        return True
    if _was_revised(witness, claim, nodes[witness.place + 1 : -1]):
        return True
    return any(_outranks(backer, witness, nodes) for backer in backers)


def _swaps_a_wish(claim: Said, wish: Said, reply: Node) -> bool:
    """NLI takes "it is cancelled" to deny "cancel it". Only a swap that is not owned is a fault."""
    if claim.negated or expresses(reply.turn.text, "regret"):
        return False
    return bool(clashing(claim, wish) or (claim.nouns - wish.stems and wish.nouns - claim.stems))


def _is_on_another_subject(claim: Said, witness: Witness, nodes: list[Node]) -> bool:
    """After "And the other plan?", a claim that does not name the old subject is on the new one."""
    question = next((node for node in reversed(nodes) if node.turn.role == "user"), None)
    then = witness.node.answers
    if question is None or then is None or claim.persons:
        return False
    fresh = question.content.stems - witness.said.stems - then.stems
    dropped = then.stems - question.content.stems - claim.stems
    is_follow_up = expresses(question.turn.text, "follow_up")
    is_parallel = bool(then.stems & question.content.stems) and not claim.subject
    has_new_noun = any(said.nouns & fresh for said in question.content.said)
    return bool(dropped) and has_new_noun and (is_follow_up or is_parallel)


def _owns_up(node: Node, said: Said) -> bool:
    text = node.turn.text
    return expresses(text, "correction") or expresses(text[said.start : said.end], "change")


def _outranks(backer: Witness, witness: Witness, nodes: list[Node]) -> bool:
    """Whether the statement that backs the claim is the one that holds."""
    if backer.place > witness.place:
        return backer.role != "assistant" or _owns_up(backer.node, backer.said)
    if witness.role != "assistant":
        return False
    # The first word stands. A turn that left it without cause is the fault, not the way back.
    between = nodes[backer.place + 1 : witness.place]
    is_update = _owns_up(witness.node, witness.said) or _was_revised(backer, witness.said, between)
    return backer.place == witness.place or not is_update


def _was_revised(old: Witness, new: Said, between: list[Node]) -> bool:
    """Whether a turn between two statements gave cause for the difference."""
    values = clashing(new, old.said)
    fresh = (new.names - old.said.stems) or (new.stems - old.said.stems)
    for node in between:
        for said in node.content.said if node.turn.role != "assistant" else ():
            if values:
                brings = any(q.follows_from(known) for q in values for known in said.quantities)
            else:
                brings = 2 * len(fresh & said.stems) >= max(len(fresh), 1)
            is_near = node is between[-1] or bool(said.stems & (old.said.stems | new.stems))
            if (brings or is_near) and _gives_cause(node, said, new, brings=brings):
                return True
    return False


def _gives_cause(node: Node, said: Said, new: Said, *, brings: bool) -> bool:
    """`brings` is whether `said` holds what is new in the later statement."""
    if node.turn.role != "user":
        return brings
    text = node.turn.text[said.start : said.end]
    asks = said.is_imperative or expresses(text, "wish")
    # What users tell of themselves changes nothing about the assistant.
    if new.persons == {"speaker"} and not asks and not (brings and expresses(text, "revision")):
        return False
    if expresses(text, "revision", "change"):
        return brings or not expresses(text, "question") or asks
    return brings and (asks or not expresses(text, "question"))
