"""Reports of each version must open for ever, so the files in stored/ are never rewritten."""

import json
from functools import partial
from pathlib import Path

import pytest

from halu_guard import ConversationReport, Detector, Report
from halu_guard.audit.checking import check_lines
from halu_guard.audit.journal import resumed
from halu_guard.audit.logs import Line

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


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Report, "reports-v2.jsonl"),
        (Report, "out-v2.jsonl"),
        (ConversationReport, "conversation-v2.json"),
    ],
)
def test_report_of_version_2_opens_whole_and_shows(model, name):
    for line in (STORED / name).read_text(encoding="utf-8").splitlines():
        stored, report = json.loads(line), model.model_validate_json(line)
        stored.pop("checksum", None)
        assert stored["schema_version"] == 2
        assert cut_to(stored, report.model_dump(mode="json")) == stored
        assert ("<mark>" in report._repr_html_()) == stored["flagged"]


def test_run_resumes_from_reports_of_version_1_and_keeps_them_whole(tmp_path):
    def run(count):
        lines = (Line("log", {"id": number}) for number in range(count))
        return [one for _, one in resumed(out, None, "0", partial(check_lines, Detector()), lines)]

    out, stored = tmp_path / "out", list(map(json.loads, REPORTS))
    run(len(stored))
    sums = [{"checksum": json.loads(line)["checksum"]} for line in out.read_text().splitlines()]
    out.write_text("".join(json.dumps(a | b) + "\n" for a, b in zip(sums, stored, strict=True)))
    *old, new = run(len(stored) + 1)
    assert cut_to(stored, [report.model_dump(mode="json") for report in old]) == stored
    assert new.schema_version == 2


def test_report_without_its_graphs_opens_and_shows():
    stored = json.loads(REPORTS[1])
    del stored["attention"]
    for sentence in stored["sentences"]:
        del sentence["triples"], sentence["links"]
    assert "<mark>11 pm</mark>" in Report.model_validate(stored)._repr_html_()
