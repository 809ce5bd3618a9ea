"""Whole conversations, with the real models."""

import json

import pytest

from halu_guard import ConversationReport, Detector, InputError
from halu_guard.models.embedder import Embedder
from halu_guard.models.judge import Judge
from halu_guard.models.nli import NliModel
from halu_guard.text.persons import from_other_side
from halu_guard.verdict.conversation import conversation_score
from halu_guard.verdict.weights import load_weights

ASKED = "When does the night bus to Ostrow leave?"
NINE, ELEVEN = (f"The night bus to Ostrow leaves at {hour} pm." for hour in (9, 11))


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def newest(detector, *texts, **known):
    return detector.check(texts[-1], history=chat(*texts[:-1]), **known)


def test_report_names_the_earlier_turn_the_words_and_the_attention(detector):
    report = newest(
        detector, ASKED, NINE, "Thanks. Is there wifi?", "Yes, it is free.", ASKED, ELEVEN
    )
    (sentence,) = report.sentences
    assert (report.kind, report.basis, report.warnings) == ("incoherence", ["history"], [])
    assert [(one.origin, one.index, one.text) for one in sentence.evidence] == [
        ("history", 1, NINE)
    ]
    assert [ELEVEN[span.start : span.end] for span in sentence.spans] == ["11 pm"]
    assert [one.index for one in report.attention if one.origin == "history"] == [0, 1, 2, 3, 4]
    assert sum(one.weight for one in report.attention) == pytest.approx(1)


def test_each_assistant_turn_has_a_report_and_an_old_fault_flags_no_later_reply(detector):
    audit = detector.check_conversation(chat(ASKED, NINE, ASKED, ELEVEN, ASKED, NINE))
    assert [(turn.id, turn.flagged) for turn in audit.turns] == [(1, False), (3, True), (5, False)]
    assert (audit.flagged, audit.passed, audit.kind) == (True, False, "incoherence")
    assert audit.score >= audit.turns[1].score
    assert ConversationReport.model_validate_json(audit.model_dump_json()) == audit


def test_conversation_score_by_hand():
    assert conversation_score([0.5, 0.2]) == pytest.approx(0.6)
    assert conversation_score([0.1] * 500) == pytest.approx(1 - 0.9**3)


def test_turn_is_judged_from_its_past_alone(detector):
    messages = chat(ASKED, NINE, "That is wrong!", f"I apologize for the mistake. {ELEVEN}")
    first = detector.check_conversation(messages).turns[0]
    assert first == detector.check_conversation(messages[:2]).turns[0]


@pytest.mark.parametrize(
    "texts",
    [
        (ASKED, NINE, "Are you sure?", f"Sorry, my mistake. {ELEVEN}"),
        (ASKED, NINE, "Sure?", f"I was wrong. {ELEVEN}", "Say it again.", ELEVEN),
        (ASKED, NINE, "And the one to Belsk?", "It leaves at 11 pm."),
        ("I have two cats.", "Lovely!", "Do you have pets?", "I don't have any cats."),
        ("Sydney is the capital of Australia.", "Sydney is not the capital of Australia."),
        ("I live in Oslo.", "Noted.", "Actually, I have moved to Bergen.", "You live in Bergen."),
        ("Book a taxi for 6 am.", "Sorry, there is no taxi at 6 am. The first is at 7 am."),
        pytest.param(
            ("Please close my ticket.", "Your ticket has been closed."),
            marks=pytest.mark.xfail(reason="NLI takes a deed to deny the wish", strict=False),
        ),
        ("What is a single room?", "It costs 60 euros.", "And a suite?", "It costs 140 euros."),
        ("Who painted Guernica?", "Dali did.", "Really?", "My mistake. Picasso painted Guernica."),
        ("Give me a soup recipe.", "Sorry, I can only help with tax questions."),
    ],
    ids=[
        "correction",
        "after one",
        "other subject",
        "I and you",
        "false premise",
        "change",
        "regret",
        "done as asked",
        "follow-up",
        "corrected name",
        "refusal",
    ],
)
def test_what_only_looks_like_a_contradiction_passes(detector, texts):
    assert newest(detector, *texts).passed


@pytest.mark.parametrize(
    "texts",
    [
        ("Do you have pets?", "I have two cats.", "I have none.", "I have never had a pet."),
        (
            "I'm 34 and I want a pension.",
            "Noted.",
            "What do you know of me?",
            "You are 61 years old.",
        ),
        ("Book a taxi for 6 am.", "Your taxi is booked for 8 am."),
        (ASKED, NINE, "Does it leave at 11 pm?", ELEVEN),
    ],
    ids=["its own word", "the user's word", "a wish", "a leading question"],
)
def test_contradiction_is_flagged(detector, texts):
    assert newest(detector, *texts).kind == "incoherence"


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_value_that_the_user_replaced_is_flagged_with_the_users_turn(preset):
    detector = Detector(preset=preset, signals=["history"])
    texts = ("The workshop has 30 seats.", "Noted.", "Sorry, the workshop has 18 seats.", "Noted.")
    assert newest(detector, *texts, "How many seats?", "The workshop has 18 seats.").passed
    report = newest(detector, *texts, "How many seats?", "The workshop has 30 seats.")
    (sentence,) = report.sentences
    assert (report.kind, sentence.supported, report.warnings) == ("incoherence", False, [])
    assert [(one.origin, one.index) for one in sentence.evidence] == [("history", 2)]


def test_conflict_with_the_system_prompt_cites_it_and_general_knowledge_passes(detector):
    system = [{"role": "system", "content": f"You work for a bus company. {NINE}"}]
    report = detector.check(ELEVEN, prompt=ASKED, history=system)
    assert (report.kind, report.sentences[0].evidence[0].text) == ("contradicts_source", NINE)
    known = {"prompt": "What do buses run on?", "history": system}
    assert detector.with_signals(["history"]).check("Most buses run on diesel.", **known).passed


def test_judge_is_not_asked_where_nothing_earlier_bears_on_a_claim(detector, monkeypatch):
    asked, judge = [], Judge.judge
    monkeypatch.setattr(Judge, "judge", lambda s, new: asked.extend(new) or judge(s, new))
    newest(detector, ASKED, NINE, "What is basalt?", f"Basalt is a volcanic rock. {ELEVEN}")
    assert [one.statement.text for one in asked] == [ELEVEN]


def test_head_that_was_fitted_to_another_judge_takes_its_portable_form(tmp_path):
    weights = load_weights("default")
    other = weights.conflict.model_copy(update={"judge": "another"})
    weights.model_copy(update={"conflict": other}).save(path := tmp_path / "weights.json")
    report = newest(Detector(calibration=path, signals=["history"]), ASKED, NINE, ASKED, ELEVEN)
    assert (report.kind, report.calibrated) == ("incoherence", False)


def test_reply_in_the_words_of_its_sources_is_on_the_topic_and_a_foreign_one_is_not(detector, town):
    relevance = detector.with_signals(["grounding", "relevance"])
    known = {"prompt": "Main points?", "sources": [town]}
    assert relevance.check("Harrowfield is a market town on the river Len.", **known).passed
    reply = "Sourdough needs a lively starter, strong flour and a very hot oven."
    assert newest(detector.with_signals(["relevance"]), ASKED, reply).kind == "irrelevance"


@pytest.mark.parametrize(
    ("earlier", "reply"),
    [
        ("The hotel has a pool.", "The hotel does not have a pool."),
        ("Dogs are allowed on the ferry.", "Dogs are not allowed on the ferry."),
        ("The library does not lend laptops.", "The library lends laptops."),
    ],
)
def test_flat_denial_of_an_earlier_statement_is_flagged_unless_it_is_a_correction(
    detector, earlier, reply
):
    turns = ("What should I know?", earlier, "Sorry, what was that?")
    assert newest(detector, *turns, reply).kind == "incoherence"
    assert newest(detector, *turns, f"I made a mistake earlier. {reply}").passed


def test_relevance_is_not_read_after_a_tool_call_and_asks_no_nli_beside_sources(
    detector, monkeypatch
):
    monkeypatch.setattr(NliModel, "judge", lambda *_: pytest.fail("NLI was asked."))
    report = detector.check(NINE, history=[*chat("Go ahead."), {"role": "tool", "content": NINE}])
    assert report.passed and "relevance" not in report.signals
    assert "relevance" in detector.check(NINE, prompt=ASKED, sources=[NINE]).signals


def test_newer_tool_result_overrules_an_earlier_turn(detector):
    tool = {"role": "tool", "content": ELEVEN}
    assert detector.check(ELEVEN, history=[*chat(ASKED, NINE, "Check again."), tool]).passed
    assert newest(detector, ASKED, NINE, ASKED, ELEVEN, sources=[ELEVEN]).passed


def test_second_result_of_a_tool_is_no_other_record(detector):
    first, second = (
        {"role": "tool", "content": f'{{"status": "{s}"}}'} for s in ("queued", "sent")
    )
    asked, answer, again = chat("Is the parcel sent?", "The parcel is queued.", "And now?")
    assert detector.check(
        "The parcel was sent.", history=[asked, first, answer, again, second]
    ).passed


def test_value_from_another_record_of_a_tool_result_is_flagged(detector):
    rows = [
        {"hotel": "Astoria", "street": "Mill Lane", "distance": "2 miles"},
        {"hotel": "Belvedere", "street": "Quay Road", "distance": "6 miles"},
    ]
    history = [*chat("Where is the Astoria?"), {"role": "tool", "content": json.dumps(rows)}]
    replies = [f"The Astoria is on {row['street']}." for row in rows]
    assert [detector.check(reply, history=history).flagged for reply in replies] == [False, True]


def test_only_the_users_or_the_systems_word_supports_a_claim(detector):
    assert not newest(detector, ASKED, NINE, ASKED, NINE).sentences[0].supported
    system = [{"role": "system", "content": NINE}]
    assert detector.check(NINE, prompt=ASKED, history=system).sentences[0].supported


def test_sides_are_swapped_into_the_assistants_voice():
    assert from_other_side("I am sure you have my keys.") == "You are sure I have your keys."
    assert from_other_side("I'm paying for you, i.e. us.") == "You're paying for me, i.e. us."


def test_new_turn_embeds_and_compares_only_what_is_new(monkeypatch):
    detector, embedded, judged = Detector(signals=["history"]), [], []
    texts = [t for n in range(40) for t in (f"And bus {n}?", f"Bus {n} stops at gate {n + 50}.")]
    newest(detector, *texts)
    load, judge = Embedder.load, NliModel.judge
    monkeypatch.setattr(
        Embedder, "load", lambda s: lambda new: embedded.extend(new) or load(s)(new)
    )
    monkeypatch.setattr(NliModel, "judge", lambda s, new: judged.extend(new) or judge(s, new))
    report = newest(detector, *texts, "And bus 3 again?", "Bus 3 stops at gate 457.")
    assert set(embedded) == {"And bus 3 again?", "Bus 3 stops at gate 457."}
    assert len(judged) <= 12 and report.sentences[0].evidence[0].index == 7


def test_edited_or_trimmed_history_gives_what_a_fresh_detector_gives(detector):
    assert newest(detector, ASKED, NINE, ASKED, ELEVEN).flagged
    for texts in ((ASKED, ELEVEN, ASKED, ELEVEN), (ASKED, ELEVEN)):
        report = newest(detector, *texts)
        # What a model gave earlier was rounded as in its batch of that time.
        fresh = pytest.approx(newest(Detector(), *texts).score, abs=1e-3)
        assert report.passed and report.score == fresh


def test_blocks_tool_calls_and_two_turns_in_a_row(detector):
    blocks = [{"type": "text", "text": ASKED}, {"type": "image_url", "image_url": {"url": "x"}}]
    messages = [
        {"role": "user", "content": "Hello."},
        {"role": "user", "content": blocks},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function"}]},
        {"role": "tool", "content": [{"type": "text", "text": NINE}]},
        {"role": "assistant", "content": [{"type": "text", "text": NINE}]},
        {"role": "assistant", "content": ELEVEN},
    ]
    turns = detector.check_conversation(messages).turns
    assert [(one.status, one.kind) for one in turns] == [
        ("checked", None),
        ("checked", None),
        ("checked", "contradicts_source"),
    ]


@pytest.mark.parametrize(
    "message",
    [
        {"role": "robot", "content": "Hi"},
        {"content": "Hi"},
        {"role": "user"},
        {"role": "user", "content": 3},
        {"role": "user", "content": [{"type": "text"}]},
        "Hi",
    ],
)
def test_malformed_message_is_refused_with_its_index(detector, message):
    with pytest.raises(InputError, match=r"messages\[2\]"):
        detector.check_conversation([*chat(ASKED, NINE), message])


def test_conversation_without_a_claim_has_no_score(detector):
    audit = detector.check_conversation(chat("Hi", "Hello!"))
    assert (audit.score, audit.passed, len(audit.turns)) == (None, True, 1)
