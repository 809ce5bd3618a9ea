import pytest
from hypothesis import given
from hypothesis import strategies as st

from halu_guard.text.quantities import find_quantities, weekdays_spanned


def follows(claim, source):
    said, known = find_quantities(claim), find_quantities(source)
    assert said and known
    known += weekdays_spanned(source, known)
    return all(any(one.follows_from(other) for other in known) for one in said)


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("thirty days", "30 days"),
        ("two hundred and five", "205"),
        ("about 48,000", "48,200"),
        ("over 500", "523"),
        ("$3.5 million", "3,500,000 dollars"),
        ("$2bn", "$2 billion"),
        ("0.5 g", "500 mg"),
        ("two weeks", "14 days"),
        ("5 miles", "8 km"),
        ("1 1/2 cups", "1.5 cups"),
        ("5 minutes", "5-10 minutes"),
        ("180°C", "350 degrees F"),
        ("5:30 pm", "17:30"),
        ("3 March 2021", "2021-03-03"),
        ("March 3rd", "3 March"),
        ("Wednesday", "Monday to Friday"),
        ("42.50 EUR", "amount: 42.5"),
        ("12 percent", "12%"),
    ],
)
def test_same_value_in_other_words_follows(claim, source):
    assert follows(claim, source)


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("84,200", "48,200"),
        ("500 g", "500 mg"),
        ("30 days", "30 months"),
        ("30 days", "31 days"),
        ("in 2020", "in 2019"),
        ("over 500", "480"),
        ("$3 million", "$3 billion"),
        ("$40", "€40"),
        ("9 pm", "9 am"),
        ("4 March", "3 March"),
        ("Sunday", "Monday to Friday"),
        ("-5°C", "5°C"),
        ("4.5 stars", "4.0 stars"),
    ],
)
def test_other_value_does_not_follow(claim, source):
    assert not follows(claim, source)


@pytest.mark.parametrize("text", ["No one may march there.", "May I help?", "The B2B plan"])
def test_words_that_look_like_values_are_none(text):
    assert find_quantities(text) == []


@given(
    st.lists(st.sampled_from([*"0123456789,.:/-$% ½٣İſ", "am", "May ", "ten ", "million", "kg"]))
)
def test_quantities_index_any_text(parts):
    text = "".join(parts)
    for quantity in find_quantities(text):
        assert 0 <= quantity.start < quantity.end <= len(text)
        assert quantity.follows_from(quantity)
