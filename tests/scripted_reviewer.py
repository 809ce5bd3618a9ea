"""A reviewer that says what it is told to, and a detector that is unsure of every claim."""

import json

import pytest

from halu_guard.review import choosing


@pytest.fixture
def unsure(monkeypatch):
    """The real models score the claims, but no test depends on which side of the band they fall."""
    monkeypatch.setattr(choosing, "UNSURE_FROM", 0)
    monkeypatch.setattr(choosing, "SURE_FROM", 2)


def answer(verdict, *quotes, claim=1, words=""):
    return {"claim": claim, "verdict": verdict, "quotes": quotes, "words_at_fault": words}


def text_of(*answers):
    return json.dumps({"answers": answers})


def data_in(messages):
    return json.loads(messages[-1]["content"].split("\n")[1])


class Reviewer:
    """Gives every claim that it is asked about the same answer."""

    def __init__(self, verdict="unsure", *quotes, words=""):
        self.said, self.words, self.calls = (verdict, *quotes), words, []

    def __call__(self, messages):
        self.calls.append(messages)
        numbers = [claim["claim"] for claim in data_in(messages)["claims"]]
        return text_of(*(answer(*self.said, claim=n, words=self.words) for n in numbers))

    @property
    def claims(self):
        return [[claim["text"] for claim in data_in(one)["claims"]] for one in self.calls]
