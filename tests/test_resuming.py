import json
import subprocess
import sys
from functools import partial

import pytest

from halu_guard import Detector, InputError
from halu_guard.audit.checking import check_lines
from halu_guard.audit.journal import resumed
from halu_guard.audit.logs import Line

# Rows without a reply get their reports with no model, so a whole run takes a moment.
ROWS = [{"id": number} for number in range(50)]
LOG = "".join(json.dumps(row) + "\n" for row in ROWS)
CHECK = [sys.executable, "-m", "halu_guard", "check", "--json", "--out"]


def ids(text):
    return [json.loads(line)["id"] for line in text.splitlines()]


def run(out, rows=ROWS[:3], options=None):
    """The reports, and the rows that had to be checked."""
    checked = []

    def check(lines):
        for line, report in check_lines(Detector(), lines):
            checked.append(line.value)
            yield line, report

    lines = map(partial(Line, "log"), rows)
    return [report for _, report in resumed(out, options, "0", check, lines)], checked


def test_killed_run_resumes_with_no_row_lost_or_doubled(tmp_path):
    command = [*CHECK, tmp_path / "out"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as first:
        first.stdin.write(LOG[: len(LOG) // 2])
        first.stdin.flush()
        for _ in range(10):
            first.stdout.readline()
        rival = subprocess.run(command, input=LOG, text=True, capture_output=True)
        first.kill()
    assert "Another run is writing" in rival.stderr
    assert 10 <= (tmp_path / "out").read_text().count("\n") < 50
    second = subprocess.run(command, input=LOG, text=True, capture_output=True)
    assert ids((tmp_path / "out").read_text()) == ids(second.stdout) == list(range(50))


def test_run_that_ran_out_of_room_says_so_and_resumes(tmp_path):
    resource = pytest.importorskip("resource")
    cap = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (5000, 5000))
    check = partial(subprocess.run, [*CHECK, tmp_path / "out"], input=LOG, text=True)
    stopped = check(capture_output=True, preexec_fn=cap)
    assert stopped.returncode == 2 and "Make room" in stopped.stderr.splitlines()[-1]
    check(capture_output=True)
    assert ids((tmp_path / "out").read_text()) == list(range(50))


@pytest.mark.parametrize("zeros", [b"", b"\0" * 9])
def test_file_cut_anywhere_is_completed_and_only_the_rest_is_checked(tmp_path, zeros):
    out = tmp_path / "out"
    reports, whole = run(out)[0], out.read_bytes()
    size = whole.index(b"\n")
    for cut in (0, 1, 20, size, size + 1, size + 2, len(whole) - 1, len(whole)):
        out.write_bytes(whole[:cut] + zeros)
        assert run(out) == (reports, ROWS[whole[:cut].count(b"\n") : 3])
        assert out.read_bytes() == whole


@pytest.mark.parametrize(
    "other", [{"rows": ROWS[1:]}, {"rows": ROWS[:2]}, {"options": {"threshold": 0.9}}]
)
def test_reports_on_other_rows_or_with_other_options_are_not_resumed(tmp_path, other):
    run(tmp_path / "out")
    before = (tmp_path / "out").read_bytes()
    with pytest.raises(InputError, match="Cannot resume"):
        run(tmp_path / "out", **other)
    assert (tmp_path / "out").read_bytes() == before


@pytest.mark.parametrize("content", [LOG, '{"id": 0}', "My notes"])
def test_file_that_is_not_ours_is_left_as_it_is(tmp_path, content):
    (tmp_path / "out").write_text(content)
    with pytest.raises(InputError, match="left as it is"):
        run(tmp_path / "out")
    assert (tmp_path / "out").read_text() == content
