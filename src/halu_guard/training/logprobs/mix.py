"""Which model answers which questions for the head's training."""

from pathlib import Path

from halu_guard.training.examples import fold_of
from halu_guard.training.logprobs.answers import Answer, answers, shortest_first
from halu_guard.training.recipe import NQ_OPEN
from halu_guard.training.requests import search_questions, written_requests

_CHAT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_OTHER_FAMILY = "google/flan-t5-base"
# Nine in ten answers are wrong, so a part of those teaches as much as all.
_WRONG_ONE_IN = 4
_UNKNOWN_QUESTIONS = 100


def training_answers(data: Path, folder: Path) -> list[Answer]:
    """They are written into `folder`, unless it has them."""
    asked = search_questions(data / NQ_OPEN)
    short = [
        *answers(_OTHER_FAMILY, "plain", asked[-1440:], folder),
        *answers(_CHAT_MODEL, "bare", shortest_first(asked[:1920])[:1200], folder),
    ]
    # A sentence takes long to write, so most go to questions that it may get right.
    known = {one["id"] for one in short if not one["label"]}
    again = [one for at, one in enumerate(asked) if one["id"] in known or at < _UNKNOWN_QUESTIONS]
    easy = [{"id": text, "prompt": text} for text in written_requests()["explaining"]]
    return [
        *(one for one in short if not one["label"] or fold_of(one["id"], _WRONG_ONE_IN) == 0),
        *answers(_CHAT_MODEL, "sentence", again, folder),
        *answers(_CHAT_MODEL, "open", easy, folder),
    ]
