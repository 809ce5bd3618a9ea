import pytest
from test_matching import matched

from halu_guard.evidence.matching import UNBACKED

ROWS = [
    {"name": name, "price": price, "status": status}
    for name, price, status in zip(
        "abcd", (12.5, 30.25, 7.1, 19), ("paid", "paid", "paid", "open"), strict=True
    )
]
STAY = {"check_in": "2026-03-04", "check_out": "2026-03-09"}


@pytest.mark.parametrize(
    "claim, result, follows",
    [
        ("The total price is $68.85.", ROWS, True),
        ("The total price is $66.85.", ROWS, False),
        ("The paid ones come to $49.85.", ROWS, True),
        ("3 are paid.", ROWS, True),
        ("75% are paid.", ROWS, True),
        ("You check out after 5 days.", STAY, True),
        ("You check out after 7 days.", STAY, False),
        ("Return it by Friday, April 3.", "Return it within 30 days of 2026-03-04.", True),
        ("Return it by Monday, April 3.", "Return it within 30 days of 2026-03-04.", False),
    ],
)
def test_only_what_follows_is_derived(claim, result, follows):
    assert (not matched(claim, result).marked(*UNBACKED)) == follows
