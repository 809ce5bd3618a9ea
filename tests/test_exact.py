import pytest

from halu_guard.text.exact import find_exact


def sure(text):
    return [one.written for one in find_exact(text) if one.is_sure]


@pytest.mark.parametrize(
    "text",
    "150-200|250-1024|2019-2024|2026-03-04|12.03.2026|10:30|$1,200.50|978-0-306-40615-7|COVID-19"
    "|1080p|B2B|Q3-2024|FY2024|USD500|USD50000|RTX4090|A100|WH-1000XM5|ISO-27001|1920x1080|GPT-4o"
    "|sha256|1 000 000|10 20 30 400|order 10000 units|3.141592653589793|`ls`".split("|"),
)
def test_ordinary_words_and_numbers_need_not_stand_in_the_evidence(text):
    assert sure(f"It is {text}.") == []


@pytest.mark.parametrize(
    "around, written",
    [
        ("See {}.", "https://a.com/b_(c)"),
        ("See [this]({}), now.", "https://a.com/b?x=1"),
        ("Write to {}.", "jo.li@a.co.uk"),
        ("It is {}.", "(415) 555-2020"),
        ("It is {}.", "+14155550123"),
        ("It is {}.", "1Z999AA10123456784"),
        ("It is {}.", "9400111899223456789012"),
        ("It is #{}.", "W2378156"),
        ("Order #{} left.", "48213"),
        ("Flight {} left.", "HAT136"),
        ("Set `{}`.", "max_retries"),
    ],
)
def test_ids_and_addresses_are_found_without_what_surrounds_them(around, written):
    assert sure(around.format(written)) == [written]


def test_key_that_a_json_reply_makes_up_is_no_id_but_an_id_as_a_key_is():
    assert find_exact('"within_your_200_cap": true') == []
    assert [one.written for one in find_exact('"gift_card_7773485": 67')] == ["gift_card_7773485"]
