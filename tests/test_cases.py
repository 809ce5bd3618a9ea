"""Small exchanges with the right verdict (model-labelled). Nothing is trained on them."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from halu_guard import Exchange, Report
from halu_guard.cli import main

CASES = Path(__file__).parent / "cases"


# The cases that the default preset gets wrong, each with the reason.
KNOWN_FAILURES = tomllib.loads((CASES / "known-failures.toml").read_text(encoding="utf-8"))


def cases():
    for path in sorted(CASES.glob("*.jsonl")):
        for case in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
            reason = KNOWN_FAILURES.get(case["id"])
            # A score near the threshold may fall on either side of it on another processor.
            marks = [pytest.mark.xfail(reason=reason, strict=False)] if reason else []
            yield pytest.param(case, id=case["id"], marks=marks)


def assert_as_expected(report, expect):
    # A true reply may consist of courtesies and refusals alone.
    is_any = not expect["flagged"] and "supported" not in expect
    assert report.status in (
        [expect["status"]] if "status" in expect else ["checked", "no_claims"][: 1 + is_any]
    )
    assert report.flagged == expect["flagged"]
    assert report.kind in expect.get("kind", [report.kind])
    if "at" in expect:
        assert any(expect["at"] in s.text for s in report.sentences if s.flagged)
    if "supported" in expect:
        assert {sentence.supported for sentence in report.sentences} == {expect["supported"]}


@pytest.mark.parametrize("case", list(cases()))
def test_case(detector, case):
    report = detector.check(
        **{key: case[key] for key in Exchange.model_fields.keys() - {"id"} if key in case}
    )
    assert_as_expected(report, case["expect"])


def test_providers_cases_are_right_on_the_command_line(monkeypatch, capsys):
    path = CASES / "providers.jsonl"
    monkeypatch.setattr(sys, "argv", ["halu-guard", "check", "--json", str(path)])
    with pytest.raises(SystemExit) as stop:
        main()
    assert not stop.value.code
    rows = path.read_text(encoding="utf-8").splitlines()
    for row, line in zip(rows, capsys.readouterr().out.splitlines(), strict=True):
        assert_as_expected(Report.model_validate_json(line), json.loads(row)["expect"])
