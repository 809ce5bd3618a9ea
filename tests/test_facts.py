import json

import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, WRONG
from scripted_reviewer import Reviewer, unsure  # noqa: F401
from test_cli import run  # noqa: F401

from halu_guard import Detector, InputError
from halu_guard.models.judge import Judge
from halu_guard.plugin import passage_conflicts

HOURS = "The ticket office opens at 7 am."
FACTS = [{"id": "hours", "text": HOURS}, "Our address for bookings is desk@alder-ferry.example."]
ASKED = "When does the ticket office open?"
LATE = "The ticket office opens at 10 am."


@pytest.fixture(scope="module")
def knowing():
    return Detector(facts=FACTS)


@pytest.mark.parametrize("sources", [None, [DOCUMENT], []])
def test_fact_backs_and_denies_with_or_without_sources(knowing, sources):
    right, wrong = (knowing.check(one, prompt=ASKED, sources=sources) for one in (HOURS, LATE))
    assert right.passed and right.sentences[0].supported and "facts" in right.basis
    assert wrong.kind == "contradicts_source"
    for report in (right, wrong):
        cited = report.sentences[0].evidence[0]
        assert (cited.origin, cited.index, cited.source_id) == ("fact", 0, "hours")
        assert HOURS[cited.start : cited.end] == cited.text == HOURS


@pytest.mark.parametrize(
    "reply", ["The ferry holds 120 people.", "Write to crew@alder-ferry.example for a job."]
)
def test_silence_of_facts_flags_nothing(knowing, reply):
    report = knowing.check(reply, prompt="Tell me of the ferry.")
    assert report.passed and not report.sentences[0].supported


def test_facts_on_something_else_leave_the_score_as_it_is(knowing, detector):
    alone, beside = (one.check("Water boils at 100 °C.") for one in (detector, knowing))
    assert beside.score == pytest.approx(alone.score)


def test_fact_denies_a_short_answer():
    detector = Detector(facts=["The ticket office is closed on Sundays."])
    report = detector.check("Yes.", prompt="Is the ticket office open on Sundays?")
    assert report.kind == "contradicts_source"


def test_sources_still_count_beside_facts(knowing):
    reports = [knowing.check(one, prompt=QUESTION, sources=[DOCUMENT]) for one in (RIGHT, WRONG)]
    assert [one.flagged for one in reports] == [False, True]
    assert reports[1].sentences[0].evidence[0].origin == "source"


def test_address_in_a_fact_is_no_invention(knowing, detector):
    reply = "Our address for bookings is desk@alder-ferry.example."
    assert [one.check(reply, sources=[DOCUMENT]).passed for one in (detector, knowing)] == [0, 1]


def test_what_a_fact_backs_is_not_flagged_on_a_guess():
    known = {"prompt": ASKED, "samples": [LATE, "It opens at noon.", "The office opens at 9 am."]}
    assert Detector().check(HOURS, **known).kind == "non_factual"
    report = Detector(facts=FACTS).check(HOURS, **known)
    assert report.passed and report.sentences[0].supported


@pytest.mark.parametrize("changes", [{"preset": "fast"}, {"signals": ["arithmetic"]}])
def test_facts_are_compared_whichever_signals_run(changes):
    report = Detector(facts=FACTS, **changes).check(LATE, prompt=ASKED)
    assert (report.kind, report.sentences[0].evidence[0].origin) == ("contradicts_source", "fact")


def test_load_fetches_the_judge_that_facts_need(monkeypatch):
    loaded = []
    monkeypatch.setattr(Judge, "load", lambda judge: loaded.append(judge))
    Detector(facts=FACTS, signals=["arithmetic"], language="en").load()
    assert loaded


def test_facts_give_values_to_calls_and_their_silence_flags_none(knowing, detector):
    def check(own, address, prompt="Send our booking desk a note."):
        call = {"name": "send_email", "arguments": {"to": address}}
        return own.check("", prompt=prompt, tool_calls=[call])

    assert check(detector, "desk@alder-ferry.example").flagged
    report = check(knowing, "desk@alder-ferry.example")
    (argument,) = report.tool_calls[0].arguments
    assert report.passed and argument.supported and argument.evidence[0].origin == "fact"
    unasked = check(knowing, "ann@elsewhere.example", prompt=None)
    assert unasked.passed and [one.code for one in unasked.warnings] == ["arguments_not_compared"]


@pytest.mark.usefixtures("unsure")
def test_reviewer_reads_and_quotes_facts():
    detector = Detector(facts=FACTS, reviewer=Reviewer("supported", HOURS))
    (sentence,) = detector.check(LATE, prompt=ASKED, sources=[DOCUMENT]).sentences
    assert (sentence.decided_by, sentence.evidence[0].origin) == ("reviewer", "fact")


@pytest.mark.usefixtures("unsure")
def test_retrieved_passage_can_conflict_with_facts_and_is_not_reviewed():
    reviewer = Reviewer()
    (scored,) = passage_conflicts(
        [("a", LATE)], ASKED, [], Detector(facts=FACTS, reviewer=reviewer)
    )
    assert ([one["with"] for one in scored["conflicts"]], reviewer.calls) == (["facts"], [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
def test_command_line_reads_a_file_of_facts(run, tmp_path, encoding):  # noqa: F811
    (tmp_path / "app.md").write_text("# Hours\r\nThe café opens at 7 am.\r\n", encoding=encoding)
    row = json.dumps({"response": "The café opens at 10 am.", "sources": [DOCUMENT]})
    out = run("check", "--facts", tmp_path / "app.md", stdin=row)[1]
    assert "fact app.md: The café opens at 7 am." in out


@pytest.mark.parametrize("content", [None, b"", b" \n", b"PK\x03\x04\0\0"])
def test_file_without_facts_is_refused(run, tmp_path, content):  # noqa: F811
    if content is not None:
        (tmp_path / "facts").write_bytes(content)
    status, _, err = run("check", "--facts", tmp_path / "facts", stdin="{}")
    assert status == 2 and "Give --facts a text or JSON file" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"facts": 7}, "must be a list"),
        ({"facts": ["Open daily.", 7]}, r"facts\[1\]"),
        ({"facts": [HOURS], "limits": {"sources": 10}}, "The facts have 32 characters"),
        ({"facts": ["[" * 99]}, "nested too deeply"),
        ({"facts": [HOURS], "preset": "paper"}, "neither facts"),
    ],
)
def test_bad_facts_are_refused_at_once(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Detector(**arguments)
