"""A claim that builds on a flagged one is doubted too, and the report says on which."""

import json
from unittest.mock import patch

import pytest
from reports import checked, claim
from rich.console import Console

from halu_guard import Guard
from halu_guard.cli.render import render

SOURCE = "The Trail pass covers buses only. A ferry ticket costs $9. Passes are sold at kiosks."
QUESTION = "I have the Trail pass. What will the ferry cost me?"
ROOT, FOLLOWER = "The Trail pass includes the ferry.", "That saves you $9."
REPLY = f"{ROOT} {FOLLOWER} Passes are sold at kiosks."


def check(detector, reply=REPLY):
    return detector.check(reply, prompt=QUESTION, sources=[SOURCE])


@pytest.fixture(scope="module")
def unpropagated(detector):
    with patch("halu_guard.pipeline.with_propagation", lambda verdict, *_: verdict):
        return check(detector)


def test_claim_that_builds_on_a_flagged_one_is_flagged_and_names_it(detector, unpropagated):
    report = check(detector)
    root, follower, other = report.sentences
    assert [one.flagged for one in unpropagated.sentences] == [True, False, False]
    assert (follower.flagged, follower.builds_on, report.root_of(follower)) == (True, 0, root)
    assert (follower.kind, follower.evidence) == (root.kind, root.evidence)
    assert (root, other) == (unpropagated.sentences[0], unpropagated.sentences[2])


def test_reply_keeps_its_score_and_kind(detector, unpropagated):
    report = check(detector)
    assert unpropagated.sentences[1].score < report.sentences[1].score <= report.sentences[0].score
    assert report.model_dump(exclude={"sentences"}) == unpropagated.model_dump(
        exclude={"sentences"}
    )


def test_nothing_is_read_for_a_reply_that_passes(detector):
    with patch("halu_guard.verdict.propagation.reliance_features", side_effect=AssertionError):
        report = check(detector, "The Trail pass covers buses only. So a ferry ticket costs $9.")
    assert report.passed


def test_retry_is_told_which_sentence_to_mend_first(detector):
    prompts = []

    def generate(messages):
        prompts.append(messages)
        return REPLY

    messages = [{"role": "user", "content": QUESTION}]
    Guard(detector, max_attempts=2).run(generate, messages, sources=[SOURCE])
    _, findings, task = prompts[1][-1]["content"].splitlines()
    assert [(one["sentence"], one.get("builds_on")) for one in json.loads(findings)] == [
        (ROOT, None),
        (FOLLOWER, ROOT),
    ]
    assert 'mend the sentence that "builds_on" quotes' in task


def test_terminal_and_page_quote_the_root():
    report = checked(
        claim("It is <b>free</b>.", wrong="free", score=0.9),
        claim(FOLLOWER, start=19, score=0.7, flagged=True, kind="unsupported", builds_on=0),
    )
    console = Console(width=100)
    with console.capture() as captured:
        console.print(render(report, "reply", None))
    assert captured.get().count("builds on: It is <b>free</b>.") == 1
    quoted = "Builds on a flagged sentence: <bdi>It is &lt;b&gt;free&lt;/b&gt;.</bdi>"
    assert report._repr_html_().count(quoted) == 1
