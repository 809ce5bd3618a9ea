"""Small exchanges with the right verdict (model-labelled). Nothing is trained on them."""

import json
from pathlib import Path

import pytest

KNOWN_FAILURES = {
    "number-rounded": "a short claim in new words is doubted even though NLI finds it entailed",
    "paraphrase": "the NLI model does not infer 'has led the town' from 'mayor, elected'",
    "two-word-unrelated": "flagged, but the NLI model takes the unrelated words for a denial",
    "contradicts-itself": "coherence sees it, but no head is trained on self-contradiction",
    "samples-disagree": "no signal reads samples",
}


def cases():
    for path in sorted((Path(__file__).parent / "cases").glob("*.jsonl")):
        for case in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
            reason = KNOWN_FAILURES.get(case["id"])
            marks = [pytest.mark.xfail(reason=reason)] if reason else []
            yield pytest.param(case, id=case["id"], marks=marks)


@pytest.mark.parametrize("case", list(cases()))
def test_case(detector, case):
    expect = case["expect"]
    (report,) = detector.check_many([{k: v for k, v in case.items() if k != "expect"}])
    assert report.status == expect.get("status", "checked")
    assert report.flagged == expect["flagged"]
    assert report.kind in expect.get("kind", [None])
    if "at" in expect:
        assert any(expect["at"] in s.text for s in report.sentences if s.flagged)
