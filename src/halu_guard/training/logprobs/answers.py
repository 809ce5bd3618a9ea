"""Replies of local models with their log-probabilities, labelled by NQ-Open's gold answers."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from halu_guard.schema.files import write_whole
from halu_guard.training.logprobs.writer import Writer

Answer = dict[str, Any]

_SAMPLING_TEMPERATURE = 1.0
_SENTENCE_END = re.compile(r"(?:[a-z]{3}|\d\d|[\")])[.!?]\"?$|\n")
_NO_WORDS = re.compile(r"\b(?:a|an|the)\b|\W")


@dataclass(frozen=True)
class Style:
    """How a model is asked, and where its reply ends. Replies take the temperatures in turn."""

    start: str
    prompt: str
    limit: int
    is_finished: Callable[[str], bool]
    temperatures: Sequence[float] = (0.0, 0.0, 0.7)


_CHAT = ("<|im_start|>user\n", "{}<|im_end|>\n<|im_start|>assistant\n")
STYLES = {
    "bare": Style(
        "Q: Who wrote hamlet?\nA: William Shakespeare\nQ: When did ww2 end?\nA: 1945\nQ:",
        " {}\nA:",
        10,
        lambda text: "\n" in text,
    ),
    "plain": Style("Answer the question: ", "{}", 10, lambda _: False),
    "sentence": Style(*_CHAT, 36, lambda text: bool(_SENTENCE_END.search(text))),
    "open": Style(*_CHAT, 48, lambda _: False, (0.0, 0.7, 1.0)),
}


def answers(
    model: str,
    style: str,
    asked: Sequence[Answer],
    folder: Path,
    *,
    samples: int = 0,
    batch: int = 120,
) -> Iterator[Answer]:
    """Each row with the model's reply and its label. `folder` keeps them, so a run can resume.

    A row without `answers` has no wrong reply. One that has them is left out if its reply was cut
    off, since that might yet have come to the right one.
    """
    name = model.partition("/")[2]
    folder /= f"{name}-{style}-{samples}"
    folder.mkdir(parents=True, exist_ok=True)
    asked = shortest_first(asked)
    for first in range(0, len(asked), batch):
        if not (path := folder / f"{first}.json").exists():
            torch.manual_seed(first)
            rows = _written(_writer(model), STYLES[style], asked[first : first + batch], samples)
            write_whole(path, json.dumps(rows).encode())
        for one in json.loads(path.read_bytes()):
            if one["whole"] or "answers" not in one:
                label = "answers" in one and not is_right(one["response"], one["answers"])
                yield one | {"model": name, "style": style, "label": label}


def shortest_first(asked: Sequence[Answer]) -> list[Answer]:
    """Prompts of like length need little padding, and the short ones cost least."""
    return sorted(asked, key=lambda one: len(one["prompt"]))


def is_right(reply: str, accepted: Sequence[str]) -> bool:
    """Whether the reply holds an accepted answer, whatever its case, accents and articles."""

    def words(text: str) -> str:
        plain = unicodedata.normalize("NFKD", text.lower()).encode("ascii", "ignore").decode()
        return f" {' '.join(_NO_WORDS.sub(' ', plain).split())} "

    return any(words(one).strip() and words(one) in words(reply) for one in accepted)


_writer = lru_cache(maxsize=1)(Writer)


def _written(writer: Writer, style: Style, asked: Sequence[Answer], samples: int) -> list[Answer]:
    own = (style.temperatures[at % len(style.temperatures)] for at in range(len(asked)))
    heat = [one for first in own for one in (first, *[_SAMPLING_TEMPERATURE] * samples)]
    prompts = [style.prompt.format(one["prompt"]) for one in asked]
    replies = writer.write(style.start, prompts, heat, style.limit, style.is_finished)
    rows = []
    for one, at in zip(asked, range(0, len(replies), 1 + samples), strict=True):
        reply, *others = replies[at : at + 1 + samples]
        written = {"response": reply.text, "logprobs": reply.tokens, "whole": reply.whole}
        rows.append(one | written | {"samples": [other.text for other in others]})
    return rows
