"""The way through a check: the registry, what a signal is handed, and evidence that is unread."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, WRONG

import halu_guard
from halu_guard import Detector
from halu_guard.signals import Finding, Reading
from halu_guard.signals.registry import BUILT_IN, of_preset, with_required
from halu_guard.signals.running import read_signals

INVENTED = "Its captain keeps a parrot named Admiral."
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}
PDF = {
    "type": "document",
    "source": {"type": "base64", "media_type": "application/pdf", "data": "AA=="},
}
SHOUTING = """
from halu_guard.signals.base import Finding, Reading
from halu_guard.signals.entry import BuiltIn
from halu_guard.signals.scoring import ClaimVerdict, Part


class Shouting:
    def read(self, analysis, required):
        assert required["arithmetic"].value == 0
        return Reading([Finding(float(claim.text.isupper())) for claim in analysis.claims])


def score(reading, scoring):
    return Part(0.9, [ClaimVerdict(0.9 * one.value, "irrelevance") for one in reading.findings])


SIGNAL = BuiltIn("shouting", ("default",), lambda _: Shouting(), score, requires=("arithmetic",))
"""


def asking(*blocks):
    content = [*blocks, {"type": "text", "text": "Tell me about the ferry."}]
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": content}]


@pytest.mark.parametrize("block", [IMAGE, PDF, {"type": "hologram", "frames": 3}])
def test_claim_that_unread_evidence_may_back_is_unverified(detector, block):
    report = detector.check(f"{RIGHT} {INVENTED}", history=asking(block), sources=[DOCUMENT])
    assert report.passed and report.score < report.threshold
    assert [(one.flagged, one.supported) for one in report.sentences] == [
        (False, True),
        (False, False),
    ]
    (warning,) = report.warnings
    assert warning.code == "evidence_not_read" and '"history[1]"' in warning.message


def test_the_same_claim_is_unsupported_when_all_was_read(detector):
    report = detector.check(f"{RIGHT} {INVENTED}", history=asking(), sources=[DOCUMENT])
    assert (report.kind, report.warnings) == ("unsupported", [])


def test_contradiction_is_flagged_while_evidence_is_unread(detector):
    report = detector.check(f"{WRONG} {INVENTED}", history=asking(IMAGE), sources=[DOCUMENT])
    assert [one.kind for one in report.sentences] == ["contradicts_source", None]


def test_tool_result_that_is_only_an_image_flags_nothing(detector):
    call = {"type": "tool_use", "id": "1", "name": "photograph", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": [IMAGE]}
    history = [
        *asking(),
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
    ]
    report = detector.check(RIGHT, history=history)
    assert report.passed and not report.sentences[0].supported
    assert '"history[3]"' in report.warnings[0].message


def test_attached_document_of_an_earlier_turn_denies_a_claim_but_its_silence_does_not(detector):
    attached = {"type": "text", "media_type": "text/plain", "data": DOCUMENT}
    history = [
        *asking({"type": "document", "source": attached}),
        {"role": "assistant", "content": "It is a passenger ferry."},
    ]
    report = detector.check(WRONG, prompt=QUESTION, history=history)
    assert (report.kind, report.sentences[0].evidence[0].text) == ("contradicts_source", RIGHT)
    assert detector.check(INVENTED, prompt="Who runs it?", history=history).kind != "unsupported"


def test_users_signal_sees_the_exchange_as_it_was_given(detector):
    seen = []

    class Watching:
        name = "watching"

        def read(self, analysis):
            seen.append(analysis)
            return Reading([Finding() for _ in analysis.claims])

    prompt = f"Context: {DOCUMENT}\nQuestion: {QUESTION}"
    detector.with_signals(["grounding", Watching()]).check(RIGHT, prompt=prompt)
    (analysis,) = seen
    assert (analysis.exchange.prompt, analysis.exchange.sources) == (prompt, None)
    assert [(claim.start, claim.end, claim.text) for claim in analysis.claims] == [
        (0, len(RIGHT), RIGHT)
    ]


def test_required_signal_is_read_once_and_reported_only_if_selected(analyse, monkeypatch):
    created, entry = [], BUILT_IN["arithmetic"]
    counting = replace(entry, create=lambda models: created.append(1) or entry.create(models))
    monkeypatch.setitem(BUILT_IN, "arithmetic", counting)
    analysis = analyse("It comes to 2 + 2 = 4.", prompt="What is the total?")
    assert list(read_signals(analysis, ["dialogue"])) == ["dialogue"]
    assert list(read_signals(analysis, ["dialogue", "arithmetic"])) == ["dialogue", "arithmetic"]
    assert created == [1, 1]


def test_annotation_is_built_only_when_a_signal_asks_and_then_kept(analyse):
    analysis = analyse("It comes to 2 + 2 = 4.", prompt="What is the total?")
    read_signals(analysis, ["arithmetic"])
    assert "nodes" not in vars(analysis)
    assert analysis.nodes is analysis.nodes


def test_each_preset_has_its_documented_signals():
    assert set(of_preset("default")) == set(of_preset("accurate")) == set(BUILT_IN)
    assert set(BUILT_IN) - set(of_preset("fast")) == {"coherence", "relevance", "dialogue"}
    assert set(of_preset("paper")) == {"uncertainty", "coherence"}
    assert with_required(["dialogue"])[-1] == "dialogue"


def test_one_new_folder_is_a_new_signal(tmp_path):
    package = shutil.copytree(Path(halu_guard.__file__).parent, tmp_path / "halu_guard")
    (package / "signals" / "shouting").mkdir()
    (package / "signals" / "shouting" / "__init__.py").write_text(SHOUTING)
    program = (
        "from halu_guard import Detector; "
        "report = Detector(signals=['shouting']).check('We get 2 + 2 = 4. THE FERRY IS RED.'); "
        "print([(one.kind, one.signals) for one in report.sentences])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout == "[(None, {'shouting': 0.0}), ('irrelevance', {'shouting': 1.0})]\n"


def test_narrowed_detector_leaves_the_original_as_it_was(detector):
    narrowed = detector.with_signals(["arithmetic"])
    assert set(narrowed.check("We get 2 + 2 = 5.").signals) == {"arithmetic"}
    assert "uncertainty" in detector.check("We get 2 + 2 = 5.").signals


def test_assessment_has_the_verdict_that_a_calibration_is_fitted_to():
    assessed = Detector(threshold=0.99).assess({"response": WRONG, "sources": [DOCUMENT]})
    assert (assessed.verdict.head, assessed.verdict.score) == ("grounding", assessed.report.score)
    assert assessed.verdict.threshold != 0.99 and assessed.models["language"] == "en"
