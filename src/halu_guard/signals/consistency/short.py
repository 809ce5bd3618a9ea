"""A short reply against its samples, each read as an answer to the question.

The head for samples was fitted to passages, where a few changed words weigh little. In a short
answer they are everything, and "Sydney" and "Canberra" clash only once the question is known.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from halu_guard.models.nli import NliModel
from halu_guard.text.words import find_words

_MOST_WORDS = 50
_QUESTION_CHARACTERS = 400
_LIKELY = 0.5


@dataclass(frozen=True)
class Vote:
    """The probabilities that a sample says the same as a claim, and that every sample denies it.

    `is_unanimous` is true if the samples that deny it also agree with each other.
    """

    agreed: float = 0.0
    denied: float = 0.0
    is_unanimous: bool = False


def is_short(reply: str) -> bool:
    """A longer reply is left to the head alone."""
    return len(find_words(reply)) <= _MOST_WORDS


def vote(question: str, statement: str, samples: Sequence[str], nli: NliModel) -> Vote:
    """`samples` has what each sample that asserts anything says on the claim's matter."""
    if not samples:
        return Vote()
    own, *others = (
        f"{question[-_QUESTION_CHARACTERS:]} {answer}".strip() for answer in (statement, *samples)
    )
    forth = nli.judge([(other, own) for other in others])
    agreed, denied = fmean(one.entailment for one in forth), min(o.contradiction for o in forth)
    if denied < _LIKELY:
        return Vote(agreed)
    # A more exact answer, or one in other units, often reads as a denial in one direction.
    back = nli.judge([(own, other) for other in others])
    among = nli.judge([(other, others[0]) for other in others[1:]])
    is_unanimous = bool(among) and all(one.entailment >= _LIKELY for one in among)
    return Vote(agreed, min(denied, *(one.contradiction for one in back)), is_unanimous)
