"""A model is loaded, and so fetched, only where a check or a preset has a use for it."""

import threading

import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, WRONG

from halu_guard import Detector, Exchange, Guard
from halu_guard.models.embedder import Embedder
from halu_guard.models.judge import Judge
from halu_guard.models.nli import NliModel
from halu_guard.models.proxy import ProxyModel
from halu_guard.plugin import GuardedCall, policy_of
from halu_guard.schema.settings import BASE_NLI, SMALL_NLI, Settings, resolve
from halu_guard.signals.relevance import signal as relevance
from halu_guard.signals.running import read_signals
from halu_guard.text.tables import Table

PROXY, EMBEDDER = Settings().proxy, Settings().embedder


@pytest.fixture
def loaded(monkeypatch):
    """The names of the models that are asked to load, whether or not the process has them."""
    names = set()
    for kind in (Embedder, NliModel, ProxyModel):
        monkeypatch.setattr(
            kind, "load", lambda model, load=kind.load: names.add(model.name) or load(model)
        )
    return names


def test_guard_with_sources_loads_neither_the_proxy_nor_the_model_for_samples(loaded):
    replies = iter([WRONG, RIGHT])
    messages = [{"role": "user", "content": QUESTION}]
    result = Guard(Detector()).run(lambda _: next(replies), messages, [DOCUMENT])
    assert result.text == RIGHT
    assert EMBEDDER in loaded and loaded.isdisjoint({PROXY, SMALL_NLI})


def test_preparing_loads_what_the_check_will_need(loaded):
    detector = Detector()
    detector.prepare(Exchange.parse({"response": "", "prompt": QUESTION, "sources": [DOCUMENT]}))
    assert EMBEDDER in loaded and PROXY not in loaded
    detector.prepare(Exchange.parse({"response": "", "prompt": QUESTION}))
    assert PROXY in loaded


def test_waiting_for_a_retriever_loads_the_judge_and_no_proxy(loaded, monkeypatch):
    asked, judge = threading.Event(), Judge.judge
    monkeypatch.setattr(Judge, "judge", lambda own, some: asked.set() or judge(own, some))
    call = GuardedCall(policy_of(Guard(Detector())))
    call.expect(None)
    assert asked.wait(60)
    call._lookahead.finish()
    assert PROXY not in loaded


def test_proxy_reads_a_reply_with_sources_on_request(loaded):
    report = Detector(signals=["grounding", "uncertainty"]).check(RIGHT, sources=[DOCUMENT])
    assert "uncertainty" in report.sentences[0].signals and PROXY in loaded


def test_features_for_the_network_wait_until_they_are_read(analyse, monkeypatch):
    tables = []
    monkeypatch.setattr(relevance, "Table", lambda rows: tables.append(rows) or Table(rows))
    reading = read_signals(analyse(RIGHT, prompt=QUESTION), ["relevance"])["relevance"]
    assert reading.inputs["to_question"] > 0.5 and not tables
    assert "asked_cell_kept" in reading.features and tables
    beside = read_signals(analyse(RIGHT, prompt=QUESTION, sources=[DOCUMENT]), ["relevance"])
    assert beside["relevance"].features["question_covered"] == 1


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, {BASE_NLI, SMALL_NLI, PROXY, EMBEDDER}),
        ({"signals": ["grounding", "citations", "relevance", "arithmetic"]}, {BASE_NLI, EMBEDDER}),
        ({"preset": "fast", "signals": ["grounding", "arithmetic"]}, set()),
        ({"preset": "paper"}, {resolve("paper", {}).nli, PROXY, EMBEDDER}),
    ],
)
def test_load_fetches_the_models_of_the_chosen_signals_alone(monkeypatch, arguments, expected):
    names = set()
    for kind in (Embedder, Judge, NliModel, ProxyModel):
        monkeypatch.setattr(kind, "load", lambda model: names.add(model.name))
    Detector(language="en", **arguments).load()
    assert names == expected
