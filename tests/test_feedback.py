"""What a retry is told of each kind of fault."""

import json

import pytest
from ferry import QUESTION, RIGHT, WRONG
from scripted_detector import ScriptedDetector

from halu_guard import Guard
from halu_guard.schema.report import KINDS, Evidence, Span


def told(reply=WRONG, **verdict):
    """The finding on the reply's last sentence, and the instructions that follow it."""

    class Finding(ScriptedDetector):
        def judge(self, claim, exchange):
            sentence = super().judge(claim, exchange)
            is_last = claim.end == len(reply)
            return sentence.model_copy(update={"flagged": True, **verdict} if is_last else {})

    prompts = []

    def generate(messages):
        prompts.append(messages)
        return reply

    Guard(Finding(), max_attempts=2).run(generate, [{"role": "user", "content": QUESTION}])
    _, findings, task = prompts[1][-1]["content"].splitlines()
    (finding,) = json.loads(findings)
    return finding, task


def evidence(text, origin="source", index=0, **fields):
    return Evidence(origin=origin, index=index, start=0, end=len(text), text=text, **fields)


def test_each_kind_has_a_problem_and_a_cure_of_its_own():
    kinds = [None, *KINDS]
    said = [told(kind=kind) for kind in kinds]
    assert len({finding["problem"] for finding, _ in said}) == len(kinds)
    for finding, task in said:
        assert f'Where the problem is "{finding["problem"]}", ' in task
        assert "keep all others as they are" in task


def test_wrong_total_comes_with_its_words_its_evidence_and_its_sum():
    reply = "Dogs travel free. The ferry holds 450 people."
    start, sums = reply.index("450"), ["100 + 20 = 120"]
    finding, _ = told(
        reply,
        spans=[Span(start=start, end=start + 3)],
        evidence=[evidence(RIGHT)],
        calculations=sums,
    )
    assert (finding["words_at_fault"], finding["evidence"]) == (["450"], [RIGHT])
    assert finding["calculations"] == sums


def test_false_action_quotes_the_call_that_failed():
    failure = evidence("Sold out.", "history", call="book(seats=450)")
    part = evidence("out", "history", call="book(seats=450)")
    finding, task = told("I booked 450 seats.", kind="false_action", evidence=[failure, part])
    assert (finding["calls"], finding["evidence"]) == (["book(seats=450)"], ["Sold out."])
    assert "that it has not been done" in task


@pytest.mark.parametrize(
    ("backing", "named"),
    [
        ([], []),
        ([evidence(RIGHT, index=1)], [{"place": 2, "id": None}]),
        ([evidence(RIGHT, source_id="fleet")] * 2, [{"place": 1, "id": "fleet"}]),
        ([evidence(RIGHT, "history", source_id="fleet")], [{"place": None, "id": "fleet"}]),
    ],
)
def test_wrong_citation_names_the_source_that_backs_the_claim(backing, named):
    assert told(kind="wrong_citation", evidence=backing)[0]["backed_by"] == named


def test_false_silence_is_told_to_answer():
    reply = "The documents do not say whether it holds 450 people."
    finding, task = told(reply, evidence=[evidence(RIGHT)])
    assert finding["problem"] == "the sources do say this" and "give the answer" in task
