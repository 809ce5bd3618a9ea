import pytest
from test_matching import index_of, matched

from halu_guard.annotate.claims import all_statements
from halu_guard.annotate.judged import match_claims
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


def unbacked(reply, *results):
    claims = all_statements(reply)
    matches = match_claims(claims, index_of(*results), "")
    return [one.statement[a:b] for one in matches for a, b in one.marked(*UNBACKED)]


FARES = [{"flight": f"F{n}", "fare": fare} for n, fare in enumerate((404, 88, 417, 95, 290, 131))]


@pytest.mark.parametrize("total, wrong", [("$1,111", []), ("$1,141", ["$1,141"])])
def test_total_follows_from_the_items_that_the_reply_lists(total, wrong):
    reply = f"- Out: $404\n- On: $417\n- Back: $290\n\nThat makes {total}."
    assert unbacked(reply, *FARES) == wrong


def test_item_that_nothing_backs_is_no_part_of_a_total():
    reply = "- Out: $404\n- On: $733\n\nThat makes $1,137."
    assert unbacked(reply, *FARES) == ["$733", "$1,137"]
