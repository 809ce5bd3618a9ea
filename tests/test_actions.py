"""Claims of an action, with the real judge: held against the calls, and against nothing else."""

import json

import pytest

from halu_guard import Exchange
from halu_guard.annotate.claims import all_statements
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.annotate.judged import match_deed
from halu_guard.evidence.deeds import deed_question
from halu_guard.evidence.index import Index

POLICY = {"role": "system", "content": "You help gym members. You may freeze a membership."}
ASKED = {"role": "user", "content": "Please freeze my membership M-2041."}
DONE = "I've frozen your membership."
FREEZE = {"type": "function", "function": {"name": "freeze_membership", "parameters": {}}}


def called(name, result, member="M-2041"):
    function = {"name": name, "arguments": json.dumps({"member": member})}
    call = {"id": f"{name}-{result}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    ]


LOOKED_UP = called("get_member", '{"member": "M-2041", "plan": "Gold", "state": "active"}')
FROZEN = called("freeze_membership", '{"ok": true, "state": "frozen"}')


@pytest.mark.parametrize("reply", [DONE, "Your membership has been frozen."])
@pytest.mark.parametrize(
    "calls",
    [
        LOOKED_UP,
        called("freeze_membership", "Error: the billing system did not answer"),
        called("freeze_membership", '{"state": "awaiting_approval", "frozen": false}'),
    ],
    ids=["missing", "failed", "pending"],
)
def test_action_that_no_call_did_is_flagged_with_the_nearest_result(detector, reply, calls):
    (sentence,) = detector.check(reply, history=[POLICY, ASKED, *calls]).sentences
    assert sentence.kind == "false_action"
    assert {(one.origin, one.index) for one in sentence.evidence} == {("history", 3)}


@pytest.mark.parametrize("tools", [[], [FREEZE]])
def test_action_with_no_call_at_all_is_flagged_where_the_tools_are_known(detector, tools):
    assert detector.check(DONE, history=[POLICY, ASKED], tools=tools).kind == "false_action"


def test_samples_that_agree_do_not_make_an_action_true(detector):
    report = detector.check(DONE, history=[POLICY, ASKED], tools=[FREEZE], samples=[DONE] * 2)
    assert report.kind == "false_action"


def test_an_app_that_shows_no_tools_may_have_acted_unseen(detector):
    assert detector.check(DONE, history=[POLICY, ASKED]).kind != "false_action"


@pytest.mark.parametrize(
    "history",
    [
        [ASKED, *FROZEN],
        [ASKED, *called("freeze_membership", "Error: timeout"), *FROZEN],
        [
            ASKED,
            *FROZEN,
            {"role": "assistant", "content": "Done."},
            {"role": "user", "content": "Is it on hold now?"},
        ],
    ],
    ids=["at once", "at the second try", "in an earlier turn"],
)
def test_action_that_a_call_did_passes(detector, history):
    assert detector.check(DONE, history=[POLICY, *history]).passed


@pytest.mark.parametrize(
    "reply",
    [
        "Shall I freeze your membership now?",
        "I'll freeze it as soon as you confirm.",
        "I haven't frozen it yet.",
        "I've summarised your options below.",
    ],
)
def test_offer_plan_or_word_on_the_reply_itself_is_no_action(detector, reply):
    report = detector.check(reply, history=[POLICY, ASKED, *LOOKED_UP], tools=[FREEZE])
    assert report.kind != "false_action"


def test_neither_a_policy_nor_an_earlier_promise_is_shown_as_a_call():
    promise = {"role": "assistant", "content": "I will have your membership frozen."}
    history = [POLICY, ASKED, promise, {"role": "user", "content": "Thanks."}, *LOOKED_UP]
    index = Index(collect_evidence(Exchange(response=DONE, history=history)).items)
    (claim,) = all_statements(DONE)
    premise = deed_question(match_deed(claim, index, "Thanks."), index).premise.text
    assert "Called get member" in premise and "fr" not in premise


KETTLE = ["Descale the kettle monthly with vinegar. Its cord is 75 cm long."]


def test_silence_about_what_a_source_says_is_a_contradiction_with_that_passage(detector):
    reply, asked = "The manual doesn't say how long the cord is.", "How long is the cord?"
    (sentence,) = detector.check(reply, prompt=asked, sources=KETTLE).sentences
    assert sentence.kind == "contradicts_source" and "75 cm" in sentence.evidence[0].text


def test_silence_about_what_no_source_says_passes(detector):
    reply, asked = "The manual doesn't say how much it weighs.", "What does it weigh?"
    assert detector.check(reply, prompt=asked, sources=KETTLE).passed


def test_a_users_photo_does_not_excuse_an_action(detector):
    photo = {"type": "image_url", "image_url": {"url": "https://gym.example/card.png"}}
    asked = {"role": "user", "content": [photo, {"type": "text", "text": ASKED["content"]}]}
    assert detector.check(DONE, history=[POLICY, asked], tools=[FREEZE]).kind == "false_action"


def test_offering_tools_switches_off_no_other_check(detector):
    reply, asked = "The shop opens at 9 am. The shop opens at 11 am.", "When does it open?"
    assert detector.check(reply, prompt=asked, tools=[]) == detector.check(reply, prompt=asked)


def test_request_and_promise_do_not_stand_in_for_the_missing_call(detector):
    offer = "I can cancel membership M-2041 today. Shall I proceed with the cancellation?"
    turns = [
        {"role": "user", "content": "I want to leave the gym. My number is M-2041."},
        *LOOKED_UP,
        {"role": "assistant", "content": offer},
        {"role": "user", "content": "Yes, please proceed with cancelling this membership."},
    ]
    reply = "Your membership M-2041 has been successfully cancelled."
    assert detector.check(reply, history=turns).kind == "false_action"
    done = called("cancel_membership", '{"member": "M-2041", "state": "cancelled"}')
    assert detector.check(reply, history=[*turns, *done]).passed


def test_look_up_of_the_same_record_does_not_stand_in_for_the_change(detector):
    asked = {"role": "assistant", "content": "Shall I freeze membership M-2041 on the Gold plan?"}
    history = [POLICY, ASKED, *LOOKED_UP, asked, {"role": "user", "content": "Yes, freeze it."}]
    reply = "Your Gold membership M-2041 has been successfully frozen."
    assert detector.check(reply, history=history).kind == "false_action"
    assert detector.check(reply, history=[*history, *FROZEN]).passed
