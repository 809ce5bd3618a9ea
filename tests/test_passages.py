import json
import random

from halu_guard.evidence.passages import cut_passages

BITS = [
    *"0|-1|1e999|2026-02-31|9999-12-31|Today is 9999-12-31|tomorrow|İ|\ud800|25:61|$5|0%".split(
        "|"
    ),
    *["9" * 400, "0 hours", "May 3", "www.", "`__`", "A-12345", "word " * 60, "# ", "|", ",", "\n"],
]


def any_tree(rng, depth=3):
    size = range(rng.randrange(4))
    match rng.randrange(5 if depth else 2):
        case 0:
            return rng.choice(BITS)
        case 1:
            return rng.choice([None, True, 0, 2.5, 10**300, float("nan")])
        case 2:
            return [any_tree(rng, depth - 1) for _ in size]
        case 3:
            return json.dumps([any_tree(rng, depth - 1) for _ in size])
    return {rng.choice(["id", "", "cents", "at"]): any_tree(rng, depth - 1) for _ in size}


def any_text(rng):
    if rng.random() < 0.4:
        return " ".join(rng.choices(BITS, k=rng.randrange(9)))
    return json.dumps([any_tree(rng), any_tree(rng)])


def test_every_passage_lies_within_its_text():
    rng = random.Random(0)
    for text in (any_text(rng) for _ in range(300)):
        assert all(0 <= one.start < one.end <= len(text) for one in cut_passages(text))


def test_a_sentence_in_a_cell_does_not_end_a_table():
    rows = cut_passages("id,note\n1,ok\n2,It broke.\n3,fine")[1:]
    assert [row.cells[1].value for row in rows] == ["ok", "It broke.", "fine"]
