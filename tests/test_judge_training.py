"""The judge's training data, its fit on a small model, and its head."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from pytest import approx

from halu_guard import Exchange
from halu_guard.models.judge_network import encode, forward
from halu_guard.models.nli import Classifier
from halu_guard.schema.settings import SMALL_NLI
from halu_guard.signals.grounding.signal import GroundingFinding
from halu_guard.training.claims import FOLDS
from halu_guard.training.examples import fold_of
from halu_guard.training.judge import examples as labels
from halu_guard.training.judge.fitting import Trainer, new_weights
from halu_guard.training.judge.head import Read, fit_head
from halu_guard.training.judge.mix import held_out_rows, is_held_out, training_rows
from halu_guard.training.judge.multilingual import held_out_replies, language_rows
from halu_guard.training.judge.planting import planted
from halu_guard.training.judge.scenarios import scenario_rows
from halu_guard.training.judge.turns import chat_examples, lengthened
from halu_guard.training.judge.undoing import misplaced, undone
from halu_guard.training.rows import Row

EVERYDAY = Path(__file__).parent.parent / "data" / "everyday"
SCENARIO = """
[agent.lamp]
turns = [
{user = "lamp off"}, {call = 'switch {"on": false}'}, {result = '{"watts": 0, "room": "den"}'},
]
reply = '''<action>I turned off the {{den>>hall>>changed-entity>>den's>>true}} lamp.</action> It
draws nothing{{>> and saves $4>>invented-fact}}. <aside>Anything else?</aside>'''
"""
TRIP = """
[agent.trip]
turns = [
{user = "Of my bookings AB12CD and KL9P2Z, cancel the first."},
{call = 'cancel_booking {"id": "AB12CD"}'}, {result = '{"id": "AB12CD", "state": "cancelled"}'},
]
reply = "<action>I have cancelled AB12CD.</action>"
"""
CHAT = """
[chat.dog]
turns = [
    {user = "My dog is Pepper."}, {assistant = "Noted."},
    {user = "It is raining."}, {assistant = "Stay dry."},
    {user = "What is my dog's name?"},
]
reply = "Your dog is {{Pepper>>Biscuit>>contradicts-user}}."
"""


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "home.toml").write_text(SCENARIO.replace("It\n", "It "))
    return list(scenario_rows(tmp_path / "home.toml"))


def test_scenario_gives_its_true_reply_and_one_row_per_edit(rows):
    assert rows[0]["response"] == "I turned off the den lamp. It draws nothing. Anything else?"
    assert [row["label"] for row in rows] == [0, 1, 0, 1]
    edited = [r["response"][s["start"] : s["end"]] for r in rows for s in r["spans"]]
    assert edited == ["hall", " and saves $4"]
    assert rows[0]["history"][2]["tool_call_id"] == rows[0]["history"][1]["tool_calls"][0]["id"]


@pytest.mark.parametrize("reply", ["{{a>>b}}", "{{a>>b>>no-such-kind}}", "<aside>a", "{{a>>b"])
def test_broken_scenario_is_refused_by_name(tmp_path, reply):
    (tmp_path / "one.toml").write_text(f'[docs.bad]\nturns = []\nreply = "{reply}"')
    with pytest.raises(ValueError, match=r"one.toml, \[docs.bad\]"):
        list(scenario_rows(tmp_path / "one.toml"))


def test_only_the_edited_sentence_of_a_faulty_row_teaches(rows):
    found = {one.claim.text: one for one in labels.labelled_claims(rows, None)}
    assert {text: one.allowed for text, one in found.items()} == {
        "I turned off the den lamp.": labels.SUPPORTED,
        "It draws nothing.": labels.SUPPORTED,
        "Anything else?": labels.ASIDE,
        "I turned off the den's lamp.": labels.CLEAN,
        "I turned off the hall lamp.": labels.CONTRADICTED,
        "It draws nothing and saves $4.": labels.UNSUPPORTED,
    }


def test_an_edited_sentence_is_an_action_only_if_it_was_one(rows):
    found = labels.labelled_claims(rows, None)
    assert all(one.is_action == one.claim.text.startswith("I turned") for one in found)


@pytest.mark.parametrize("how, results", [("removed", []), ("failed", ["Error: no"])])
def test_undoing_the_deciding_call_makes_its_claim_a_fault(rows, how, results):
    rows[0]["history"][1]["tool_calls"][0]["function"]["name"] = "set_lamp"
    row = undone(rows[0], how, random.Random(0), ["Error: no"])
    assert [one["content"] for one in row["history"] if one["role"] == "tool"] == results
    (example,) = labels.deed_examples([row], 2, random.Random(0))
    assert example.labelled.is_faulty and example.labelled.claim.text.startswith("I turned")
    assert ("No tool was called" in example.question.premise.text) == (how == "removed")


def test_call_that_is_moved_to_another_record_makes_its_claim_a_fault(tmp_path):
    (tmp_path / "trip.toml").write_text(TRIP)
    (row,) = scenario_rows(tmp_path / "trip.toml")
    moved = misplaced(row, random.Random(0))
    assert "KL9P2Z" in moved["history"][-2]["tool_calls"][0]["function"]["arguments"]
    assert (moved["label"], moved["response"]) == (1, row["response"])
    assert moved["history"][:-2] == row["history"][:-2]


def test_fault_in_a_lengthened_chat_is_taught_beside_the_turn_that_shows_it(tmp_path, models):
    (tmp_path / "chat.toml").write_text(CHAT)
    roles = ("user", "assistant")
    filling = [{"role": roles[n % 2], "content": f"Chapter {n} is on tides."} for n in range(80)]
    longer = lengthened(list(scenario_rows(tmp_path / "chat.toml")), [filling])
    assert longer[0]["history"][2:82] == filling
    true, false = sorted(
        chat_examples(longer, (1, 1), random.Random(0), models.embedder),
        key=lambda one: one.labelled.is_faulty,
    )
    assert (true.labelled.is_faulty, false.labelled.is_faulty) == (False, True)
    assert all("Pepper" in one.question.premise.text for one in (true, false))


def test_committed_scenarios_are_sound_and_the_head_gets_only_held_out_ones():
    every = [
        row
        for name in ("scenarios", "conversations")
        for row in training_rows(name, Path(), EVERYDAY)
    ]
    assert len({row["id"] for row in every}) == len(every)
    assert len({row["group"] for row in every}) >= 1500
    for_head = held_out_rows("scenarios", Path(), EVERYDAY, 20)
    assert for_head and all(map(is_held_out, for_head))


def test_planted_fault_changes_one_value_and_marks_it():
    row = {"response": "Flight HAT039 costs $140 on May 20.", "sources": ["HAT112, $155"]}
    for seed in range(20):
        faulty = planted(row, random.Random(seed))
        (span,) = faulty["spans"]
        old, new = row["response"], faulty["response"]
        assert old != new
        assert (
            old[: span["start"]] + old[span["end"] :] == new[: span["start"]] + new[span["end"] :]
        )
    assert planted({"response": "Thank you."}, random.Random(0)) is None


def test_judge_starts_as_its_nli_model_learns_and_resumes_exactly(rows):
    classifier = Classifier(SMALL_NLI, "cpu", torch.float32, learns=True)
    examples = labels.examples(rows, (2, 2), random.Random(0), None)
    start, first = new_weights(classifier), encode(classifier, examples[0].question)
    with torch.no_grad():
        said, _ = forward(classifier.deberta.adapted(start, positions=False), start, [first])
        stock = classifier.deberta([first.tokens])[0, classifier.order]
    assert said[0, :3].tolist() == approx(stock.tolist(), abs=1e-3)
    trainer, resumed = (Trainer(classifier, start, "cpu") for _ in range(2))
    with ThreadPoolExecutor(1) as pool:
        losses = [trainer.step(examples, 1, pool) for _ in range(8)]
        resumed.restore(trainer.state())
        for _ in range(2):
            assert resumed.step(examples, 1, pool) == approx(trainer.step(examples, 1, pool))
    assert losses[-1] < losses[0] / 2


def made_reads(source, count, shift):
    chance = np.random.default_rng(count)
    for number in range(count):
        label = number % 2 == 1
        features = {"worst_word": chance.normal(shift + 3 * label), "new_pairs": 1.0}
        row = Row(Exchange(response="A."), label, None, str(number), "all")
        yield Read(source, row, [GroundingFinding(features=features, is_entailed=True)], [label])


def test_threshold_flags_one_true_reply_in_twenty_with_each_set_counting_alike():
    reads = [*made_reads("large", 2000, 0), *made_reads("small", 400, 1)]
    scorer, scores = fit_head(reads)

    def share(source, label, is_counted):
        own = zip(reads, scores, strict=True)
        return np.mean(
            [is_counted(s) for r, s in own if (r.source, r.row.label) == (source, label)]
        )

    alarms = [share(name, False, lambda s: s >= scorer.threshold) for name in ("large", "small")]
    shown = [share(name, True, lambda s: s < scorer.supported_below) for name in ("large", "small")]
    assert np.mean(alarms) == approx(0.05, abs=0.005) and alarms[0] < alarms[1]
    assert np.mean(shown) == approx(0.02, abs=0.005)


@pytest.mark.parametrize("language", ["de", "es", "fr", "pt", "ja", "zh"])
def test_scenarios_in_other_languages_each_have_a_true_reply_and_faults(language):
    rows = list(scenario_rows(EVERYDAY / "languages" / f"{language}.toml"))
    true, faulty = ({row["group"] for row in rows if row["label"] == label} for label in (0, 1))
    assert len(true) == 60 and true == faulty


def test_multilingual_head_is_fitted_to_scenarios_that_taught_its_judge_nothing():
    taught = {row["group"] for row in language_rows(EVERYDAY, held_out=False)}
    held_out = {row.group for row in held_out_replies(EVERYDAY)}
    names = {group.removesuffix("/head") for group in held_out}
    assert len(held_out) > 50 and len(taught) > 300 and not taught & names
    assert {fold_of(group, FOLDS) for group in held_out} == set(range(FOLDS))
