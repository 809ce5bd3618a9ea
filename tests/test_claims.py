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
