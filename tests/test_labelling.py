"""What the page keeps for labelling, and how partly labelled rows are read. No browser."""

import json
import random

import pytest
from reports import checked, claim, supported

from halu_guard import Exchange
from halu_guard.annotate.claims import find_claims
from halu_guard.audit.logs import read_exchanges
from halu_guard.page.document import Page
from halu_guard.page.labelling.groups import groups, ties_of
from halu_guard.page.labelling.marking import reply_kind
from halu_guard.page.labelling.sample import Sample
from halu_guard.page.labelling.store import Store
from halu_guard.training.calibration import calibrate
from halu_guard.training.examples import claim_labels, label_claims
from halu_guard.training.recipe import TrainingSet
from halu_guard.training.rows import parse_row, read_rows


def noise(seed, size=1000):
    return random.Random(seed).randbytes(size // 2).hex()


def said(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": one} for n, one in enumerate(texts)]


def grouped(*rows):
    """For each row, the place of the first one in its group."""
    ties = [ties_of(Exchange.parse(row), row, f"own {n}") for n, row in enumerate(rows)]
    names = groups(ties)
    return [names.index(name) for name in names]


def page_of(rows, **options):
    page = Page("logs", **options)
    for row in rows:
        page.add(supported(row["response"]), row)
    return "".join(page.chunks())


def test_a_long_conversation_adds_its_length_to_the_page_and_not_its_square():
    messages = said(*map(noise, range(200)))
    rows = [{"response": "It is.", "history": messages[:at]} for at in range(1, 200, 2)]
    added = len(page_of(rows)) - len(page_of(rows, labels=False))
    assert 100_000 < added < 250_000  # The messages have 200,000 characters, the rows 10,000,000.


def test_store_forgets_only_what_nothing_else_uses():
    store = Store()
    short = store.keep(["a", "b"])
    size = store.size
    store.release([store.keep(["a", "b", "c", "a"]), store.keep("b")])
    assert (store.size, list(store.pieces())) == (size, [[], '"a"', [0, 1], '"b"', [2, 3]])
    store.release([short])
    assert (store.size, list(store.pieces())) == (0, [])


def test_past_its_room_the_sample_is_the_start_of_the_same_random_order():
    def drawn(numbers, **room):
        sample = Sample(1000, **room)
        for number in numbers:
            exchange = Exchange(response="It is.", prompt=noise(number))
            sample.offer(supported("It is."), exchange, None, lambda number=number: number)
        return list(sample.entries()), sample.store.size

    whole, _ = drawn(range(300))
    some, size = drawn(reversed(range(300)), most_bytes=50_000)
    assert 48_000 < size <= 50_000
    assert some == whole[: len(some)] != sorted(some)


def test_turns_of_a_conversation_and_replies_on_the_same_sources_share_a_group():
    document = {"kind": "document", "text": "B"}
    assert grouped(
        {"prompt": "Hi", "response": "Hello, Ann."},
        {"history": said("Hi", "Hello, Ann.", "When?"), "response": "At 9.", "sources": ["A", "C"]},
        {"prompt": "Where?", "response": "Here.", "sources": ["C", "A"]},
        {"prompt": "Hi", "response": "Hello, Bo."},
        {"response": "One.", "sources": ["B"]},
        {"response": "Two.", "prompt": [document]},
        {"response": "Three.", "conversation_id": 7},
        {"response": "Four.", "conversation_id": 7},
        {"response": "Five.", "sources": ["B"], "group": "mine"},
        {"response": "Six.", "sources": ["B"], "group": "chat", "id": "chat#1"},
        {"response": "Seven.", "group": "chat", "id": "chat#3"},
    ) == [0, 0, 0, 3, 4, 4, 6, 6, 8, 4, 4]


def test_one_document_behind_every_reply_still_leaves_groups_to_calibrate_with():
    rows = [{"prompt": f"Gate {n}?", "response": "Open.", "sources": ["FAQ"]} for n in range(30)]
    assert grouped(*rows) == list(range(30))
    assert grouped(*rows[:5]) == [0] * 5


@pytest.mark.parametrize(
    "row",
    [
        {"sources": ["The ferry holds 120 people."]},
        {"history": [*said("How many fit?"), {"role": "tool", "content": '{"seats": 120}'}]},
        {"prompt": "How many fit?", "samples": ["It holds 120 people."]},
        {"history": said("How many fit?")},
        {"history": said("How many fit?", "It holds 120.", "Sorry?")},
    ],
)
def test_progress_counts_a_reply_where_calibrate_does(detector, row):
    labelled = parse_row({"response": "The ferry holds 120 people.", "label": 0} | row, "row")
    (fitted,) = calibrate([labelled], detector, 0.05)
    report = detector.assess(labelled.exchange).report
    assert reply_kind(report, labelled.exchange) == fitted.title


def test_replies_in_other_languages_are_counted_apart():
    reply = "渡轮可以载一百二十人。"
    report = checked(claim(reply), signals={"grounding": 0.1})
    assert reply_kind(report, Exchange(response=reply)) == "Replies in Chinese with sources"


REPLY = "The bus seats 40. It leaves at 9. It is red."


@pytest.mark.parametrize(
    ("spans", "unlabelled", "expected"),
    [
        ([(0, 17)], [(34, 44)], [True, False, None]),
        ([], [(0, 17)], [None, False, False]),
        ([], [], [False, False, False]),
    ],
)
def test_training_learns_nothing_from_a_sentence_that_nobody_judged(
    tmp_path, spans, unlabelled, expected
):
    def cell(ranges):
        return json.dumps([{"start": a, "end": b} for a, b in ranges]).replace('"', '""')

    path = tmp_path / "rows.csv"
    header = "response,label,spans,unlabelled_spans"
    path.write_text(f'{header}\n{REPLY},1,"{cell(spans)}","{cell(unlabelled)}"\n')
    (row,) = read_rows(path)
    assert claim_labels(row, find_claims(REPLY), set()) == expected


def test_training_leaves_out_a_reply_whose_fault_may_lie_in_a_call_alone():
    called = {"response": REPLY, "tool_calls": [{"name": "book", "arguments": {}}], "label": 1}
    marks = [{}, {"spans": []}, {"spans": [{"start": 0, "end": 17}]}, {"label": 0}]
    rows = [parse_row(called | one, "rows") for one in marks]
    assert [one.row for one in label_claims(TrainingSet("rows", rows))] == rows[2:]


def test_a_conversations_last_turn_keeps_its_unlabelled_spans(tmp_path):
    labels = {"label": 1, "spans": [], "unlabelled_spans": [{"start": 0, "end": 17}]}
    (tmp_path / "chat").write_text(json.dumps({"messages": said("When?", REPLY)} | labels))
    (line,) = read_exchanges(tmp_path / "chat")
    assert parse_row(line.value, "row").label_in(0, 17) is None
