"""Large evidence is indexed: what is buried in it is found, and little of it is embedded."""

import itertools
import json
import random

import pytest

from halu_guard import Detector
from halu_guard.evidence import index
from halu_guard.evidence.lookup import Values, Words
from halu_guard.evidence.passages import cut_passages
from halu_guard.models import embedder
from halu_guard.text.values import find_values

TEAMS = "finance legal sales design security catering transport research audit training".split()
DUTIES = "reviews archives signs updates publishes translates approves collects orders".split()
THINGS = "invoices contracts rosters drawings manuals budgets permits surveys minutes".split()
TIMES = ("every week", "at the end of each quarter", "before the yearly meeting", "on request")
FERRY = "The staff ferry holds 120 people."
PETS = "Employees may bring their dogs to the office."
ORDER = {"order_id": "W55501234", "customer": "Ines Calder", "item": "desk lamp", "total": 62.49}


@pytest.fixture(scope="module")
def handbook():
    """A hundred pages, in which no sentence stands twice."""
    said = [
        f"The {team} team {duty} the {thing} of its own members {time}, and keeps a copy."
        for team, duty, thing, time in itertools.product(TEAMS, DUTIES, THINGS, TIMES)
    ]
    random.Random(0).shuffle(said)
    said.insert(1000, FERRY)
    said.insert(2000, PETS)
    text = " ".join(said)
    assert len(text) > 300_000
    return text


@pytest.fixture(scope="module")
def listed():
    """A conversation whose last message is a megabyte of JSON."""
    chance = random.Random(0)
    orders = [
        {
            "order_id": f"W{10_000_000 + 7 * number}",
            "customer": f"{chance.choice(TEAMS)} team",
            "item": f"{chance.choice(THINGS)}, to be left with the porter at the side door if shut",
            "note": "Packed in the main warehouse, and handed to the usual carrier in the morning",
            "total": chance.randint(100, 900) + 0.5,
        }
        for number in range(4500)
    ]
    orders.insert(3000, ORDER)
    result = json.dumps({"orders": orders})
    assert len(result) > 1_000_000
    call = {"id": "1", "type": "function", "function": {"name": "list_orders", "arguments": "{}"}}
    return [
        {"role": "user", "content": "What did order W55501234 cost?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]


@pytest.fixture
def embedded(monkeypatch):
    """Each text that reaches the embedder's network."""
    texts, run = [], embedder.Batcher.__call__
    monkeypatch.setattr(
        embedder._Encoder, "__call__", lambda self, new: texts.extend(new) or run(self, new)
    )
    return texts


@pytest.fixture
def cut(monkeypatch):
    """Each text that is cut into passages."""
    texts = []
    monkeypatch.setattr(
        index, "cut_passages", lambda text, *rest: texts.append(text) or cut_passages(text, *rest)
    )
    return texts


def test_fact_in_a_hundred_pages_is_found_and_denies_and_few_sentences_are_embedded(
    handbook, embedded
):
    detector = Detector()
    (right,) = detector.check(FERRY, sources=[handbook]).sentences
    assert not right.flagged and right.evidence[0].text == FERRY
    assert 1 < sum(text in handbook for text in embedded) <= 41
    (wrong,) = detector.check(FERRY.replace("120", "450"), sources=[handbook]).sentences
    assert (wrong.kind, wrong.evidence[0].text) == ("contradicts_source", FERRY)


def test_passage_in_a_hundred_pages_is_found_by_meaning_alone(analyse, handbook):
    (judged,) = analyse("Pets are allowed at work.", sources=[handbook]).judged
    assert not any(map(judged.index.holding, ("pet", "allow", "work")))
    assert judged.index.entries[judged.match.read[0]].passage.text == PETS


def test_source_of_an_earlier_check_is_neither_cut_nor_embedded_again(handbook, embedded, cut):
    detector, source = Detector(), f"{handbook} That is all."
    detector.check(FERRY, prompt="How large is the ferry?", sources=[source])
    assert source in cut and FERRY in embedded
    before = {text for text in embedded if text in source}
    cut.clear()
    embedded.clear()
    history = [
        {"role": "user", "content": "How large is the ferry?"},
        {"role": "assistant", "content": FERRY},
    ]
    assert detector.check(PETS, prompt="And dogs?", history=history, sources=[source]).passed
    assert source not in cut and before.isdisjoint(embedded) and len(embedded) < 50


def test_short_source_is_embedded_whole(handbook, embedded):
    source = handbook[: handbook.index(". ", 3000) + 1]
    Detector().check(FERRY, sources=[source])
    assert {one.text for one in cut_passages(source)} <= set(embedded)


def test_record_in_a_megabyte_backs_and_denies_and_none_is_embedded(listed, embedded):
    detector = Detector()
    right = detector.check("Order W55501234 came to $62.49.", history=listed)
    wrong = detector.check("Order W55501234 came to $64.29.", history=listed)
    assert right.passed and wrong.kind == "contradicts_source"
    for report in (right, wrong):
        assert '"total": 62.49' in report.sentences[0].evidence[0].text
    assert detector.check("Order W55509999 came to $62.49.", history=listed).flagged
    assert embedded == []


def test_result_of_an_earlier_turn_is_not_cut_again_and_still_denies(listed, embedded, cut):
    detector, reply = Detector(), "Order W55501234 came to $62.49."
    detector.check(reply, history=listed)
    cut.clear()
    history = [*listed, {"role": "assistant", "content": reply}]
    report = detector.check(
        "The item of order W55501234 is a garden hose.", prompt="What was in it?", history=history
    )
    assert report.kind == "contradicts_source"
    assert "desk lamp" in report.sentences[0].evidence[0].text
    assert cut and listed[-1]["content"] not in cut and len(embedded) < 10


def test_lookups_find_what_going_through_every_passage_finds():
    said = [
        *("It opened on 4 March 2021.", "It opened in 2021.", "It has 2,021 seats or so."),
        *("It costs $49.99 a year.", "It costs about 50 dollars.", "It opens at 5:30 pm."),
        *("It is 20 °C in there.", "It is 68 °F in there.", "The Wi-Fi is free on Thursday."),
        *("The route is 5 km long.", "The route is 3.1 miles long.", "There is wifi on the 4th."),
    ]
    passages = [*cut_passages("\n".join(said)), *cut_passages('{"built": 2021, "refund": -49.99}')]
    words, values = Words(passages), Values(passages)
    for stem in {stem for one in passages for stem in one.stems} | {"absent"}:
        assert words.holding(stem) == [n for n, one in enumerate(passages) if stem in one.stems]
    for value in (value for text in said for value in find_values(text)):
        follows = [any(map(value.follows_from, one.values)) for one in passages]
        assert values.holding(value) == list(itertools.compress(itertools.count(), follows))
    assert words.holding("wifi") == [8, 11]
    assert Words([]).holding("wifi") == Values([]).holding(value) == []
