"""Read a reviewer's text. Models put prose, fences and thoughts around their JSON, or break off."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, ValidationError, field_validator

from halu_guard.review.reviewer import Ruling
from halu_guard.text.markdown import without_reasoning

_LONGEST = 100_000
_OPENS_OBJECT = re.compile(r'\{\s*"')


class Answer(BaseModel):
    """What the reviewer says of the claim with this number. Nothing in it is verified yet."""

    claim: int
    verdict: Ruling | Literal["unsure"]
    quotes: list[str] = []
    words_at_fault: list[str] = []

    @field_validator("verdict", mode="before")
    @classmethod
    def _in_lower_case(cls, value: object) -> object:
        return value.strip().lower().replace(" ", "_") if isinstance(value, str) else value

    @field_validator("quotes", "words_at_fault", mode="before")
    @classmethod
    def _as_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value or []


def read_answers(text: str) -> dict[int, Answer]:
    """By the claim's number. A claim that is given two different verdicts has none."""
    answers: dict[int, list[Answer]] = {}
    for entry in _entries(without_reasoning(text[-_LONGEST:])):
        with suppress(ValidationError):
            answer = Answer.model_validate(entry)
            answers.setdefault(answer.claim, []).append(answer)
    return {n: own[0] for n, own in answers.items() if len({one.verdict for one in own}) == 1}


def _entries(text: str) -> Iterator[object]:
    decoder, place = json.JSONDecoder(strict=False), 0
    while opening := _OPENS_OBJECT.search(text, place):
        place = opening.start() + 1
        with suppress(ValueError, RecursionError):
            entry, end = decoder.raw_decode(text, opening.start())
            if "verdict" in entry:
                place = end
                yield entry
