"""`halu-guard check --html`."""

import json
import re
import subprocess
import sys
from functools import partial

import pytest

# Rows without a reply get their reports with no model.
LOG = [json.dumps({"id": f"r{n}", "prompt": f"Question {n}?"}) + "\n" for n in range(3)]


def check(*arguments, **options):
    command = [sys.executable, "-m", "halu_guard", "check", *arguments]
    return subprocess.run(command, text=True, capture_output=True, **options)


def test_page_of_a_resumed_run_holds_every_row(tmp_path):
    out, page = tmp_path / "out.jsonl", tmp_path / "page.html"
    check("--out", out, input=LOG[0])
    assert check("--out", out, "--html", page, input="".join(LOG)).returncode == 2
    html = page.read_text(encoding="utf-8")
    assert re.findall(r"<h3[^>]*>(.*?)</h3>", html) == ["r0", "r1", "r2"]
    assert "Question 0?" in html and "stopped early" not in html


def test_page_is_never_written_over_the_input(tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text(LOG[0])
    assert "would be written over" in check(log, "--html", log).stderr
    assert log.read_text() == LOG[0]


def test_full_disk_is_named_and_leaves_the_older_page(tmp_path):
    resource = pytest.importorskip("resource")
    page = tmp_path / "page.html"
    check("--html", page, input=LOG[1])
    older = page.read_bytes()
    cap = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (5000, 5000))
    assert "Make room" in check("--html", page, input=LOG[0], preexec_fn=cap).stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [older]
