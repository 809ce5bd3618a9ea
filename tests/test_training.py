import json
import random

import numpy as np
import pytest
from pytest import approx

from halu_guard import Detector, Exchange, InputError
from halu_guard.annotate.claims import find_claims
from halu_guard.cli.setup import train
from halu_guard.signals import Finding
from halu_guard.signals.features import reply_input
from halu_guard.signals.heads import Logistic, blended
from halu_guard.training import edits
from halu_guard.training.corruption import corruptions
from halu_guard.training.examples import Example, Labelled, claim_labels
from halu_guard.training.fitting import Design
from halu_guard.training.recipe import TrainingSet
from halu_guard.training.rows import LabelledSpan, Row
from halu_guard.training.training import train_head
from halu_guard.verdict.weights import SHIPPED, load_weights

REPLY = "The ferry is red. It is old."


def row(label, spans=None, group="g", reply=REPLY, **known):
    return Row(Exchange(response=reply, **known), label, spans, group, "all")


def test_logistic_by_hand_holds_inputs_to_the_trained_range():
    model = Logistic(bias=-1, features={"a": (2, 0, 1), "absent": (5, 0, 1)}, state=[0.5])
    assert model({"a": 30}, [-2]) == approx(0.5)


@pytest.mark.parametrize(("share", "log_odds"), [(0, -2), (0.25, -1), (1, 2)])
def test_reply_on_a_person_moves_to_the_biography_model(share, log_odds):
    model = blended(Logistic(bias=-2, features={}), Logistic(bias=2, features={}))
    assert model({"on_a_person": np.log1p(share)}, []) == approx(
        1 / (1 + np.exp(-log_odds)), abs=1e-3
    )


def test_long_reply_is_not_flagged_for_its_length_alone():
    assert reply_input([0.5, 0.5]) == approx(np.log(3), abs=1e-3)
    assert reply_input([0.02] * 300) == approx(reply_input([0.02] * 3))


@pytest.mark.parametrize(
    ("labelled", "known_clean", "expected"),
    [
        (row(True, [LabelledSpan(start=24, end=27)]), set(), [False, True]),
        (row(False), set(), [False, False]),
        (row(True), {"It is old."}, [True, False]),
        (row(True), set(), [None, None]),
    ],
)
def test_fault_is_placed_only_where_it_is_known(labelled, known_clean, expected):
    assert claim_labels(labelled, find_claims(REPLY), known_clean) == expected


def test_corruption_pairs_a_true_sentence_with_a_spoiled_one_in_its_group():
    texts = {str(n): f"The crossing takes {n} minutes." for n in range(20, 30)}
    clean = [row(False, [], group, text, sources=[text]) for group, text in texts.items()]
    made = corruptions(clean, 6)
    assert len(made) == 12 and not any(one.label for one in made[::2])
    assert sum(one.label for one in made) >= 4
    for true, spoiled in zip(made[::2], made[1::2], strict=True):
        assert true.exchange.response == texts[true.group] == texts[spoiled.group]
        assert true.exchange != spoiled.exchange


@pytest.mark.parametrize(
    ("edit", "claim", "edited"),
    [
        (edits.swap_roles, "Anvik bought Borel.", "Borel bought Anvik."),
        (edits.swap_roles, "It was sold to Anvik and Borel.", None),
        (edits.negate, "The town has no station.", "The town has a station."),
        (edits.opposite, "It opens before noon.", "It opens after noon."),
        (edits.reword_number, "It takes 30 days.", "It takes thirty days."),
    ],
)
def test_edit_changes_what_it_says(edit, claim, edited):
    source = f"In March, Anvik bought Borel. {claim}"
    assert edit(edits.Material(claim, source, "", random.Random(0))) == edited


def test_atypical_set_teaches_the_slope_but_not_the_rate():
    chance = np.random.default_rng(0)
    x, is_atypical = chance.normal(size=4000), np.arange(4000) % 2 == 0
    labels = chance.random(4000) < 1 / (1 + np.exp(2 - x - 4 * is_atypical))
    design = Design([{"x": value} for value in x], offsets=is_atypical)
    model = design.fit(np.ones(4000, bool), labels, np.ones(4000), strength=1)
    assert (model.bias, model.features["x"][0]) == approx((-2, 1), abs=0.2)


def test_validation_is_out_of_fold_so_memorised_groups_earn_nothing():
    chance = np.random.default_rng(0)
    source, examples = TrainingSet("noise", [], calibrates=True), []
    for group in range(120):
        label, state = bool(chance.integers(2)), chance.normal(size=400)
        finding = Finding(features={"x": 0.0}, state=state)
        one = row(label, group=str(group))
        labelled = Labelled(one, "uncertainty", [], [label], [None])
        examples += [Example(source, labelled, [finding], [finding])] * 4
    head, figures = train_head(examples, {})
    seen = [head.full.claim({}, e.findings[0].state) > 0.5 for e in examples]
    assert np.mean(np.equal(seen, [e.row.label for e in examples])) > 0.95
    assert figures["noise/all, no evidence"]["auroc"] < 0.7


def test_weights_trained_on_a_users_rows_are_what_the_detector_uses(tmp_path):
    # The labels are upside down, so only the new weights can explain the verdict.
    chance, rows = random.Random(0), []
    for group in range(24):
        size = chance.randrange(100, 500)
        for said, label in ((size, 1), (size + 411, 0)):
            source, reply = f"Hall {group} seats {size}.", f"Hall {group} seats {said}."
            rows.append({"response": reply, "sources": [source], "label": label, "group": group})
    (tmp_path / "rows").write_text("\n".join(map(json.dumps, rows)))
    train([tmp_path / "rows"], tmp_path / "weights.json")
    detector = Detector(calibration=tmp_path / "weights.json", signals=["grounding"])
    assert detector.check("The bus seats 40.", sources=["The bus seats 40."]).flagged
    assert detector.check("The bus seats 90.", sources=["The bus seats 40."]).passed
    trained = load_weights("default", tmp_path / "weights.json")
    assert trained.uncertainty == load_weights("default").uncertainty


def test_rows_are_read_beside_the_facts_that_the_detector_will_have(tmp_path):
    # Only the facts tell a true reply from a false one.
    sizes = random.Random(0).sample(range(100, 900), 48)
    said = [f"Hall {place // 2} seats {size}." for place, size in enumerate(sizes)]
    rows = [
        {"response": one, "sources": ["We open daily."], "label": place % 2, "group": place // 2}
        for place, one in enumerate(said)
    ]
    (tmp_path / "rows").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "facts").write_text("\n".join(said[::2]))

    def auroc(*facts):
        train([tmp_path / "rows"], tmp_path / "weights.json", preset="fast", facts=list(facts))
        return load_weights("fast", tmp_path / "weights.json").validation["rows, sources"]["auroc"]

    assert auroc() < 0.7 and auroc(tmp_path / "facts") > 0.95


def test_too_few_rows_are_refused_with_the_cure(tmp_path):
    (tmp_path / "rows").write_text('{"response": "Hi!", "sources": [], "label": 0}')
    with pytest.raises(InputError, match="too few rows"):
        train([tmp_path / "rows"], tmp_path / "weights.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format_version": 3}', "Upgrade"), ("{}", "holds no weights"), ("{", "Cannot read")],
)
def test_unusable_weights_are_refused_with_the_cure(tmp_path, text, message):
    (tmp_path / "weights.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Detector(calibration=tmp_path / "weights.json")


def test_other_nli_model_is_judged_by_the_portable_form(tmp_path, town):
    stored = json.loads((SHIPPED / "default.json").read_text())
    stored["grounding"]["trained_with"]["judges"] = "another-model"
    stored["grounding"]["full"]["claim"]["bias"] = -100
    (tmp_path / "weights.json").write_text(json.dumps(stored))
    detector = Detector(calibration=tmp_path / "weights.json")
    report = detector.check("It had 84,200 residents in 2021.", sources=[town])
    assert report.flagged and not report.calibrated
    assert "judges=another-model" in report.warnings[0].message
