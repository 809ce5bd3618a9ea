from datetime import date

import pytest

from halu_guard.text.values import find_today, find_values, in_english_notation


@pytest.mark.parametrize(
    "said, known, follows",
    [
        ("Friday, March 6", "2026-03-06", True),
        ("Monday, March 6", "2026-03-06", False),
        ("March 6", "2025-03-06", True),
        ("tomorrow", "2026-03-06", True),
        ("tomorrow", "2026-03-07", False),
        ("the 4th", "2026-03-04", True),
        ("the 5th", "2026-03-04", False),
        ("3 to 8 June", "2026-06-03 2026-06-08", True),
        ("June 3-9", "2026-06-03 2026-06-08", False),
        ("2:30 pm", "14:30", True),
        ("9 pm", "09:00", False),
        ("50 cents", "0.50", True),
        ("2 hours and 15 minutes", "135 minutes", True),
        ("3.1 miles", "5 km", True),
        ("$49", "$59", False),
    ],
)
def test_values_are_compared_by_what_they_mean(said, known, follows):
    own, others = (find_values(text, today=date(2026, 3, 5)) for text in (said, known))
    assert own
    assert all(any(map(one.follows_from, others)) for one in own) == follows


@pytest.mark.parametrize(
    "text", ["Today is March 6 2026", "Today is Friday, 6 March 2026", '"now": "2026-03-06T10:00Z"']
)
def test_the_present_date_is_found(text):
    assert find_today(text) == date(2026, 3, 6)


def test_a_decimal_comma_is_read_by_locale():
    assert in_english_notation("1.234,50 am 06.03.2026", "de") == "1,234.50 am 06.03.2026"
