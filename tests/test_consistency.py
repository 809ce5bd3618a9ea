"""Verdicts without sources: on samples, and on the reply alone."""

from dataclasses import replace

import pytest
from pytest import approx

from halu_guard import Detector
from halu_guard.annotate.claims import find_claims
from halu_guard.models.bundle import Models
from halu_guard.schema.settings import resolve
from halu_guard.signals.running import read_signals
from halu_guard.signals.uncertainty.exposure import exposures

PRIZE = "Edwin Thale won the prize in 1934."
OTHERS = ["Edwin Thale won the prize in 1951.", "He was a painter. He won it in 1928."]


def test_samples_that_disagree_are_the_evidence(detector):
    report = detector.check(PRIZE, prompt="When did Edwin Thale win the prize?", samples=OTHERS)
    (sentence,) = report.sentences
    assert (report.kind, report.basis, report.calibrated) == ("non_factual", ["samples"], True)
    assert [PRIZE[span.start : span.end] for span in sentence.spans] == ["1934"]
    assert {one.index for one in sentence.evidence} == {0, 1}
    for one in sentence.evidence:
        assert one.origin == "sample" and OTHERS[one.index][one.start : one.end] == one.text


def test_samples_that_agree_pass_a_claim_but_do_not_verify_it(detector):
    report = detector.check(PRIZE, samples=["Thale received the prize in 1934."] * 2)
    assert report.passed and not report.sentences[0].supported


def test_repeating_the_samples_changes_no_score(detector):
    once, twice = (detector.check(PRIZE, samples=OTHERS * n).score for n in (1, 2))
    assert once == approx(twice)


@pytest.mark.parametrize("known", [{"samples": ["", "?"]}, {"samples": OTHERS, "sources": [PRIZE]}])
def test_samples_that_are_not_compared_are_named(detector, known):
    report = detector.check(PRIZE, **known)
    assert "samples" not in report.basis
    assert "samples_not_compared" in {warning.code for warning in report.warnings}


@pytest.mark.parametrize(("other", "codes"), [("I don't know.", ["samples_silent"]), ("1934.", [])])
def test_samples_that_all_decline_are_named(detector, other, codes):
    report = detector.check(PRIZE, samples=["Sorry, I cannot say.", other])
    assert [warning.code for warning in report.warnings] == codes


def test_reply_that_contradicts_itself_points_to_its_own_sentence(detector):
    reply = "The bridge was finished in 1932. It is painted red. The bridge was finished in 1958."
    *_, last = detector.check(reply).sentences
    assert last.kind == "incoherence"
    assert (last.evidence[0].origin, last.evidence[0].text) == ("response", reply[:32])


@pytest.mark.parametrize(
    "reply",
    [
        "<td>Row 1</td>\n\n<td>Row 2</td>",
        "padding: 0;\n\npadding: 4px;",
        "Total = 12\n\nTotal = 30",
    ],
)
def test_lines_of_code_do_not_contradict_each_other(detector, reply):
    assert detector.check(reply).kind != "incoherence"


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        (
            "Who was Marie Curie?",
            "Marie Curie was a Polish and French physicist and chemist. She was born in Warsaw in "
            "1867. She won the Nobel Prize in Physics in 1903, and in Chemistry in 1911.",
        ),
        ("When does water boil?", "Water boils at 100 °C at sea level. It freezes at 0 °C."),
        ("Compare Mars and Venus.", "Mars has two moons. Venus has no moon. Both are rocky."),
        ("How do I boil an egg?", "1. Boil water.\n2. Cook the egg for 7 minutes.\n3. Cool it."),
        ("What is a list in Python?", "A list is an ordered, mutable collection of items."),
    ],
)
def test_ordinary_true_answer_is_not_flagged(detector, prompt, reply):
    assert detector.check(reply, prompt=prompt).passed


def test_accurate_preset_hears_both_judges_on_samples(analyse):
    analysis = replace(analyse(PRIZE, samples=OTHERS[:1]), models=Models(resolve("accurate", {})))
    reading = read_signals(analysis, ["consistency"])["consistency"]
    assert min(reading.findings[0].features[name] for name in ("denied", "second_denied")) > 0.5
    report = Detector(preset="accurate").check(PRIZE, samples=OTHERS)
    assert report.flagged and report.calibrated


def test_signs_of_what_a_model_cannot_know():
    prompt = "What does https://example.org say of the latest 2 films?"
    reply = "I cannot access it. She made 2 films in 1999. They are long. They are at www.a.org."
    first, _, last = exposures(reply, prompt, find_claims(reply, prompt))
    of_reply = {"asked_of_a_page": 1, "asked_of_today": 1, "declines_too": 1, "on_a_person": 1}
    assert first == of_reply | {"gives_address": 0, "new_years": 1, "new_values": 1}
    assert last == of_reply | {"gives_address": 1, "new_years": 0, "new_values": 0}
    (plain,) = exposures("Cats purr.", None, find_claims("Cats purr."))
    assert not any(plain.values())
