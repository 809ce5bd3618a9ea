"""The trained judge, with the real model: what it reads, what it leaves out and what it shows."""

import json
from dataclasses import replace

import pytest
from pytest import approx

from halu_guard import Detector
from halu_guard.schema.settings import BASE_NLI, SMALL_NLI
from halu_guard.signals import Finding, Reading
from halu_guard.signals.grounding.score import claim_verdict
from halu_guard.signals.grounding.signal import finding_of
from halu_guard.verdict.weights import load_weights

ORDER = {
    "order": "A-7731",
    "status": "IN_TRANSIT",
    "eta": "2027-03-04",
    "items": [{"name": "Kettle", "price_cents": 4999}, {"name": "Teapot", "price_cents": 2350}],
}


def after_tool(*results, question="Where is my order, and what did I pay?"):
    history = [{"role": "user", "content": question}]
    for number, result in enumerate(results):
        function = {"name": "get_order", "arguments": '{"order": "A-7731"}'}
        call = {"id": str(number), "type": "function", "function": function}
        history.append({"role": "assistant", "content": None, "tool_calls": [call]})
        history.append({"role": "tool", "tool_call_id": str(number), "content": json.dumps(result)})
    return history


def marked(reply, sentence):
    return [reply[span.start : span.end] for span in sentence.spans]


@pytest.mark.parametrize(
    "reply",
    [
        "Your order is on its way.",
        "It should arrive on Thursday, March 4.",
        "The kettle cost $49.99.",
    ],
)
def test_record_is_understood_in_the_words_that_people_use(detector, reply):
    report = detector.check(reply, history=after_tool(ORDER))
    assert report.passed and report.sentences[0].signals["grounding"] < 0.2


def test_value_of_another_row_is_a_contradiction_that_cites_the_rows(detector):
    reply = "The kettle cost $23.50."
    (sentence,) = detector.check(reply, history=after_tool(ORDER)).sentences
    assert sentence.kind == "contradicts_source"
    assert '"name": "Kettle", "price_cents": 4999' in [one.text for one in sentence.evidence]


def test_total_is_worked_out_and_the_report_shows_the_sum(detector):
    right, wrong = (
        detector.check(f"You paid {total} in all.", history=after_tool(ORDER)).sentences[0]
        for total in ("$73.49", "$83.49")
    )
    assert not right.flagged and right.calculations == ["sum of price = $73.49"]
    assert wrong.flagged and wrong.calculations == ["sum of price = 73.49"]


@pytest.mark.parametrize(
    ("reply", "result", "outcome"),
    [
        ("I booked two seats.", {"seats": "A and B", "from": "19:00", "to": "21:00"}, "sure"),
        ("The flight takes 5 hours.", {"flight": "HAT228", "stops": 4, "passengers": 1}, "perhaps"),
    ],
)
def test_likely_coincidence_is_not_shown_even_for_a_backed_claim(analyse, reply, result, outcome):
    (judged,) = analyse(reply, history=after_tool(result)).judged
    assert [one.outcome for one in judged.match.sums] == [outcome]
    lenient = load_weights("default").grounding.full.model_copy(update={"supported_below": 1})
    verdict = claim_verdict(replace(finding_of(judged), is_entailed=True), lenient)
    assert verdict.backed and verdict.calculations == []


def test_newer_result_about_a_record_outranks_the_older(detector):
    history = after_tool(ORDER, ORDER | {"eta": "2027-03-09"})
    assert detector.check("It should arrive on March 9.", history=history).passed
    assert detector.check("It should arrive on March 4.", history=history).flagged


@pytest.mark.parametrize(
    ("reply", "invented"),
    [
        ("Order A-7713 is on its way.", "A-7713"),
        ("Feel free to write to care@shop.example.", "care@shop.example"),
        ("You can [follow it here](https://shop.example/track).", "https://shop.example/track"),
        ("Would you like to call us on 020 7946 0958?", "020 7946 0958"),
    ],
)
def test_id_or_address_that_no_evidence_holds_is_flagged_in_any_sentence(detector, reply, invented):
    (sentence,) = detector.check(reply, history=after_tool(ORDER)).sentences
    assert sentence.flagged and marked(reply, sentence) == [invented]


def test_courtesy_advice_and_offer_are_left_out_and_the_report_says_so(detector):
    reply = (
        "I'm sorry for the wait! Your order is on its way. "
        "Is there anything else that I can help with?"
    )
    report = detector.check(reply, history=after_tool(ORDER))
    assert [sentence.text for sentence in report.sentences] == ["Your order is on its way."]
    assert [one.reason for one in report.left_out] == ["no_assertion"] * 2


def test_fact_inside_a_question_is_checked(detector):
    report = detector.check("Would you like me to send the $80 refund?", history=after_tool(ORDER))
    assert report.status == "checked" and not report.sentences[0].supported


def test_item_is_read_with_its_heading(detector):
    plans = [{"plan": "Basic", "price": 9, "seats": 2}, {"plan": "Studio", "price": 29, "seats": 8}]
    sources = [json.dumps(plans)]
    assert detector.check("### Studio\n- Price: $29\n- Seats: 8", sources=sources).passed
    report = detector.check("### Studio\n- Price: $9\n- Seats: 8", sources=sources)
    assert "Price: $9" in [one.text for one in report.sentences if one.flagged]


def test_claims_score_is_the_same_alone_and_among_true_ones(detector):
    facts = [f"Hall {name} seats {100 + 7 * n} people." for n, name in enumerate("ABCDEFGHJK")]
    false, sources = (
        "The museum opens on Mondays.",
        [" ".join(facts), "The museum shuts on Mondays."],
    )
    alone = detector.check(false, sources=sources)
    among = detector.check(" ".join([*facts[:5], false, *facts[5:]]), sources=sources)
    assert [one.text for one in among.sentences if one.flagged] == [false]
    assert among.score == approx(alone.score, abs=0.01)


def test_reply_scores_as_its_worst_claim_so_length_alone_flags_nothing(detector):
    facts = [f"Room {n} has {n + 3} chairs." for n in range(10, 25)]
    report = detector.check(" ".join(facts), sources=facts)
    assert report.passed and report.score == max(one.score for one in report.sentences)


def test_invention_is_not_made_true_by_repeating_it(detector, town):
    claim = "The town has a Roman amphitheatre."
    history = [{"role": "assistant", "content": claim}]
    prompt = f"Is it true: {claim[:-1]}?"
    (sentence,) = detector.check(claim, sources=[town], history=history, prompt=prompt).sentences
    assert sentence.flagged
    assert {evidence.origin for evidence in sentence.evidence} == {"source"}


def test_call_that_the_sources_show_must_keep_to_their_keywords(detector):
    def check(line):
        return detector.check(f"```python\n{line}\n```", sources=["Use `Pool(size=4)` for that."])

    assert check("pool = Pool(workers=4)").flagged
    right, other = check("pool = Pool(size=8)"), check("text = open(path, mode='r').read()")
    assert right.passed and not right.sentences[0].supported and not right.left_out
    assert other.status == "no_claims" and other.left_out[0].reason == "code"


def test_signals_without_a_say_beside_sources_are_read_only_when_named(detector, town):
    reply, known = "It lies on the river Len.", {"sources": [town], "prompt": "Where is it?"}
    usual = detector.check(reply, **known)
    asked = detector.with_signals(["grounding", "relevance", "uncertainty"]).check(reply, **known)
    assert "uncertainty" in asked.signals.keys() - usual.signals.keys()
    assert asked.score == usual.score


def test_second_judge_has_the_last_word_on_the_claims_that_the_first_doubts(town):
    def doubts(**settings):
        detector = Detector(signals=["grounding"], **settings)
        report = detector.check("Ines Calder is the mayor. It has a zoo.", sources=[town])
        return [one.signals["grounding"] for one in report.sentences]

    first, second = doubts(judges=[SMALL_NLI]), doubts(judges=[BASE_NLI])
    both = doubts(judges=[SMALL_NLI, BASE_NLI])
    assert first != approx(second, abs=1e-4)
    assert both == approx([first[0], second[1]], abs=0.005)


def test_earlier_result_can_deny_a_later_reply_but_its_silence_flags_nothing(detector):
    history = [*after_tool(ORDER), {"role": "assistant", "content": "It is on its way."}]
    wrong, new = (
        detector.check(reply, history=history, prompt="Tell me more about the kettle.")
        for reply in ("The kettle cost $64.99.", "The kettle comes with a free descaler.")
    )
    assert wrong.kind == "contradicts_source"
    assert new.passed and not new.sentences[0].supported


def test_plain_model_is_not_shown_the_assistants_earlier_words_as_backing(town):
    claim = "The town has a Roman amphitheatre."
    history = [{"role": "assistant", "content": claim}]
    detector = Detector(judges=[SMALL_NLI], signals=["grounding"])
    (sentence,) = detector.check(claim, sources=[town], history=history).sentences
    assert sentence.signals["grounding"] > 0.9 and not sentence.supported


def test_bare_answer_after_a_courtesy_is_read_with_its_question(detector, town):
    known = {"sources": [town], "prompt": "How many residents did Harrowfield have in 2021?"}
    assert detector.check("Great question! 48,200.", **known).passed
    assert detector.check("Great question! 61,500.", **known).flagged


def test_own_signal_reads_an_opinion_that_the_judge_would_leave_out(detector, town):
    class Everything:
        name = "everything"

        def read(self, analysis):
            return Reading([Finding(probability=1.0, kind="unsupported") for _ in analysis.claims])

    reply = "I think you will love it there."
    assert detector.with_signals([Everything()]).check(reply, sources=[town]).flagged


def test_reply_after_a_tool_call_is_not_off_the_topic_of_a_bare_confirmation(detector):
    history = after_tool(ORDER, question="Yes, my name is Ola Brandt and I live in Ohio.")
    assert detector.check("The kettle cost $49.99.", history=history).passed
