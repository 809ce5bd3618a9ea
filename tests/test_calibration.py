import json
import random
from pathlib import Path

import pytest
from pytest import approx

from halu_guard import Detector, InputError
from halu_guard.cli.calibrate import calibrate
from halu_guard.cli.setup import train, train_dialogue
from halu_guard.schema.settings import SMALL_NLI
from halu_guard.training.metrics import false_alarm_threshold
from halu_guard.verdict.weights import Scaling, load_weights

STORED = Path(__file__).parent / "stored"
SOURCE = "The bus seats 40 people."


def write_rows(path, groups=20, flipped=False):
    chance, rows = random.Random(0), []
    for group in range(groups):
        size = chance.randrange(100, 500)
        for said, label in ((size, 0), (size + 411, 1)):
            source, reply = f"Hall {group} seats {size}.", f"Hall {group} seats {said}."
            rows.append({"response": reply, "sources": [source], "label": label ^ flipped})
    path.write_text("\n".join(json.dumps(row) for row in rows))
    return path


def test_scaling_by_hand():
    scaling = Scaling(head="grounding", trained_with={}, slope=2, bias=-1, threshold=0.5)
    # Odds of 3 become 9 / e.
    assert scaling(0.75) == approx(0.7680, abs=1e-3)


def test_threshold_lets_no_more_than_the_wanted_share_of_clean_scores_through():
    clean = [n / 100 for n in range(100)]
    assert false_alarm_threshold(clean, 0.05) == approx(0.941)
    assert false_alarm_threshold([0.3] * 10, 0.5) == approx(0.301)


def test_calibration_sets_scores_and_threshold_for_its_kind_of_reply_only(tmp_path, capsys):
    out = tmp_path / "calibration.json"
    calibrate(write_rows(tmp_path / "rows"), out, preset="fast")
    assert "clean replies flagged" in capsys.readouterr().out
    (scaling,) = load_weights("fast", out).scalings
    plain, fitted = Detector(preset="fast"), Detector(preset="fast", calibration=out)
    before, after = (d.check("The bus seats 90.", sources=[SOURCE]) for d in (plain, fitted))
    assert after.score == approx(scaling(before.score)) and after.score != approx(before.score)
    assert after.threshold == scaling.threshold and after.flagged and after.calibrated
    assert fitted.check("Paris is in France.").score == approx(
        plain.check("Paris is in France.").score
    )


def test_reply_whose_fault_may_lie_in_a_call_alone_moves_no_figure(tmp_path, capsys):
    def calibrated(name, *more):
        rows, out = write_rows(tmp_path / name), tmp_path / f"{name}.json"
        rows.write_text("\n".join([rows.read_text(), *map(json.dumps, more)]))
        calibrate(rows, out, preset="fast")
        return load_weights("fast", out).scalings, " ".join(capsys.readouterr().out.split())

    calls = [{"name": "book", "arguments": {"bus": "B-7713"}}]
    right = {"response": SOURCE, "sources": [SOURCE], "tool_calls": calls, "label": 0}
    spans = [{"start": 14, "end": 16}]
    wrong = right | {"response": "The bus seats 90 people.", "label": 1, "spans": spans}
    in_a_call = [right | {"label": 1, "spans": []}, right | {"label": 1}]
    scalings, printed = calibrated("all", right, wrong, *in_a_call)
    assert scalings == calibrated("some", right, wrong)[0]
    assert "(42): threshold" in printed and "Wrong replies with tool calls (2)" in printed


def test_calibration_makes_another_model_calibrated_and_no_other(tmp_path):
    out = tmp_path / "calibration.json"
    calibrate(write_rows(tmp_path / "rows"), out, nli=SMALL_NLI)
    assert not Detector(nli=SMALL_NLI).check(SOURCE, prompt="Seats?", sources=[SOURCE]).calibrated
    assert (
        Detector(nli=SMALL_NLI, calibration=out)
        .check(SOURCE, prompt="Seats?", sources=[SOURCE])
        .calibrated
    )
    report = Detector(calibration=out).check(SOURCE, sources=[SOURCE])
    assert not report.calibrated and "not applied" in report.warnings[0].message


@pytest.mark.parametrize(
    ("rows", "reason"),
    [({"groups": 5}, "5 with label 1"), ({"flipped": True}, "1 means hallucinated")],
)
def test_rows_that_cannot_calibrate_write_nothing_and_say_why(tmp_path, capsys, rows, reason):
    with pytest.raises(InputError, match="No file was written"):
        calibrate(write_rows(tmp_path / "rows", **rows), tmp_path / "out.json", preset="fast")
    assert reason in " ".join(capsys.readouterr().out.split())
    assert not (tmp_path / "out.json").exists()


@pytest.mark.parametrize("command", [calibrate, train, train_dialogue])
def test_labelled_rows_are_never_written_over(tmp_path, command):
    rows = write_rows(tmp_path / "rows.jsonl")
    before = rows.read_bytes()
    (out := tmp_path / "link").symlink_to(rows)
    with pytest.raises(InputError, match="would be written over"):
        command(rows if command is calibrate else [rows], out)
    assert rows.read_bytes() == before


def test_calibration_for_another_preset_is_refused(tmp_path):
    load_weights("fast").save(tmp_path / "fast.json")
    with pytest.raises(InputError, match='for the "fast" preset'):
        Detector(calibration=tmp_path / "fast.json")


def test_calibration_file_of_format_version_2_opens_and_applies():
    path = STORED / "calibration-v2.json"
    weights = load_weights("fast", path)
    opened, stored = weights.model_dump(mode="json"), json.loads(path.read_text())
    assert all(opened[key] == stored[key] for key in stored.keys() - {"relevance"})
    shipped = load_weights("fast")
    assert (weights.conflict, weights.relevance) == (shipped.conflict, shipped.relevance)
    report = Detector(preset="fast", calibration=path).check("The bus seats 90.", sources=[SOURCE])
    assert report.flagged and report.threshold == weights.scalings[0].threshold


def test_version_1_keeps_what_still_holds_and_says_that_the_shipped_head_reads_sources(tmp_path):
    stored = json.loads((STORED / "calibration-v1.json").read_text())
    stored["scalings"].append(stored["scalings"][0] | {"head": "uncertainty", "threshold": 0.321})
    (path := tmp_path / "old.json").write_text(json.dumps(stored))
    opened = load_weights("fast", path).model_dump(mode="json")
    assert opened["history"] == stored["history"]
    for head in ("uncertainty", "consistency"):
        assert opened[head]["full"]["claim"] == stored[head]["full"]["claim"]
    old, new = Detector(preset="fast", calibration=path), Detector(preset="fast")
    report, shipped = (one.check("The bus seats 90.", sources=[SOURCE]) for one in (old, new))
    assert (report.score, report.threshold) == (shipped.score, shipped.threshold)
    assert not report.calibrated and "`halu-guard calibrate`" in report.warnings[0].message
    unsourced = old.check("The bus seats 90.")
    assert unsourced.calibrated and unsourced.threshold == 0.321
