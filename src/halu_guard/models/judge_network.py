"""The trained judge's network: DeBERTa with an adapter, marks on its tokens, and new outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import gelu

from halu_guard.models.deberta import MAX_TOKENS, Deberta
from halu_guard.models.nli import Classifier

# The outputs, in order. The last is a question of its own, and the others exclude each other.
CLASSES = ("supported", "unsupported", "contradicted", "needs_no_evidence", "action")

_CONTEXT_TOKENS = 48
_STATEMENT_TOKENS = 208

Weights = Mapping[str, Tensor]


@dataclass(frozen=True)
class Marked:
    """A text, and ranges of it that each have a mark's number. Later ones win; the rest has 0."""

    text: str
    marks: tuple[tuple[int, int, int], ...] = ()


@dataclass(frozen=True)
class Question:
    """Does `premise` back `statement`? `context` only says what the statement is about."""

    premise: Marked
    context: str
    statement: Marked


@dataclass(frozen=True)
class Encoded:
    """A question as tokens. The statement's come last but one, and `offsets` are theirs."""

    tokens: list[int]
    marks: list[int]
    offsets: list[tuple[int, int]]
    truncated: bool


def encode(classifier: Classifier, question: Question) -> Encoded:
    """A premise that is too long loses its end."""
    parts = (question.premise, Marked(question.context), question.statement)
    found = classifier.tokenize([part.text for part in parts], MAX_TOKENS)
    context, statement = found[1][:_CONTEXT_TOKENS], found[2][:_STATEMENT_TOKENS]
    premise = found[0][: MAX_TOKENS - 3 - len(context) - len(statement)]
    first, separator = classifier.special_tokens
    tokens, marks = [first], [0]
    for part, kept in zip(parts, (premise, context, statement), strict=True):
        by_character = [0] * (len(part.text) + 1)
        for start, end, mark in part.marks:
            by_character[start:end] = [mark] * (end - start)
        closing = [] if kept is context else [separator]
        tokens += [token for token, _ in kept] + closing
        marks += [by_character[max(end - 1, 0)] for _, (_, end) in kept] + [0] * len(closing)
    is_cut = len(premise) + len(statement) < len(found[0]) + len(found[2])
    return Encoded(tokens, marks, [offsets for _, offsets in statement], is_cut)


def forward(
    model: Deberta, weights: Weights, batch: Sequence[Encoded]
) -> tuple[Tensor, list[Tensor]]:
    """A row of `CLASSES` per question, and for each token of its statement the logit of a fault.

    `model` has the adapter in `weights`.
    """
    # The closing token counts as the statement's, so that there is always one.
    wanted = [[0, *range(len(one.tokens) - len(one.offsets) - 1, len(one.tokens))] for one in batch]
    shifts = {int(n.partition(".")[0]): one for n, one in weights.items() if n.endswith(".marks")}
    states = model.states([one.tokens for one in batch], wanted, [o.marks for o in batch], shifts)
    pooled, faults = [], []
    for own in states.split(list(map(len, wanted))):
        logits = own[1:] @ weights["token"] + weights["token_bias"]
        pooled.append(torch.cat([own[0], own[1:].mean(0), logits.softmax(0) @ own[1:]]))
        faults.append(logits[:-1])
    hidden = gelu(torch.stack(pooled) @ weights["pool"] + weights["pool_bias"])
    return hidden @ weights["classes"] + weights["classes_bias"], faults
