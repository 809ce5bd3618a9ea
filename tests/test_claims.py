import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halu_guard.annotate.claims import find_claims
from halu_guard.text.sentences import MAX_LENGTH


def texts(reply, prompt=None):
    return [claim.text for claim in find_claims(reply, prompt)]


def statements(reply):
    return [claim.statement for claim in find_claims(reply)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Voss met J. R. Hale in St. Louis.", "It cost $3.50."],
        ["We close at 9 p.m.", "Parking is free."],
        ["He joined the U.S. Army in 1990.", "He left the U.S.", "The rest is unknown."],
        ['She said "it is shut."', "Then she left."],
        ["The mayor is Calder.[1]", "She is 52."],
        ["它建于1978年。", "它很大。"],
    ],
)
def test_prose_is_cut_at_sentence_ends_only(sentences):
    assert texts(" ".join(sentences)) == sentences


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_list_items_are_claims_and_labels_are_not(newline):
    reply = "## Key facts\n\n**Town**\n1. River: Len\n2) **Mayor**: Ines Calder\n   - Aged 52"
    reply = reply.replace("\n", newline)
    assert texts(reply) == ["River: Len", "**Mayor**: Ines Calder", "Aged 52"]
    assert statements(reply)[1] == "Mayor: Ines Calder"


def test_heading_that_states_a_figure_is_a_claim():
    assert texts("# Sales rose 40%\nMore soon.")[0] == "Sales rose 40%"


def test_label_that_is_a_sentence_is_a_claim():
    assert texts("Your flight is cancelled:\n- Refund: $90")[0] == "Your flight is cancelled:"


def test_pronoun_under_a_heading_is_read_with_it():
    reply = "### Basic\nIt costs $25.\n### Pro\nIt costs $10."
    assert statements(reply) == ["Basic: It costs $25.", "Pro: It costs $10."]


def test_refusal_may_repeat_the_users_figure_but_not_add_one():
    reply = "I can't find the 2020 budget."
    assert texts(reply, "What was the 2020 budget?") == []
    assert texts(reply, "What was the budget?") == [reply]


def test_table_without_a_header_keeps_its_first_row():
    reply = "| Returns | 180 days |\n|---|---|\n| Shipping | $5 |"
    assert statements(reply) == ["Returns: 180 days", "Shipping: $5"]


def test_table_row_is_read_with_its_header():
    reply = "| Model | Weight | Price |\n|---|---|---|\n| Lumo 2 | 1.1 kg | $900 |"
    assert texts(reply) == ["| Lumo 2 | 1.1 kg | $900 |"]
    assert statements(reply) == ["Model: Lumo 2, Weight: 1.1 kg, Price: $900"]


def test_wrapped_line_is_one_claim():
    reply = "The ferry leaves the harbour of Port Alder every\nmorning at eight."
    assert statements(reply) == [reply.replace("\n", " ")]


def test_indented_prose_is_not_mistaken_for_code():
    assert texts("    The ferry is free.") == ["The ferry is free."]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        " \n ",
        "Hello! How can I help you today?",
        "Did you know about the new budget?",
        "Did you know him?",
        "I'm sorry, but the documents don't mention that.",
        "Unable to answer based on the given passages.",
        "Thanks for asking. Let me know if you need anything else!",
        "```python\nx = 1\n```",
        "<think>The mayor is Bob.</think>",
        "<think>The mayor is Bob, and the reply was cut off",
        "---",
    ],
)
def test_what_asserts_nothing_is_no_claim(reply):
    assert texts(reply) == []


@pytest.mark.parametrize(
    "reply",
    [
        "I can't find the report, but the budget is 12 million.",
        "For your information, the budget is 12 million.",
        "I'm not sure, it is said the budget is 12 million.",
        "Let me know if you doubt that the budget is 12 million.",
        "The budget is 12 million, would you like details?",
        "Sorry, the budget is 12 million.",
        "I don't know who set it; the budget is 12 million.",
        "The budget is 12 million, right?",
        "Did you know the budget is 12 million?",
        "Did you know that the budget is 12 million?",
        "The budget is 12 million; would you like details?",
        "Here is the answer: the budget is 12 million.",
        "I hope this helps, and the budget is 12 million.",
    ],
)
def test_claim_cannot_hide_behind_a_courtesy(reply):
    (statement,) = statements(reply)
    assert "budget is 12 million" in statement


@pytest.mark.parametrize(
    "reply",
    [
        "According to passage 2, the mayor is Calder.",
        "The mayor is Calder [1, 2].",
        "The mayor is Calder (Passage 1 and Passage 3).",
        "The documents state that the mayor is Calder.",
        "The mayor is [Calder](https://example.org/calder).",
    ],
)
def test_citations_are_not_part_of_the_statement(reply):
    assert statements(reply) == ["The mayor is Calder."]


@pytest.mark.parametrize(
    ("question", "answer", "statement"),
    [
        ("Does the town have a station?", "Yes.", "The town does have a station."),
        ("Does the town have a station?", "No, it doesn't.", "The town does not have a station."),
        ("Can I bring my dog?", "Of course! Hope that helps.", "You can bring your dog."),
        ("Hi. How long is the warranty?", "24 months", "How long is the warranty? 24 months"),
        ("What is the answer?", "42.", "What is the answer? 42."),
    ],
)
def test_short_answer_is_read_with_its_question(analyse, question, answer, statement):
    assert [claim.statement for claim in analyse(answer, prompt=question).claims] == [statement]


def test_line_without_a_full_stop_is_cut_and_nothing_is_dropped():
    reply = "word " * 10_000
    found = texts(reply)
    assert max(map(len, found)) <= MAX_LENGTH
    assert " ".join(found) == reply.strip()


LEASE = {"tenant": "Mara Voss", "monthlyRent": 490, "flat": {"city": "Alder", "has_lift": False}}
FIELDS = ["tenant: Mara Voss", "monthly rent: 490", "city: Alder", "has lift: no"]


@pytest.mark.parametrize(
    "written",
    [json.dumps(LEASE), json.dumps(LEASE, indent=2), json.dumps([LEASE], indent=1), repr(LEASE)],
    ids=["line", "indented", "list", "python"],
)
@pytest.mark.parametrize(
    "frame",
    [
        "%s",
        "```json\n%s\n```",
        "```JSON\n%s\n```",
        "```\n%s\n```",
        "~~~python\n%s\n~~~",
        '```json title="lease.json"\n%s\n```',
        "```json\n%s",
        "```json\n%s```",
        "```json%s\n```",
        "Here are the details:\n%s\nLet me know if you need more.",
        "Here are the details:\n\n```json\n%s\n```\n\nIs that all?",
        "<think>The rent is 940.</think>%s",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_field_of_a_structured_answer_is_a_claim(written, frame, newline):
    reply = (frame % written).replace("\n", newline)
    assert statements(reply) == FIELDS
    assert texts(reply)[1][1:] in ('monthlyRent": 490', "monthlyRent': 490")


def test_record_may_follow_its_lead_in_on_one_line():
    assert statements(f"Here are the details: {json.dumps(LEASE)}.") == FIELDS


def test_prose_around_a_record_is_checked_too():
    reply = 'It starts in June.\n{"rent": 490}\n{"rent": 510}\n[1] It ends in May.'
    assert statements(reply) == ["It starts in June.", "rent: 490", "rent: 510", "It ends in May."]


def test_record_within_a_sentence_stays_a_part_of_it():
    reply = 'The server sent {"ok": false} twice.'
    assert texts(reply) == [reply]


def test_nested_field_knows_what_it_belongs_to():
    reply = json.dumps({"flats": [{"name": "Quay", "rent": 490}, {"name": "Mill", "rent": 510}]})
    contexts = {claim.statement: claim.context for claim in find_claims(reply)}
    assert "Quay" in contexts["rent: 490"] and "Mill" not in contexts["rent: 490"]


def test_long_string_is_cut_into_sentences_through_its_escapes():
    said = ['The café 😀 is called "Quay" and it has a terrace.', "The rent is 490 € a month."]
    reply = json.dumps({"summary": "\n".join(said)})
    assert statements(reply) == said
    assert [json.loads(f'"{text}"') for text in texts(reply)] == said


@pytest.mark.parametrize("fence", ["", "```json\n", "```\n", "Here are the details:\n"])
@pytest.mark.parametrize(
    ("rest", "more"),
    [
        ("", []),
        (",", []),
        (',\n "depo', []),
        (', "deposit":', []),
        (', "pets": fal', []),
        (', "flat": {"rooms": [2, ', ["2"]),
        (', "tenant": "Mara Vo', ["tenant: Mara Vo"]),
        (', "tenant": "Mara\\', ["tenant: Mara"]),
        (', "note": "' + "It is a flat on Quay Lane. " * 2 + "It has", None),
    ],
)
def test_record_that_was_cut_off_is_read_as_far_as_it_goes(fence, rest, more):
    more = ["It is a flat on Quay Lane."] * 2 + ["It has"] if more is None else more
    assert statements(f'{fence}{{"rent": 490{rest}') == ["rent: 490", *more]


def test_what_follows_a_fault_in_a_record_is_still_checked():
    reply = '```json\n{\n "rent": 490,\n "size": 52 m2,\n "deposit": 1880\n}\n```'
    assert all(any(value in text for text in texts(reply)) for value in ("490", "52 m2", "1880"))


@pytest.mark.parametrize("reply", ["[490, 510]", "```json\n[490, 510]\n```", '["490", "510"]'])
def test_list_that_is_the_whole_answer_is_no_citation(reply):
    assert statements(reply) == ["490", "510"]


@pytest.mark.parametrize(
    ("language", "lines"),
    [
        ("", ["Dear Ms Voss,", "Your refund of $80 is on its way.", "The Quay team"]),
        ("", ["NASA launched it in 1990."]),
        ("", ["the rent is 490 euros."]),
        ("", ["Your item(s) left on Monday.", "See https://example.org/track?id=7."]),
        ("", ["Two tickets cost $40.", "Parking costs $5.", "Total = $45"]),
        ("", ["The total is 40 + 5 = 45 euros."]),
        ("", ["租金是490欧元。"]),
        ("", ["rent: 490", "deposit: 1880"]),
        ("yaml", ["rent: 490", "deposit: 1880"]),
        ("csv", ["Mara Voss,8 Quay Lane,Port Alder,490,1880", "ines,2 Mill Road,Alder,510,1900"]),
        ("text", ["delivered on Friday"]),
        ("python", ["The rent is 490 euros."]),
        ("answer", ["The rent is 490 euros.", "It is due monthly."]),
    ],
)
def test_prose_and_values_in_a_fence_are_claims(language, lines):
    assert texts("\n".join([f"```{language}", *lines, "```"])) == lines


@pytest.mark.parametrize(
    "reply",
    [
        "```The rent is 490.\n```",
        "```\nThe rent is 490.```",
        "```\n# Lease\nThe rent is 490.\n```",
        "> ```\n> The rent is 490.\n> ```",
        "1. ```text\n   The rent is 490.\n   ```",
        "````markdown\nThe rent is 490.\n```python\nrent = 490\n```\n````",
    ],
)
def test_fence_of_any_shape_gives_up_its_prose(reply):
    assert texts(reply) == ["The rent is 490."]


def test_table_in_a_fence_is_read_with_its_header():
    reply = "```markdown\n| Flat | Rent |\n|---|---|\n| Quay | $490 |\n```"
    assert statements(reply) == ["Flat: Quay, Rent: $490"]


def test_table_of_one_row_is_a_claim():
    assert statements("| Status | Delivered |\n|---|---|") == ["Status: Delivered"]


@pytest.mark.parametrize(
    "line",
    [
        "**Delivered Friday**",
        "__Delivered Friday__",
        "## Delivered Friday",
        "**Refund of $80**",
        "**Your order was cancelled**",
        "**Status: Delivered**",
        "**Order status: in transit**",
    ],
)
@pytest.mark.parametrize("after", ["", "\n\nAnything else?", "\nThe courier is Quay Post."])
def test_bold_line_or_heading_that_states_something_is_a_claim(line, after):
    assert texts(line + after)[0] == line.removeprefix("## ")


def test_bold_lines_with_nothing_to_name_are_the_answer():
    reply = "**Delivered**\n**Paid in full**\nAnything else?"
    assert statements(reply) == ["Delivered", "Paid in full"]


@pytest.mark.parametrize("label", ["**Example**", "For example:", "**Part One: The Early Years**"])
def test_label_may_name_code(label):
    assert texts(f"{label}\n```python\nx = 1\n```") == []


@pytest.mark.parametrize(
    "reply",
    [
        "Would you like me to send the $80 refund?",
        "Shall I move it to Friday?",
        "Thanks for waiting 80 minutes.",
        pytest.param(
            "Sorry for the delay until March.",
            marks=pytest.mark.xfail(reason="the model is not sure enough, so it stays a claim"),
        ),
        "Feel free to contact help@quay.example.",
        "Let me know if https://quay.example/refunds does not open.",
    ],
)
def test_fact_in_a_question_or_a_courtesy_is_a_claim_unless_the_user_gave_it(reply):
    assert texts(reply, "Where is order 1809?") == [reply]
    assert texts(reply, reply) == []


@pytest.mark.parametrize(
    ("reply", "statement"),
    [
        ("Python calls __init__ first.", None),
        ("__init__ runs first.", None),
        ("__init__", None),
        ("`Client` has no __len__ method.", "Client has no __len__ method."),
        ("It is in `pkg/__init__.py`.", "It is in pkg/__init__.py."),
        ("The tag is `<br>`.", "The tag is <br>."),
        ("It is 2*3*4 = 24, and 2**10 = 1024.", None),
        ("It is **very** _old_.", "It is very old."),
        ("It is on [Mercury](https://example.org/Mercury_(planet)) now.", "It is on Mercury now."),
        ("It is at https://example.org/Mercury(planet)?a[b]=c now.", None),
    ],
)
def test_only_markup_is_taken_out_of_a_statement(reply, statement):
    assert statements(reply) == [statement or reply]


PIECES = [
    "\n",
    "\r",
    "\n\n",
    "- ",
    "1. ",
    "|",
    "|---|",
    "```",
    "<think>",
    "</think>",
    ". ",
    "**",
    "# ",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(st.characters(), max_size=8)).map("".join))
def test_claims_index_the_reply_in_order(reply):
    end = 0
    for claim in find_claims(reply, "Is it so?"):
        assert end <= claim.start < claim.end <= len(reply)
        assert reply[claim.start : claim.end] == claim.text
        end = claim.end
