"""Small exchanges with the right verdict (model-labelled). Nothing is trained on them."""

import json
from pathlib import Path

import pytest


def cases():
    for path in sorted((Path(__file__).parent / "cases").glob("*.jsonl")):
        for case in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
            yield pytest.param(case, id=case["id"])


@pytest.mark.parametrize("case", list(cases()))
def test_case(detector, case):
    expect = case["expect"]
    (report,) = detector.check_many([{k: v for k, v in case.items() if k != "expect"}])
    assert report.status == expect.get("status", "checked")
    assert report.flagged == expect["flagged"]
    assert report.kind in expect.get("kind", [None])
    if "at" in expect:
        assert any(expect["at"] in s.text for s in report.sentences if s.flagged)
