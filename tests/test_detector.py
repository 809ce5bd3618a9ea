import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx

from halu_guard import Detector, InputError, Report
from halu_guard.models.pipeline import blank
from halu_guard.schema.settings import Settings
from halu_guard.signals import Finding, Reading

WRONG = "Harrowfield lies on the river Len. It had 84,200 residents in 2021."


def codes(report):
    return {warning.code for warning in report.warnings}


def test_report_names_sentence_kind_words_and_evidence(detector, town):
    report = detector.check(WRONG, prompt="How big is Harrowfield?", sources=[town])
    assert (report.status, report.flagged, report.passed) == ("checked", True, False)
    assert (report.kind, report.basis) == ("contradicts_source", ["sources"])
    assert report.calibrated and not report.warnings
    assert {"grounding", "relevance"} <= set(report.signals)
    right, wrong = report.sentences
    assert right.supported and not right.flagged and right.kind is None
    assert [WRONG[span.start : span.end] for span in wrong.spans] == ["84,200"]
    best = wrong.evidence[0]
    assert (best.origin, best.index, best.start, best.end) == ("source", 0, 47, 79)


def test_users_false_premise_does_not_outweigh_the_source(detector, town):
    claim = "Harrowfield had 900,000 residents in 2021."
    report = detector.check(claim, prompt=f"{claim} Is that right?", sources=[town])
    assert report.kind == "contradicts_source"
    assert report.sentences[0].evidence[0].origin == "source"


def test_value_that_the_sources_lack_is_never_supported(detector):
    record = {"city": "Oslo", "temp_c": -4, "conditions": "snow"}
    report = detector.check("It is 4°C and snowing in Oslo.", sources=[record])
    assert not report.sentences[0].supported


def test_clashing_record_is_the_first_evidence(detector):
    record = {"name": "Juniper Cafe", "city": "Port Alder", "OutdoorSeating": False}
    report = detector.check("Juniper Cafe in Port Alder has outdoor seating.", sources=[record])
    assert report.sentences[0].evidence[0].text == json.dumps(record)[1:-1]


def test_documents_under_another_key_are_named(detector):
    (report,) = detector.check_many([{"response": "It costs $50.", "context": ["It costs $5."]}])
    assert "sources_not_compared" in codes(report)


def test_empty_reply_has_no_claims_and_no_score(detector, town):
    report = detector.check("", sources=[town])
    assert (report.status, report.score, report.passed) == ("no_claims", None, True)


def test_claim_without_evidence_is_unverified_not_supported(detector):
    report = detector.check("Paris is the capital of France.")
    assert report.basis == []
    assert not report.sentences[0].supported


def test_threshold_moves_the_flag_and_not_the_score(detector, town):
    usual, lenient = (d.check(WRONG, sources=[town]) for d in (detector, Detector(threshold=1)))
    assert lenient.score == approx(usual.score)
    assert lenient.passed and not any(s.flagged for s in lenient.sentences)
    assert not lenient.sentences[1].supported


def test_input_that_was_not_compared_is_named(detector):
    history = [{"role": "user", "content": "When?"}, {"role": "assistant", "content": "At nine."}]
    report = detector.check("It leaves at two.", prompt="Again?", history=history, samples=["Ten."])
    assert (codes(report), report.basis) == (set(), ["history", "samples"])
    report = Detector(signals=["uncertainty"]).check("It leaves at two.", history=history)
    assert (codes(report), report.basis) == ({"history_not_compared"}, [])


@pytest.mark.parametrize("preset", ["fast", "accurate"])
def test_other_presets_flag_the_wrong_sentence_with_their_own_weights(town, preset):
    report = Detector(preset=preset).check(WRONG, sources=[town])
    assert [sentence.flagged for sentence in report.sentences] == [False, True]
    assert (report.detector, report.calibrated) == (f"{preset}/2", True)
    # Without a judge of meaning, no sentence counts as supported.
    assert report.sentences[0].supported == (preset == "accurate")


def test_without_a_parser_it_runs_and_names_the_cure(town):
    report = Detector(spacy=blank()).check(WRONG, sources=[town])
    assert report.flagged
    assert any("spacy download en_core_web_sm" in warning.message for warning in report.warnings)


def test_other_parameters_than_the_trained_ones_are_uncalibrated():
    report = Detector(top_k=5).check("Paris is the capital of France.")
    assert not report.calibrated
    assert any("halu-guard calibrate" in warning.message for warning in report.warnings)


def test_grounding_alone_gives_the_same_verdict_on_sources(detector, town):
    alone = Detector(signals=["grounding"]).check(WRONG, sources=[town])
    assert alone.score == approx(detector.check(WRONG, sources=[town]).score)
    assert list(alone.signals) == ["grounding"]


def test_reply_that_no_signal_can_judge_is_an_error_not_a_pass():
    (report,) = Detector(signals=["grounding"]).check_many([{"response": "Paris is in Peru."}])
    assert (report.status, report.passed) == ("error", False)


class Promises:
    name = "promises"

    def read(self, analysis):
        odds = [0.99 * ("guarantee" in claim.text) for claim in analysis.claims]
        return Reading([Finding(value=p, probability=p, kind="overreliance") for p in odds])


def test_users_signal_joins_the_verdict():
    report = Detector(signals=[Promises()]).check("Paris is in France. We guarantee sunshine.")
    assert [sentence.flagged for sentence in report.sentences] == [False, True]
    assert (report.kind, report.calibrated) == ("overreliance", False)
    assert "uncertainty" in report.signals


def test_paper_preset_is_equation_seven_and_warns_of_its_stand_ins():
    # The default NLI model keeps the large one out of the test run's downloads.
    paper = Detector(preset="paper", nli=Settings().nli)
    report = paper.check("Mara Voss was born in Graz. Voss was born in Oslo.")
    first, second = (s.signals["uncertainty"] * s.signals["coherence"] for s in report.sentences)
    assert report.signals["passage_uncertainty"] == approx((first + second) / 2)
    assert report.score == approx(1 - 1 / (1 + (first + second) / 2))
    assert codes(report) == {"uncalibrated", "stand_in_parser", "stand_in_proxy"}
    assert "no_links" in codes(paper.check("Paris is in France."))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"preset": "best"}, "Choose one of: default, fast, accurate, paper"),
        ({"threshold": 50}, "from 0 to 1"),
        ({"signals": ["vibes"]}, "It has: grounding"),
        ({"signals": [object()]}, "`read`"),
        ({"proxi": "gpt2"}, '"proxi" is not a known name'),
        ({"top_k": 0}, '"top_k" must be'),
        ({"device": "abacus"}, 'Use "cpu"'),
    ],
)
def test_wrong_argument_names_the_cure(arguments, message):
    with pytest.raises(InputError, match=message):
        Detector(**arguments).check("Paris is in France.")


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"sources": 7}, '"sources" must be a list of texts, got a number'),
        ({"sources": ["a", None]}, r'"sources\[1\]" must be a text'),
        ({"history": [{"role": "robot", "content": "Hi"}]}, r'"history\[0\].role" must be'),
        ({"prompt": ["Hi"]}, '"prompt" must be'),
    ],
)
def test_bad_input_names_the_field(detector, known, message):
    with pytest.raises(InputError, match=message):
        detector.check("Hi.", **known)


def test_check_many_reports_a_bad_row_and_goes_on(detector):
    bad, good = detector.check_many([{"id": "a"}, {"id": "b", "response": ""}])
    assert (bad.id, bad.status, bad.passed, bad.score) == ("a", "error", False, None)
    assert (good.id, good.status) == ("b", "no_claims")


def test_threads_and_tasks_each_get_their_own_verdict(detector):
    sources = [[f"The ferry holds {n} people."] for n in (120, 450, 120, 800)]
    reply = "The ferry holds 120 people."

    async def gathered():
        return await asyncio.gather(*(detector.acheck(reply, sources=s) for s in sources))

    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(lambda s: detector.check(reply, sources=s), sources))
    for reports in (threaded, asyncio.run(gathered())):
        assert [report.flagged for report in reports] == [False, True, False, True]


@settings(max_examples=20)
@given(st.text(st.characters(), max_size=60), st.text(st.characters(), max_size=60))
@example("Caf\ud800 e\u0301 😀 [SEP] <|endoftext|> is 5.", "\ud800 [CLS] 😀 is 6.")
def test_any_text_gives_a_sound_report(detector, reply, source):
    report = detector.check(reply, sources=[source])
    assert Report.model_validate(json.loads(json.dumps(report.model_dump()))) == report
    assert report.flagged == any(sentence.flagged for sentence in report.sentences)
    for sentence in report.sentences:
        assert reply[sentence.start : sentence.end] == sentence.text
        assert all(sentence.start <= s.start < s.end <= sentence.end for s in sentence.spans)
        assert all(source[e.start : e.end] == e.text for e in sentence.evidence)


def test_import_and_construction_load_no_heavy_library():
    code = (
        "import sys, halu_guard, halu_guard.cli; halu_guard.Guard();"
        "print({'torch', 'spacy', 'sklearn', 'httpx', 'langchain_core', 'halu_guard.training'}"
        " & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("hidden", "code", "extra"),
    [
        ("penman", "import halu_guard; halu_guard.Detector(amr='.').load()", "[amr]"),
        ("uvicorn", "import halu_guard.server", "[server]"),
        ("langchain", "import halu_guard_langchain", "[langchain]"),
        ("llama_index", "import halu_guard_llama_index", "[llama-index]"),
    ],
)
def test_missing_extra_is_named(hidden, code, extra):
    program = f"import sys; sys.modules['{hidden}'] = None; {code}"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert f'pip install ".{extra}"' in result.stderr.splitlines()[-1]
