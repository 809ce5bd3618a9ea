import csv
import inspect
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from halu_guard import Detector, Guard
from halu_guard.cli import app, main
from halu_guard.schema.settings import Settings

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run(monkeypatch, capsys):
    def call(*arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", ["halu-guard", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        monkeypatch.setenv("COLUMNS", "200")
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def rows(town):
    return [
        {"id": "right", "response": "It had 48,200 residents.", "sources": [town], "label": 0},
        {"id": "wrong", "response": "It had 84,200 residents.", "sources": [town], "label": 1},
    ]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_json_is_one_report_per_line_in_order(run, rows):
    status, out, _ = run("check", "--json", stdin=lines(rows))
    reports = [json.loads(line) for line in out.splitlines()]
    assert [(r["id"], r["flagged"]) for r in reports] == [("right", False), ("wrong", True)]
    assert status == 0


def test_json_sums_up_the_warnings_on_standard_error(run, rows):
    call = {"response": "", "tool_calls": [{"name": "refund", "arguments": {"amount": 12}}]}
    _, out, err = run("check", "--json", stdin=lines([call, rows[0], call]))
    reports = list(map(json.loads, out.splitlines()))
    assert err == f"Warning (2 of 3): {reports[0]['warnings'][0]['message']}\n"


def test_fail_on_flag_sets_the_exit_status(run, rows):
    assert run("check", "--fail-on-flag", stdin=lines(rows[:1]))[0] == 0
    assert run("check", "--fail-on-flag", stdin=lines(rows))[0] == 1


def test_bad_row_gets_an_error_report_with_its_line_and_the_rest_go_on(run, rows):
    text = '{"response": \n{"id": 7, "response": "Hi", "sources": 3}\n' + lines(rows[:1])
    status, out, err = run("check", "-", "--json", stdin=text)
    cut, typed, good = map(json.loads, out.splitlines())
    assert "line 1: not valid JSON" in cut["error"]["message"]
    assert 'line 2: "sources" must be a list of texts, got a number.' in err
    assert (typed["id"], typed["passed"], good["status"], status) == (7, False, "checked", 2)


def test_people_see_the_sentence_its_words_and_its_evidence(run, rows):
    out = run("check", stdin=lines(rows))[1]
    assert "✗ It had 84,200 residents." in out
    assert '"84,200"' in out
    assert "source 0: It had 48,200 residents in 2021." in out


def test_users_text_is_neither_markup_nor_escape_codes(run):
    row = {"id": "[red]\x1b[2J", "response": "It is [bold]big[/x] \x1b]0;title\x07 \ud800."}
    out = run("check", stdin=lines([row]))[1]
    assert "[red]" in out and "[bold]big[/x]" in out
    assert "\x1b" not in out and "\x07" not in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "absent.jsonl"], "Cannot read absent.jsonl"),
        (["check"], "The input is empty"),
        (["check", "--limit", "reply"], "takes NAME=VALUE"),
        (["check", "--limit", "replies=5"], "The limits are: reply,"),
        (["check", "--out", "reports.csv"], "--csv writes a table"),
        (["check", "--csv", "absent/table.csv"], "Cannot write absent/table.csv"),
        (["check", "log.csv", "--csv", "log.csv"], "would be written over"),
        (["check", ROOT / "integrations"], "holds no logs"),
        (["check", "--preset", "best"], "Choose one of"),
        (["check", "--threshold", "2"], "from 0 to 1"),
        (["check", "--calibration", "absent.json"], "halu-guard calibrate"),
        (["eval", ROOT / "examples" / "replies.jsonl"], 'line 1: "label" is missing'),
        (["train", ROOT / "docs", "--out", "weights.json"], "docs/training.md"),
        (["train", ROOT, "--out", "w.json", "--adapters", "a", "--facts", "f"], "your own rows"),
    ],
)
def test_mistake_gives_one_message_and_status_two(run, arguments, message):
    status, out, err = run(*arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize("command", ["check", "eval", "serve", "calibrate"])
def test_every_option_for_the_detector_reaches_it(run, rows, tmp_path, monkeypatch, command):
    def record(_, **arguments):
        seen.update(arguments)
        sys.exit()

    seen = {}
    known = {*inspect.signature(Detector).parameters, *Settings.model_fields}
    monkeypatch.setattr(Detector, "__init__", record)
    monkeypatch.chdir(tmp_path)
    Path("rows").write_text(lines(rows))
    Path("hours").write_text("We open at 9.")
    offered = {one.name for one in get_command(app).commands[command].params}
    values = {"threshold": "0.5", "facts": "hours", "reviewer": "http://127.0.0.1/v1"}
    options = [f"--{name}={values.get(name, name)}" for name in offered & known]
    options += ["--reviewer-model=big"] * ("reviewer" in offered)
    options += ["--limit=reply=9"] * ("limit" in offered)
    run(command, *["rows"] * ("file" in offered), *options)
    assert seen.keys() == offered & known | ({"limits"} if "limit" in offered else set())
    assert (seen["nli"], seen["facts"]) == ("nli", [{"id": "hours", "text": "We open at 9."}])


def test_conversation_gets_a_report_for_each_reply(run):
    said = ["When does the bus leave?", "It leaves at 9 pm.", "Sorry, when?", "It leaves at 11 pm."]
    chat = [{"from": ("human", "gpt")[n % 2], "value": text} for n, text in enumerate(said)]
    out = run("check", "--json", stdin=lines([{"id": "bus", "conversations": chat}]))[1]
    kinds = [(report["id"], report["kind"]) for report in map(json.loads, out.splitlines())]
    assert kinds == [("bus#1", None), ("bus#3", "incoherence")]


def test_resumed_run_counts_and_shows_the_stored_reports_too(run, rows, tmp_path):
    out, table = tmp_path / "reports.jsonl", tmp_path / "table.csv"
    whole = run("check", "--json", stdin=lines(rows[::-1]))[1]
    assert run("check", "--out", out, stdin=lines(rows[1:]))[1] == "1 flagged\n"
    arguments = ("check", "--out", out, "--csv", table, "--json", "--fail-on-flag")
    assert run(*arguments, stdin=lines(rows[::-1]))[:2] == (1, whole)
    with table.open(encoding="utf-8-sig", newline="") as file:
        wrong, right = csv.DictReader(file)
    assert (wrong["flagged_sentences"], right["passed"]) == (rows[1]["response"], "True")
    assert wrong["evidence"] == "It had 48,200 residents in 2021."


def test_no_cell_of_the_table_is_a_formula(run, tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1"]
    rows = [{"id": text, "prompt": text + "\x1b\ud800", "response": ""} for text in texts]
    run("check", "--csv", tmp_path / "table.csv", stdin=lines(rows))
    with (tmp_path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [row[key] for row in csv.DictReader(file) for key in ("id", "prompt")]
    assert [cell[0] for cell in cells] == ["'"] * 2 * len(texts)
    assert cells[:2] == ["'=1+1", "'=1+1\ufffd\ufffd"]


def test_failed_check_puts_no_text_into_a_log(run, monkeypatch, caplog):
    def fail(_, exchange):
        raise KeyError(exchange.response)

    monkeypatch.setattr(Detector, "assess", fail)
    _, out, err = run("check", "--json", stdin=lines([{"response": "It is secret."}]))
    Guard().run(lambda _: "It is secret.", [{"role": "user", "content": "Tell the secret."}])
    assert "KeyError" in out and "line 1: the check failed" in err and "not checked" in caplog.text
    assert "secret" not in err + caplog.text


def test_missing_model_gives_one_message_with_the_cure(rows, offline):
    command = [sys.executable, "-m", "halu_guard", "check", "--json"]
    result = subprocess.run(command, input=lines(rows), env=offline, capture_output=True, text=True)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert "halu-guard download" in result.stderr


def test_closed_pipe_does_not_exit_as_flagged():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "halu_guard", "check", "--json"]
    result = subprocess.run(command, input=b"{", stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.skipif(
    not Path("/dev/full").exists(), reason="There is no device that is always full."
)
@pytest.mark.parametrize("option", [["--json"], [], ["--csv", "/dev/full"]])
def test_full_disk_gives_one_message(option):
    command = [sys.executable, "-m", "halu_guard", "check", *option]
    with Path("/dev/full").open("wb") as full:
        result = subprocess.run(command, input="{", text=True, stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "No space left on device. Make room" in result.stderr


def test_ascii_terminal_does_not_end_the_run():
    command = [sys.executable, "-m", "halu_guard", "check"]
    row, ascii_only = '{"id": "é", "response": ""}', os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"no claims" in subprocess.check_output(command, input=row.encode(), env=ascii_only)


def test_eval_gives_the_same_from_stored_reports_and_shows_the_baselines(run, rows, tmp_path):
    (tmp_path / "rows").write_text(lines(rows))
    (tmp_path / "reports").write_text(run("check", tmp_path / "rows", "--json")[1])
    stored = run("eval", tmp_path / "rows", "--reports", tmp_path / "reports", "--json")[1]
    assert stored == run("eval", tmp_path / "rows", "--json")[1]
    auroc = {
        r["scorer"]: r["metrics"]["auroc"]["value"] for r in map(json.loads, stored.splitlines())
    }
    assert auroc == {"halu-guard": 1, "word overlap, untrained": 0.5, "always flag": 0.5}
    assert "calibration error" in run("eval", tmp_path / "rows")[1]


def test_eval_refuses_a_baseline_trained_on_the_reported_rows(run, rows, tmp_path):
    (tmp_path / "rows").write_text(lines(rows))
    assert "in both" in run("eval", tmp_path / "rows", "--baseline-rows", tmp_path / "rows")[2]


def test_published_schema_is_current(run):
    published = json.loads((ROOT / "docs" / "report.schema.json").read_text())
    assert json.loads(run("schema")[1]) == published


def test_demo_flags_an_invented_sentence_and_passes_a_faithful_reply(run):
    status, out, _ = run("check", ROOT / "examples" / "replies.jsonl")
    assert status == 0
    assert "FLAGGED unsupported" in out and "✓" in out and "not flagged  score" in out
