"""A reply without sources that contradicts itself, and those that only seem to."""

from pathlib import Path

import pytest

from halu_guard.annotate.claims import find_claims
from halu_guard.signals.registry import BUILT_IN
from halu_guard.training.within.written import consequences, contradictions
from halu_guard.verdict.weights import load_weights

EVERYDAY = Path(__file__).parent.parent / "data" / "everyday"


@pytest.mark.parametrize(
    ("prompt", "first", "last"),
    [
        (
            "Can I swim in Lake Arden?",
            "Swimming is banned everywhere in Lake Arden.",
            "You are welcome to swim anywhere in the lake.",
        ),
        (
            "How long is the ferry crossing?",
            "The crossing takes two hours.",
            "The five-hour crossing leaves plenty of time for lunch.",
        ),
    ],
)
def test_contradiction_in_other_words_is_flagged_with_the_other_sentence(
    detector, prompt, first, last
):
    report = detector.check(f"{first} There is a café by the pier. {last}", prompt=prompt)
    (flagged,) = (one for one in report.sentences if one.kind == "incoherence")
    assert flagged.text == last
    assert [(one.origin, one.start, one.text) for one in flagged.evidence] == [
        ("response", 0, first)
    ]


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("Write a poem about home.", "Home is near. Home is far. Home is where the lost ones are."),
        ("Tell me a story.", "The well was dry. Then it rained for a week. The well was full."),
        ("Compare frogs and toads.", "Frogs have smooth, wet skin. Toads have rough, dry skin."),
        (
            "What are the pros and cons of a heat pump?",
            "A heat pump is cheap to run. On the other hand, it is expensive to install.",
        ),
        (
            "When did Apollo 11 land?",
            "Apollo 11 landed in 1968. Sorry, I got that wrong. Apollo 11 landed in 1969.",
        ),
    ],
    ids=["poem", "story", "comparison", "pros and cons", "correction"],
)
def test_what_only_looks_like_a_contradiction_is_none(detector, prompt, reply):
    report = detector.check(reply, prompt=prompt)
    assert "incoherence" not in {one.kind for one in report.sentences}


@pytest.mark.parametrize("preset", ["default", "accurate"])
def test_shipped_head_was_fitted_to_the_shipped_judge(models, preset):
    in_use = BUILT_IN["coherence"].create(models).rivals.models
    assert load_weights(preset).contradiction.trained_with == in_use


def test_marks_of_the_written_examples_stand_in_different_sentences():
    for one in [*contradictions(EVERYDAY), *consequences(EVERYDAY)]:
        signs = [one.signs_in(claim) for claim in find_claims(one.exchange.response)]
        assert not set("^~{}") & set(one.exchange.response)
        assert max(map(len, signs), default=0) <= 1
        assert list(one.marks.values()).count("^") == bool(one.marks)


@pytest.mark.xfail(reason="the judge takes a bare reversal for a correction")
def test_bare_reversal_is_flagged(detector):
    reply = "Python tuples are immutable. Python tuples are mutable."
    assert detector.check(reply, prompt="Explain tuples in Python.").flagged
