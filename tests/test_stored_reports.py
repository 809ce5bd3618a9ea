"""Reports of format version 1 must open for ever, so the files in stored/ are never rewritten."""

import json
from pathlib import Path

import pytest

from halu_guard import ConversationReport, Report

STORED = Path(__file__).parent / "stored"
REPORTS = (STORED / "reports-v1.jsonl").read_text(encoding="utf-8").splitlines()
CONVERSATION = (STORED / "conversation-v1.json").read_text(encoding="utf-8")


def cut_to(stored, opened):
    """What was opened, without the fields that have been added since."""
    if isinstance(stored, dict):
        return {key: cut_to(value, opened[key]) for key, value in stored.items()}
    if isinstance(stored, list):
        return [cut_to(*pair) for pair in zip(stored, opened, strict=True)]
    return opened


@pytest.mark.parametrize(
    ("model", "text"),
    [*((Report, line) for line in REPORTS), (ConversationReport, CONVERSATION)],
    ids=["sources", "history", "no_claims", "error", "conversation"],
)
def test_report_of_version_1_opens_whole_and_shows(model, text):
    stored, report = json.loads(text), model.model_validate_json(text)
    assert stored["schema_version"] == 1
    assert cut_to(stored, report.model_dump(mode="json")) == stored
    assert ("<mark>" in report._repr_html_()) == stored["flagged"]


def test_report_without_its_graphs_opens_and_shows():
    stored = json.loads(REPORTS[1])
    del stored["attention"]
    for sentence in stored["sentences"]:
        del sentence["triples"], sentence["links"]
    assert "<mark>11 pm</mark>" in Report.model_validate(stored)._repr_html_()
