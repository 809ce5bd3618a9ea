import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halu_guard.text.records import record_statements


def read(text):
    return {s.wording: text[s.start : s.end] for s in record_statements(text)}


def test_fields_become_statements_that_point_at_their_json():
    text = '{"attributes": {"OutdoorSeating": false, "Music": null}, "unit_price": 4.50}'
    assert read(text) == {
        "outdoor seating: no.": '"OutdoorSeating": false',
        "music: unknown.": '"Music": null',
        "unit price: 4.50.": '"unit_price": 4.50',
    }


def test_each_of_several_records_keeps_its_name():
    text = json.dumps([{"name": "Lumo", "kg": 1}, {"name": "Vega", "kg": 2}], indent=2)
    assert {"Lumo, kg: 1.", "Vega, kg: 2."} <= set(read(text))


def test_equal_siblings_are_said_once_in_twelve_hour_time():
    text = '{"hours": {"Monday": "9:0-17:30", "Tuesday": "9:0-17:30"}}'
    assert list(read(text)) == ["hours monday, tuesday: 9:00 AM to 5:30 PM."]


def test_sentences_of_a_long_string_are_located_through_escapes():
    review = 'The café 😀 was "lovely" and we stayed for hours.\nThe soup came cold, sadly.'
    found = read(json.dumps({"review": review}))
    assert found["review: The soup came cold, sadly."] == "The soup came cold, sadly."


@pytest.mark.parametrize("text", ["Plain prose.", "[1] A footnote.", '{"cut": ', "[" * 100_000])
def test_other_text_is_no_record(text):
    assert record_statements(text) is None


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
VALUES = st.recursive(LEAVES, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=12)


@given(st.dictionaries(st.text(), VALUES, max_size=4), st.booleans())
def test_statements_index_any_record(record, escaped):
    text = json.dumps(record, ensure_ascii=escaped)
    statements = record_statements(text)
    assert statements is not None
    assert all(0 <= s.start < s.end <= len(text) for s in statements)
