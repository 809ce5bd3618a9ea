import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from halu_guard.text.sums import find_sums


@pytest.mark.parametrize(
    "text",
    [
        "7 x 12 = 84",
        "So 2 + 3 * 4 = 14.",
        "(2 + 3) × 4 = 20",
        "Each pays 100 / 3 = 33.33 euros.",
        "$1,200 - $200 = $1,000",
        "2^10 = 1024",
        "20% of 50 = 10",
    ],
)
def test_right_sum_holds(text):
    assert [one.holds for one in find_sums(text)] == [True]


@pytest.mark.parametrize(
    ("text", "result"),
    [("7 x 12 = 74 eggs", "74"), ("2 + 3 * 4 = 20", "20"), ("100 / 3 = 33.5", "33.5")],
)
def test_wrong_sum_points_at_its_result(text, result):
    ((one),) = find_sums(text)
    assert (one.holds, text[one.start : one.end]) == (False, result)


@pytest.mark.parametrize(
    "text", ["x + 2 = 5", "2x + 3 = 11", "It ran 1990-1995.", "__import__('os').getpid() = 1"]
)
def test_what_is_no_calculation_is_not_judged(text):
    assert find_sums(text) == []


PIECES = [*"0179.,()+-*/x^%=$ ", " = ", " of ", "999999999", "**", "≈"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_run_of_symbols_is_read_without_error(text):
    assert all(0 <= one.start < one.end <= len(text) for one in find_sums(text))


OPERANDS = st.sampled_from(["2", "0", "-3", "10%", "-10%", "1.5", "(1 + 2)", "1,000", "٣"])
STEPS = st.tuples(st.sampled_from([" + ", " - ", " * ", " / ", "^", " of "]), OPERANDS).map("".join)


@given(OPERANDS, st.lists(STEPS, min_size=1, max_size=3).map("".join), OPERANDS)
@example("2", " * -10%", "3")
def test_any_calculation_is_read_without_error(first, steps, result):
    text = f"{first}{steps} = {result}"
    assert all(text[one.start : one.end] == result for one in find_sums(text))


@pytest.mark.parametrize("text", ["9^9^9^9^9 = 1", "1 / 0 = 0", f"{'(' * 400}1 + 1{')' * 400} = 2"])
def test_what_cannot_be_worked_out_is_never_called_wrong(text):
    assert all(one.holds for one in find_sums(text))
