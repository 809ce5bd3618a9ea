"""What tells a contradiction from two statements that only look like one."""

import math
from dataclasses import dataclass, field

from halu_guard.annotate.turns import Content, Node, Said
from halu_guard.models.nli import Inference
from halu_guard.papers.formulas.projections import logit
from halu_guard.schema.report import Span
from halu_guard.signals.history.witnesses import Witness
from halu_guard.text.intent import expresses
from halu_guard.text.quantities import Quantity

_BACKS = 0.7


@dataclass(frozen=True)
class Pair:
    """A claim compared with one earlier statement. `spans` are the claim's words that differ.

    One that `is_suspect` got a second look, and has `circumstances` for the second head.
    """

    witness: Witness
    inference: Inference
    features: dict[str, float]
    spans: list[Span]
    is_suspect: bool = False
    circumstances: dict[str, float] = field(default_factory=dict)

    @property
    def backs(self) -> bool:
        """Whether the earlier statement entails the claim."""
        return self.inference.entailment >= _BACKS


def clashing(said: Said, other: Said) -> list[Quantity]:
    """The values of `said` for which `other` has a different one of the same dimension."""
    rivals = [q for q in other.quantities if not _among(q, said.quantities)]
    return [
        quantity
        for quantity in said.quantities
        if not _among(quantity, other.quantities)
        and any(quantity.dimension == rival.dimension for rival in rivals)
    ]


def _among(quantity: Quantity, others: list[Quantity]) -> bool:
    return any(quantity.follows_from(one) or one.follows_from(quantity) for one in others)


def pair_features(
    claim: Said, reply: Node, witness: Witness, views: list[Inference]
) -> dict[str, float]:
    """`views` are NLI from the witness to the claim and, if that saw a conflict, two more."""
    said, forward = witness.said, views[0]
    conflicts = [logit(view.contradiction) for view in (views * 3)[:3]]
    # A statement that leaves its subject unsaid takes it from the question that it answers.
    now, then = claim.stems | _stems(reply.answers), said.stems | _stems(witness.node.answers)
    shared = len(claim.stems & said.stems)
    values = bool(clashing(claim, said))
    both = claim.persons & said.persons
    features: dict[str, float] = {
        "contradiction": conflicts[0],
        "backward": conflicts[1],
        "in_context": conflicts[2],
        "mutual": min(conflicts[:2]),
        "agreed": min(view.contradiction for view in views),
        "entailment": forward.entailment,
        "similarity": witness.similarity,
        "shares_a_word": shared > 0,
        "shared_of_claim": shared / max(len(claim.stems), 1),
        "shared_of_witness": shared / max(len(said.stems), 1),
        "claim_length": math.log1p(len(claim.stems)),
        "witness_length": math.log1p(len(said.stems)),
        "negation_differs": claim.negated != said.negated,
        "values_clash": values,
        "names_clash": bool(claim.names - claim.subject - then and said.names - said.subject - now),
        "same_subject": bool(claim.subject and said.subject)
        and (claim.subject <= said.stems or said.subject <= claim.stems),
        "other_subject": bool(claim.subject - then and said.subject - now),
        "new_subject": bool(claim.subject - then),
        "old_subject": bool(said.subject - now),
        "other_question": bool(_nouns(reply.answers) - then and _nouns(witness.node.answers) - now),
        "asked_for_other": bool((_nouns(reply.answers) & claim.stems) - then and said.nouns - now),
        "asked_other_name": bool(_names(reply.answers) - then)
        and bool((_names(witness.node.answers) | said.names) - now),
        "other_nouns": bool(claim.nouns - then and said.nouns - now),
        "both_on_speaker": "speaker" in both,
        "both_on_listener": "listener" in both,
        "one_impersonal": bool(claim.persons) != bool(said.persons),
        "tense_differs": claim.is_past != said.is_past,
        "hedged": any(expresses(one.wording, "hedge") for one in (claim, said)),
        "adds": expresses(claim.wording, "addition"),
        "advises": claim.is_imperative or (said.is_imperative and not witness.is_wish),
        "from_user": witness.role == "user",
        "from_wish": witness.is_wish,
        "wish_values_clash": witness.is_wish and values,
        "from_record": witness.role in ("system", "tool"),
        "claims": math.log(len(reply.content.said)),
    }
    return {name: float(value) for name, value in features.items()}


def _stems(content: Content | None) -> frozenset[str]:
    return content.stems if content else frozenset()


def _nouns(content: Content | None) -> set[str]:
    return {noun for said in (content.said if content else ()) for noun in said.nouns}


def _names(content: Content | None) -> set[str]:
    return {name for said in (content.said if content else ()) for name in said.names}
