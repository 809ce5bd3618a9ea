"""Train the network of `text/intent_model.py`."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from halu_guard.models.pipeline import Pipeline
from halu_guard.text.clauses import clauses, has_question_mark
from halu_guard.text.intent_model import WINDOW, IntentModel, features, tokens
from halu_guard.training.intents.gaps import Fillers, continued, filled, gather_fillers
from halu_guard.training.intents.labelling import line_weights, targets
from halu_guard.training.intents.sentences import (
    ASIDE,
    LABELS,
    OPENER,
    ROWS,
    Sentence,
    set_sentences,
    written_sentences,
)

_VOCABULARY, _WIDTH, _FILTERS, _HIDDEN = 14_000, 32, 192, 96
_PASSES, _BATCH, _RATE = 8, 192, 0.008
# What each pass draws: written sentences, those of the other sets, and pairs that are joined.
_WRITTEN, _OTHERS, _JOINED = 22_000, 24_000, 9_000
_LONGEST, _LONGEST_FACT = 48, 70
_PARSED = 4000
_FORGOTTEN = 0.08
_PLAIN_QUESTION = re.compile(r"[A-Z]\S*(?: \S+){4,}\?")
_JOINS = (", ", ", ", " and ", ", and ", ", but ")
# These hold for a sentence if they hold for any part of it.
_OF_A_PART = np.isin(
    LABELS,
    "refusal correction change dispute wish regret hedge addition hearsay open_ended".split(),
)

Example = tuple[str, NDArray[np.float32]]


class Network(nn.Module):
    """The twin of `IntentModel.read`, for batches. Row -1 pads them."""

    def __init__(self, rows: int) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.randn(rows, _WIDTH) * 0.05)
        self.filters = nn.Linear(WINDOW * _WIDTH, _FILTERS)
        self.hidden = nn.Linear(_FILTERS, _HIDDEN)
        self.output = nn.Linear(_HIDDEN, len(LABELS))
        self.dropout = nn.Dropout(0.2)

    def forward(self, rows: Tensor) -> Tensor:
        """The logits of each sentence's labels."""
        is_token, count = rows[..., :1] >= 0, rows.shape[1]
        summed = nn.functional.embedding_bag(
            rows.clamp(min=0).flatten(0, 1), self.embeddings, mode="sum"
        )
        vectors = summed.view(len(rows), count, -1) * is_token
        padded = nn.functional.pad(vectors, (0, 0, WINDOW // 2, WINDOW // 2))
        windows = torch.cat([padded[:, shift : shift + count] for shift in range(WINDOW)], dim=2)
        found = (self.filters(windows) * is_token).max(dim=1).values.relu()
        logits: Tensor = self.output(self.hidden(self.dropout(found)).relu())
        return logits


def train_intents(data: Path, everyday: Path, spacy: Pipeline) -> IntentModel:
    """From the written sentences beside `everyday` and the other sets, less what is held out."""
    folder = everyday.with_name("speech_acts")
    others = (one for name in ROWS for one in set_sentences(name, data, everyday))
    sentences = [one for one in (*written_sentences(folder), *others) if not one.is_held_out]
    return fit(sentences, _fillers(sentences, folder, spacy))


def fit(sentences: Sequence[Sentence], fillers: Fillers, passes: int = _PASSES) -> IntentModel:
    """The same sentences give the same model."""
    torch.manual_seed(0)
    chance, labels, vocabulary = random.Random(0), targets(sentences), _vocabulary(sentences)
    network, rows_of = Network(len(vocabulary) + 1), _Rows(vocabulary)
    drawn = (list(_examples(sentences, labels, fillers, chance)) for _ in range(passes))
    batches = [batch for examples in drawn for batch in _batches(examples, rows_of, chance)]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, len(batches), pct_start=0.1)
    for rows, wanted in batches:
        is_known = (~wanted.isnan()).float()
        # A fact that is set aside is the worst error.
        is_known[:, ASIDE] *= 4 - 2 * wanted[:, ASIDE].nan_to_num()
        loss = nn.functional.binary_cross_entropy_with_logits(
            network(_with_unknown_words(rows)), wanted.nan_to_num(), is_known
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    tensors = {name: one.numpy() for name, one in network.state_dict().items()}
    return IntentModel(LABELS, vocabulary, tensors)


class _Rows(dict[str, list[int]]):
    """Each token's rows of the embeddings."""

    def __init__(self, vocabulary: dict[str, int]) -> None:
        self._vocabulary = vocabulary

    def __missing__(self, token: str) -> list[int]:
        return self.setdefault(token, [self._vocabulary.get(one, 0) for one in features(token)])


def _fillers(sentences: Sequence[Sentence], folder: Path, spacy: Pipeline) -> Fillers:
    said = [one for one in sentences if one.origin in ("reply", "user") and one.text.endswith(".")]
    facts = [one.text for one in said if _is_fact(one) and len(one.text) <= _LONGEST_FACT]
    chosen = random.Random(0).sample(said, min(_PARSED, len(said)))
    return gather_fillers(folder, facts, spacy.parse([one.text for one in chosen]))


def _vocabulary(sentences: Sequence[Sentence]) -> dict[str, int]:
    """The commonest features, where the written sentences count tenfold."""
    words: Counter[str] = Counter()
    for one in sentences:
        words.update(tokens(one.text) * (10 if one.origin == "written" else 1))
    counts: Counter[str] = Counter()
    for word, count in words.items():
        counts.update(dict.fromkeys(features(word), count))
    return {one: row for row, (one, _) in enumerate(counts.most_common(_VOCABULARY), 1)}


def _examples(
    sentences: Sequence[Sentence],
    labels: NDArray[np.float32],
    fillers: Fillers,
    chance: random.Random,
) -> Iterator[Example]:
    """One pass, drawn afresh."""
    weights = line_weights(sentences)
    written = [place for place, one in enumerate(sentences) if one.origin == "written"]
    others = [place for place, one in enumerate(sentences) if one.origin != "written"]
    facts = [p for p, one in enumerate(sentences) if _is_fact(one) and labels[p, ASIDE] == 0]
    drawn = chance.choices(written, weights[written].tolist(), k=_WRITTEN)
    for place in (*drawn, *chance.choices(others, k=_OTHERS)):
        whole = replace(sentences[place], text=filled(sentences[place].text, fillers, chance))
        yield from _variants(whole, labels[place], chance)
    for first, second in zip(drawn[:_JOINED], chance.choices(facts, k=_JOINED), strict=True):
        pair = [first, second] if chance.random() < 0.7 else [second, first]
        head, tail = (filled(sentences[p].text, fillers, chance).rstrip(".!?:") for p in pair)
        either = np.where((labels[pair] == 1).any(axis=0), 1, labels[pair].max(axis=0))
        joined = np.where(_OF_A_PART, either, np.nan).astype(np.float32)
        # What is joined to a fact is no aside.
        joined[[ASIDE, OPENER]] = 0
        yield head + chance.choice(_JOINS) + continued(tail), joined


def _is_fact(sentence: Sentence) -> bool:
    """Whether it is known to state something, and is more than a word or two."""
    text = sentence.text
    is_stated = sentence.known.get("aside") is False and not has_question_mark(text)
    return is_stated and "<" not in text and len(tokens(text)) > 5


def _variants(
    sentence: Sentence, labels: NDArray[np.float32], chance: random.Random
) -> Iterator[Example]:
    text = sentence.text
    yield continued(text) if chance.random() < 0.3 else text, labels
    if sentence.origin == "written" and labels[ASIDE] == 1 and len(parts := clauses(text)) > 1:
        yield from ((text[start:end], _only("aside")) for start, end in parts)
    # Users often leave the mark out.
    if sentence.origin != "written" and _PLAIN_QUESTION.fullmatch(text):
        yield text[:-1], _only("question")


def _only(label: str) -> NDArray[np.float32]:
    return np.array([1 if one == label else np.nan for one in LABELS], np.float32)


def _batches(
    examples: Sequence[Example], rows_of: _Rows, chance: random.Random
) -> list[tuple[Tensor, Tensor]]:
    """Sentences of like length go together, so that little is padded."""
    encoded = [([rows_of[token] for token in tokens(text)], wanted) for text, wanted in examples]
    encoded = [one for one in encoded if len(one[0]) <= _LONGEST]
    encoded.sort(key=lambda one: len(one[0]) + 4 * chance.random())
    batches = []
    for start in range(0, len(encoded), _BATCH):
        rows, wanted = zip(*encoded[start : start + _BATCH], strict=True)
        padded = np.full((len(rows), max(map(len, rows)), len(rows[0][0])), -1, np.int32)
        for place, own in enumerate(rows):
            padded[place, : len(own)] = own
        batches.append((torch.from_numpy(padded), torch.from_numpy(np.stack(wanted))))
    chance.shuffle(batches)
    return batches


def _with_unknown_words(rows: Tensor) -> Tensor:
    """Some words are hidden, and half of those with their ends, as new words will be."""
    draw = torch.rand(*rows.shape[:2], 1)
    is_hidden = draw < torch.tensor([_FORGOTTEN, _FORGOTTEN / 2, _FORGOTTEN / 2, 0])
    return rows.masked_fill(is_hidden & (rows >= 0), 0)
