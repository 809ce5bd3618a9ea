"""No output costs the user a file. Rows without a reply get their reports with no model."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from reports import flagged

import halu_guard
from halu_guard import InputError, ModelError
from halu_guard.audit.logs import Line
from halu_guard.cli import main
from halu_guard.cli.page_file import with_page
from halu_guard.cli.spreadsheet import with_spreadsheet
from halu_guard.schema.files import write_whole

PACKAGE = Path(halu_guard.__file__).parent
STORED = Path(__file__).with_name("stored")
LOG = '{"id": "first"}\n'
WEIGHTS = [*PACKAGE.rglob("*.safetensors"), *PACKAGE.rglob("presets/*.json")]


@pytest.fixture(autouse=True)
def run(monkeypatch, capsys, tmp_path):
    """Gives standard error and output. The folder `logs` holds `log.jsonl`."""
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    Path("logs/log.jsonl").write_text(LOG)

    def call(command):
        monkeypatch.setattr(sys, "argv", ["halu-guard", *command.split()])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
        with pytest.raises(SystemExit):
            main()
        return "".join(reversed(capsys.readouterr()))

    return call


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("option", ["--csv", "--html", "--out"])
@pytest.mark.parametrize("target", ["logs/log.jsonl", "logs/empty.jsonl", "hard", "soft", "notes"])
def test_neither_a_log_in_the_folder_nor_any_other_file_is_written_over(run, option, target):
    Path("logs/other.jsonl").write_text(LOG)
    Path("logs/empty.jsonl").touch()
    Path("hard").hardlink_to("logs/log.jsonl")
    Path("soft").symlink_to("logs/log.jsonl")
    Path("notes").write_text("My notes\n")
    before, said = files(), run(f"check logs {option} {target}")
    assert "would be written over" in said or "left as it is" in said
    assert files() == before


@pytest.mark.parametrize(
    "command",
    [
        "check logs --calibration weights.json --csv weights.json",
        "check logs --csv weights.json",
        "calibrate logs/log.jsonl --calibration weights.json --out weights.json",
        "calibrate rows.jsonl --out logs/log.jsonl",
        "train rows.jsonl --out logs/log.jsonl",
        "train-dialogue rows.jsonl --out weights.json",
    ],
)
def test_no_command_replaces_what_it_reads_or_a_file_of_another_kind(run, command):
    shutil.copy(STORED / "calibration-v1.json", "weights.json")
    before, said = files(), run(command)
    assert "would be written over" in said or "left as it is" in said
    assert files() == before


def test_file_on_standard_input_is_not_written_over(run):
    run("check logs --csv table.csv")
    before = files()
    with Path("table.csv").open() as table:
        command = [sys.executable, "-m", "halu_guard", "check", "--csv", "table.csv"]
        result = subprocess.run(command, stdin=table, capture_output=True, text=True)
    assert "would be written over" in result.stderr and files() == before


@pytest.mark.parametrize(
    ("option", "name"), [("--csv", "table-v1.csv"), ("--html", "page-v1.html")]
)
def test_our_own_file_is_replaced_and_stays_as_private_as_it_was(run, option, name):
    ours = Path(shutil.copy(STORED / name, "logs"))
    ours.chmod(0o600)
    Path(f"{ours}.part").write_text("Mine")
    for identifier in "second", "third":
        Path("logs/log.jsonl").write_text(json.dumps({"id": identifier}))
        run(f"check logs {option} {ours}")
        assert identifier in ours.read_text(encoding="utf-8")
    assert ours.stat().st_mode & 0o777 == 0o600 and len(files()) == 3
    assert Path(f"{ours}.part").read_text() == "Mine"


def test_our_table_to_which_the_user_added_a_column_is_theirs(run):
    labelled = (STORED / "table-v1.csv").read_bytes().replace(b"\r\n", b',"label"\r\n')
    Path("table.csv").write_bytes(labelled)
    assert "left as it is" in run("check logs --csv table.csv")
    assert Path("table.csv").read_bytes() == labelled


def test_outputs_of_other_runs_are_not_read_as_logs(run):
    run("check logs --csv logs/table.csv --out logs/reports.jsonl")
    assert run("check logs").endswith("1 NOT CHECKED\n")


@pytest.mark.parametrize("write", [with_spreadsheet, with_page])
@pytest.mark.parametrize("error", [ModelError("No model."), KeyboardInterrupt()])
def test_stopped_run_says_so_in_a_new_file_and_leaves_an_older_one(write, error):
    def stop_after(count):
        def checked():
            yield from [(Line("line 1", {"response": "It is."}), flagged())] * count
            raise error

        title = ["log"] if write is with_page else []
        with pytest.raises(type(error)):
            list(write(Path("output"), *title, checked()))
        return files()

    assert Path("output") not in stop_after(0)
    older = stop_after(2)
    assert b"The run stopped early" in older[Path("output")]
    assert stop_after(1) == older


def test_table_has_one_byte_order_mark_and_a_row_per_reply(run):
    Path("logs/log.jsonl").write_text(LOG * 3)
    run("check logs --csv table.csv")
    with Path("table.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["id"] for row in csv.DictReader(file)] == ["first"] * 3


@pytest.mark.parametrize("shipped", WEIGHTS, ids=lambda path: path.name)
def test_weights_replace_only_weights(shipped):
    content = shipped.read_bytes()
    Path("weights").write_bytes(content[:-1])
    write_whole(Path("weights"), content)
    assert Path("weights").read_bytes() == content
    with pytest.raises(InputError, match="left as it is"):
        write_whole(Path("logs/log.jsonl"), content)


def test_run_resumes_when_its_calibration_moved_but_not_when_that_changed(run):
    weights = json.loads((PACKAGE / "verdict/presets/default.json").read_text())
    Path("a.json").write_text(json.dumps(weights))
    run("check logs --out reports.jsonl --calibration a.json")
    Path("a.json").rename("b.json")
    assert run("check logs --out reports.jsonl --calibration b.json").endswith("1 NOT CHECKED\n")
    Path("a.json").write_text(json.dumps(weights | {"validation": {}}))
    before = files()
    assert "To check afresh" in run("check logs --out reports.jsonl --calibration a.json")
    assert files() == before


@pytest.mark.parametrize(
    ("option", "file"), [("--dialogue own/file", "file"), ("--nli own", "model.safetensors")]
)
def test_run_does_not_resume_when_the_users_model_changed(run, option, file):
    Path("own").mkdir()
    for content, is_stale in ("old", False), ("old", False), ("new", True):
        Path("own", file).write_text(content)
        assert ("To check afresh" in run(f"check logs --out out.jsonl {option}")) == is_stale


@pytest.mark.parametrize("changed", ["models/pins.json", "models/new.safetensors", "detector.py"])
def test_run_does_not_resume_after_an_upgrade(run, changed):
    shutil.copytree(PACKAGE, "site/halu_guard")
    command = [sys.executable, "-m", "halu_guard", "check", "logs", "--out", "reports.jsonl"]
    options = {"env": os.environ | {"PYTHONPATH": "site"}, "capture_output": True, "text": True}
    run("check logs --out reports.jsonl")
    assert "Cannot resume" not in subprocess.run(command, **options).stderr
    with Path("site/halu_guard", changed).open("a") as file:
        file.write("\n")
    assert "To check afresh" in subprocess.run(command, **options).stderr


def test_reports_of_the_first_release_are_not_resumed_but_still_read(run):
    stored = (STORED / "out-v1.jsonl").read_bytes()
    Path("reports.jsonl").write_bytes(stored + stored[:30])
    assert "To check afresh" in run("check logs --out reports.jsonl")
    assert Path("reports.jsonl").read_bytes() == stored + stored[:30]
    Path("rows.jsonl").write_text('{"id": "first", "response": "", "label": 0}')
    assert "always flag" in run(f"eval rows.jsonl --reports {STORED / 'out-v1.jsonl'} --json")
