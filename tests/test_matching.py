import json
import random

import pytest
from test_passages import any_text

from halu_guard.evidence.index import Index
from halu_guard.evidence.items import Item
from halu_guard.evidence.matching import UNBACKED, match_claim
from halu_guard.evidence.questions import question_of


def index_of(*results):
    texts = (one if isinstance(one, str) else json.dumps(one) for one in results)
    return Index([Item(text, "tool_result", "source", n) for n, text in enumerate(texts)])


def matched(claim, *results):
    return match_claim(index_of(*results), claim, claim, "", "")


def test_any_claim_is_matched_with_any_evidence():
    rng = random.Random(1)
    for _ in range(150):
        index, claim = index_of(*(any_text(rng) for _ in range(rng.randrange(3)))), any_text(rng)
        match = match_claim(index, claim, claim, "", "")
        question_of(match, index)
        assert all(0 <= a <= b <= len(match.statement) for a, b, _ in match.marks)


@pytest.mark.parametrize(
    "said, known, is_missing",
    [
        ("https://www.a.com/b_c/", "http://a.com/b_c", False),
        ("https://a.com/b", "https://www.a.com/b/", False),
        ("https://a.com/b", "https://a.com/b/c", True),
        ("https://a.com/b/c", "https://a.com/b", True),
        ("https://a.com/b", "https://shop.a.com/b", True),
        ("li@a.com", "jo.li@a.com", True),
        ("ORD-12345", "ORD-12345-2", True),
        ("ord_12345", "ord_12345_b", True),
        ("ord_12345", "ord_12345", False),
        ("(415) 555-0123", "+14155550123", False),
    ],
)
def test_only_the_whole_of_an_id_or_address_backs_it(said, known, is_missing):
    assert bool(matched(f"See {said}.", {"it": known}).missing) == is_missing


def test_cents_back_an_amount():
    assert not matched("It costs $49.99.", {"price_cents": 4999}).marked(*UNBACKED)


def test_a_short_result_replaces_only_what_it_changes():
    old = {"order_id": "A1", "status": "shipped", "total": 40, "items": [{"name": "mug"}]}
    index = index_of(old, {"order_id": "A1", "status": "cancelled"})
    outdated = [one.passage.wording for one in index.entries if not one.can_back]
    assert outdated == ["order id: A1; status: shipped."]
    assert index.parents(1) == [0]


def test_records_that_share_one_id_do_not_replace_each_other():
    index = index_of(*({"user_id": 1, "order_id": n, "total": n} for n in (5, 6)))
    assert all(one.can_back for one in index.entries)


@pytest.mark.parametrize(
    "claim, result, is_backed",
    [
        ("The refund is $1,984.", {"refund": 1984}, True),
        ("The refund is $1,894.", {"refund": 1984}, False),
        ("The refund is $1,984.", "Refund due: 1984", True),
        ("It opens on Wednesday.", "Open Mon–Fri.", True),
        ("It opens on Saturday.", "Open Mon–Fri.", False),
        ("They come by 3 pm.", {"window": "2026-10-07 13:00-15:00"}, True),
        ("She was born on 1995\u201110\u201122.", {"dob": "1995-10-22"}, True),
        ("She was born on 1995\u201110\u201123.", {"dob": "1995-10-22"}, False),
        ("It ended in November 2025.", "Plan(ended=datetime.date(2025, 11, 30))", True),
    ],
)
def test_values_are_read_in_the_forms_that_tools_and_llms_write(claim, result, is_backed):
    assert (not matched(claim, result).marked(*UNBACKED)) == is_backed


def test_null_in_a_later_result_replaces_nothing():
    old = {"flight_number": "F1", "date": "2026-03-04", "price": 90}
    index = index_of(old, {"flight_number": "F1", "date": None, "price": 90})
    assert all(one.can_back for one in index.entries)
