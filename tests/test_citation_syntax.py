"""What is a citation, and what is left of a claim without it. No model is needed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halu_guard.text.citations import find_citations, without_marks
from halu_guard.text.outline import pieces
from halu_guard.text.references import find_references


def targets(sentence):
    return [target for one in find_citations(sentence) if one.is_sure for target in one.targets]


@pytest.mark.parametrize(
    ("sentence", "cited"),
    [
        ("Dogs need a lead [2].", "2"),
        ("Dogs need a lead[2].", "2"),
        ("Dogs need a lead.[2]", "2"),
        ("Dogs need a lead [1, 3].", "1 3"),
        ("Dogs need a lead [1,3].", "1 3"),
        ("Dogs need a lead [1-3].", "1 2 3"),
        ("Dogs need a lead [1 and 3].", "1 3"),
        ("Dogs need a lead[^2].", "2"),
        ("Dogs need a lead [1][2].", "1 2"),
        ("Dogs need a lead [1], [2].", "1 2"),
        ("Dogs need a lead ([1], [2]).", "1 2"),
        ("Dogs need a lead [[2]].", "2"),
        ("Dogs need a lead [doc2].", "2"),
        ("Dogs need a lead [Source 2].", "2"),
        ("Dogs need a lead [cite: 1, 2].", "1 2"),
        ("Dogs need a lead【2】.", "2"),
        ("Dogs need a lead【4:0†rules.pdf】.", "rules.pdf"),
        ("Dogs need a lead【4:0†source】.", ""),
        ("Dogs need a lead (Passage 1 & Passage 3).", "1 3"),
        ("Dogs need a lead (see document 2, p. 14).", "2"),
        ("Dogs need a lead (source: camp-rules).", "camp-rules"),
        ("Dogs need a lead (Sources: a.md, b.md).", "a.md b.md"),
        ("Dogs need a lead [camp_rules.md].", "camp_rules.md"),
        ("Dogs need a lead [rules.pdf#page=2].", "rules.pdf"),
        ("Dogs need a lead [1](https://camp.example/dogs).", "https://camp.example/dogs"),
        ("Dogs need a lead ([Rules](https://camp.example/dogs)).", "https://camp.example/dogs"),
        ("Dogs need a lead (source: [Rules](https://camp.example/d)).", "https://camp.example/d"),
        ("According to passage 2, dogs need a lead.", "2"),
        ("According to [2], dogs need a lead.", "2"),
        ("Dogs need a lead, as stated in source 2.", "2"),
        ("Document 2 says that dogs need a lead.", "2"),
    ],
)
def test_citation_is_found_and_is_no_part_of_the_claim(sentence, cited):
    assert targets(sentence) == cited.split()
    assert [piece.wording for piece in pieces(sentence)] == ["Dogs need a lead."]


@pytest.mark.parametrize(
    "sentence",
    [
        "Read a[2].",
        "It is kept in sys.argv[1].",
        "Then items[2] holds the name.",
        "Use grid[1][2].x as the cell.",
        "Write `rows [2]` there.",
        "Tick the box [x].",
        "It was revised [2024].",
        "The result is [1, 2, 3].",
        "Article 5 forbids it.",
        "Passage 1 does not say.",
        "Edit the file (config.md).",
        "Dear [Your Name], welcome.",
        "Your booking (ref: AB12345) stands.",
    ],
)
def test_what_only_looks_like_a_citation_stays(sentence):
    assert (targets(sentence), without_marks(sentence)) == ([], sentence)


@pytest.mark.parametrize(
    "mark", ["[1]", " [1][2]", "[^1]", " (Passage 2)", " [rules.md]", " [1](https://a.example/b)"]
)
def test_mark_after_the_full_stop_belongs_to_the_sentence_before(mark):
    reply = f"Dogs need a lead.{mark} Fires are forbidden."
    assert [reply[one.start : one.end] for one in pieces(reply)] == [
        f"Dogs need a lead.{mark}",
        "Fires are forbidden.",
    ]


def test_mark_after_a_chinese_full_stop_belongs_to_the_sentence_before():
    reply = "狗必须牵绳。[1]禁止生火。【2】"
    assert [reply[one.start : one.end] for one in pieces(reply)] == [
        "狗必须牵绳。[1]",
        "禁止生火。【2】",
    ]


@pytest.mark.parametrize(
    "closing",
    [
        "Sources:\n[1] a.md\n[2] b.md",
        "**References**\n\n1. a.md\n2. b.md",
        "### Sources\n- [1] [Dogs](a.md)\n- [2] [Fires](b.md)",
        "[^1]: a.md\n[^2]: b.md",
    ],
)
def test_closing_list_gives_each_number_its_source(closing):
    found = find_references(f"Dogs need a lead [1]. Fires are forbidden [2].\n\n{closing}")
    assert [(one.label, one.targets) for one in found] == [("1", ("a.md",)), ("2", ("b.md",))]


def test_numbered_options_are_no_references():
    assert find_references("Choose one:\n[1] Refund\n[2] Exchange") == []


@given(st.text("[]()12,^ -:.`a【】\n") | st.text())
def test_citations_lie_in_order_inside_any_text(text):
    edges = [edge for one in find_citations(text) for edge in (one.start, one.end)]
    assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges)
    assert all(one.start < one.end <= len(text) for one in find_references(text))
