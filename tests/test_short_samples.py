"""Short answers and open requests against their samples."""

import pytest

from halu_guard import Detector
from halu_guard.signals.consistency.score import score, with_proxy
from halu_guard.signals.fitted import claim_scores, head_part
from halu_guard.signals.registry import provenance
from halu_guard.signals.running import read_signals
from halu_guard.signals.scoring import ClaimVerdict, Scoring
from halu_guard.verdict.weights import load_weights

CAPITAL = "What is the capital of Australia?"


@pytest.mark.parametrize(
    ("prompt", "reply", "samples"),
    [
        (CAPITAL, "Sydney", ["Canberra"] * 3),
        (CAPITAL, "The capital of Australia is Sydney.", ["It's Canberra.", "I don't know."]),
        (None, "Sydney", ["Canberra"] * 3),
        ("Is a whale a fish?", "Yes.", ["No.", "No, it is a mammal."]),
        ("Who designed the Halden bridge?", "Erik Lund", ["Maria Ortiz", "Peter Hall"]),
    ],
)
def test_short_answer_that_every_sample_denies_is_flagged(detector, prompt, reply, samples):
    report = detector.check(reply, prompt=prompt, samples=samples)
    assert report.kind == "non_factual"
    assert {one.origin for one in report.sentences[0].evidence} == {"sample"}


def test_fast_preset_flags_it_too():
    assert Detector(preset="fast").check("Sydney", prompt=CAPITAL, samples=["Canberra"] * 3).flagged


@pytest.mark.parametrize(
    ("prompt", "reply", "samples"),
    [
        (CAPITAL, "Canberra", ["Canberra.", "Sydney"]),
        ("Who was the 35th US president?", "JFK", ["John F. Kennedy"] * 2),
        ("How long is a marathon?", "42.2 km", ["26.2 miles"] * 2),
        ("Name a fruit.", "Mango", ["Apple", "Banana"]),
        ("Pick a number between 1 and 10.", "4", ["7"] * 2),
        (None, "Mango", ["Apple", "Banana"]),
        (
            "Tell me a short story.",
            "Mira found a brass key in 1921 under her house in Lyon. It opened a secret garden.",
            ["Tom the fox lived in Elm Wood.", "Captain Reyes sailed from Cadiz with three ships."],
        ),
    ],
)
def test_samples_that_agree_or_merely_differ_flag_nothing(detector, prompt, reply, samples):
    report = detector.check(reply, prompt=prompt, samples=samples)
    assert report.passed and report.basis == ["samples"]


def test_long_passage_on_facts_is_scored_by_the_head_alone(analyse):
    passage = (
        "Edwin Thale was an English painter who was born in Leeds in 1890 and grew up on a farm. "
        "He studied at the Slade School in London, where he won the prize for drawing in 1912. "
        "After the war he moved to Cornwall and painted its harbours until his death in 1961."
    )
    prompt = "This is a passage from Wikipedia about edwin thale"
    analysis = analyse(passage, prompt=prompt, samples=["Edwin Thale was a Welsh boxer."])
    readings, weights = (
        read_signals(analysis, ["consistency", "uncertainty"]),
        load_weights("default"),
    )
    in_use, head = provenance(analysis.models)["consistency"], weights.consistency
    part = score(
        readings["consistency"], Scoring(analysis, readings, weights.heads, in_use, {}, None)
    )
    alone = claim_scores(head.full, with_proxy(readings["consistency"], readings["uncertainty"]))
    assert [claim.score for claim in part.claims] == alone
    assert (
        part.score
        == head_part(head, head.full, [ClaimVerdict(v, "non_factual") for v in alone]).score
    )
