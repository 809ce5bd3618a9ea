"""What the page says, read without a browser."""

import json
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reports import checked, claim, evidence, flagged, supported, unscored, unverified

from halu_guard import Report
from halu_guard.page.context import Context
from halu_guard.page.document import Page
from halu_guard.page.lanes import Edge, slices
from halu_guard.page.passages import Unchecked, passages, pieces
from halu_guard.page.standing import standing
from halu_guard.page.summary import Summary
from halu_guard.page.turn_graph import turn_graph
from halu_guard.schema.report import Attention, Notice, Span
from halu_guard.text.printable import safe
from halu_guard.verdict.conversation import summarise

MARKUP = ["<b>", "</noscript>", "<!--", '"', "'", "&lt;", "{{ 1 }}", "\ud83d", "🙂", "\u202e", "\0"]
TEXTS = st.lists(st.sampled_from(MARKUP) | st.text(max_size=3), max_size=4).map("".join)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def page_of(*reports, row=None, **options):
    page = Page("logs", **options)
    for report in reports:
        page.add(report, row)
    return "".join(page.chunks())


def names(html):
    return re.findall(r"<h3[^>]*>(.*?)</h3>", html)


def test_a_reply_stands_as_its_worst_claim():
    backed, open_ = claim("It is free.", supported=True), claim("It is fast.", start=12)
    assert standing(checked(backed)) == "supported"
    assert standing(checked(backed, open_)) == "unverified"
    assert standing(summarise([supported(), unscored("Broken."), unscored()])) == "error"
    assert standing(summarise([unscored("Broken."), flagged()])) == "flagged"
    assert standing(summarise([])) == "no_claims"


def test_summary_counts_kinds_scores_and_warnings():
    summary = Summary()
    warnings = [Notice(code="truncated", message="Cut.")] * 2
    for report in flagged(1.0), flagged(0.97, "unsupported", warnings=warnings), unverified():
        summary.add(report)
    summary.add(unscored("Broken."))
    assert summary.standings == {"flagged": 2, "unverified": 1, "error": 1}
    assert summary.kinds == {"contradicts_source": 1, "unsupported": 1}
    assert [one for one in summary.histogram if one.total] == [(0.3, 0.35, 0, 1), (0.95, 1, 2, 2)]
    assert summary.warnings == {"truncated": 1}


def test_past_its_limit_the_page_keeps_the_worst_and_says_so():
    reports = [supported(id="a"), flagged(0.6, id="b"), flagged(0.9, id="c"), flagged(0.6, id="d")]
    html = page_of(*reports, most=2)
    assert names(html) == ["c", "b"]
    assert "Only the worst 2 replies are listed" in html
    assert "4 replies" in html
    assert "Only the worst" not in page_of(*reports, most=4)


def test_a_viewer_without_scripts_is_told_what_it_misses():
    assert "only the worst 200 replies show" in page_of(*[unscored()] * 201)
    assert "Scripts are off" not in page_of(unscored())


def test_text_that_is_no_claim_is_shown_as_unchecked():
    reply = "Hello!\n1. It is free.\n2. Anything else?"
    sentence = claim("It is free.", start=reply.index("It is"))
    assert list(passages(checked(sentence), reply)) == [
        Unchecked("Hello!\n1."),
        sentence,
        Unchecked("2. Anything else?"),
    ]
    assert list(passages(checked(sentence), "Another reply altogether.")) == [sentence]
    assert list(passages(unscored(), "👍")) == [Unchecked("👍")]


def test_a_long_prompt_is_cut_in_the_middle_and_says_so():
    prompt = "Context: " + "ferry " * 50_000 + "How many fit?"
    html = page_of(flagged(), row={"response": "", "prompt": prompt})
    assert f"[{len(prompt) - 400:,} characters left out]" in html
    assert "How many fit?" in html
    assert len(html) < len(page_of(flagged())) + 2000


@pytest.mark.parametrize("row", [None, 7, [], {"response": 7, "prompt": "Why?"}])
def test_a_broken_row_gets_its_card(row):
    text = Parsed(page_of(unscored("Line 3 is broken."), row=row)).text
    assert "This reply was not checked. Line 3 is broken." in text
    assert ("Why?" in text) == isinstance(row, dict)


@given(st.text(min_size=1), st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30))))
def test_any_spans_mark_their_own_characters_and_lose_none(text, ranges):
    spans = [Span(start=start, end=end) for start, end in ranges]
    cut = list(pieces(claim(text, start=5, spans=spans)))
    assert "".join(piece.text for piece in cut) == text
    assert [piece.is_marked for piece in cut for _ in piece.text] == [
        any(start <= 5 + at < end for start, end in ranges) for at in range(len(text))
    ]


def everywhere(text):
    """A page and a notebook's card with the text in every place that a user's text can reach."""
    cited = [evidence(text, source_id=text), evidence(text, "history")]
    sentence = claim(text, wrong=text, triple=[text] * 3, evidence=cited)
    attention = [Attention(origin="history", index=0, weight=1)]
    notice = Notice(code=text, message=text)
    report = checked(sentence, id=text, detector=text, warnings=[notice], attention=attention)
    row = {"response": text + " x", "prompt": text, "history": [{"role": "user", "content": text}]}
    page = Page(text)
    page.add(report, row, text)
    page.add(unscored(text), row, text)
    return "".join(page.chunks(stopped=text)) + report._repr_html_()


@pytest.fixture(scope="module")
def plain_tags():
    return Parsed(everywhere("plain")).tags


@given(TEXTS)
def test_any_text_stays_text(plain_tags, text):
    text = f"a{text}z"
    parsed = Parsed(everywhere(text).encode().decode())
    assert parsed.tags == plain_tags
    assert safe(text) in parsed.text


def test_the_page_names_no_address():
    html = page_of(flagged(), unverified())
    assert re.findall(r"(?:href|src)=\S*\"|url\(|@import|https?:", html) == ['href="data:,"']


def test_edges_that_overlap_get_a_lane_each():
    def lanes(*pairs):
        return (slices(4, [Edge(*pair, "link") for pair in pairs])[0].width - 30) // 9

    assert lanes((0, 1), (1, 2), (2, 3)) == 1
    assert lanes((0, 2), (1, 3), (0, 3)) == 3
    assert lanes((2, 1), (1, 9)) == 0


def contradicting(place, earlier):
    cited = [evidence("It leaves at 9 pm.", "history", earlier)]
    sentence = claim("At 11 pm.", wrong="11 pm", score=0.9, kind="incoherence", evidence=cited)
    attention = [
        Attention(origin="history", index=place - 2, weight=0.2),
        Attention(origin="history", index=place - 1, weight=0.5),
        Attention(origin="response", index=0, weight=0.3, links=[1]),
    ]
    return checked(sentence, id=place, attention=attention)


def test_graph_of_turns_reaches_back_to_the_contradicted_one():
    roles = ["user", "assistant"]
    history = [{"role": roles[n % 2], "content": f"Turn {n}."} for n in range(41)]
    context = Context.of({"response": "At 11 pm.", "history": history})
    nodes = turn_graph(contradicting(41, 3), context, {})
    assert [(node.role, node.text, node.weight, node.skipped) for node in nodes] == [
        ("assistant", "Turn 3.", None, 3),
        ("assistant", "Turn 39.", 0.2, 35),
        ("user", "Turn 40.", 0.5, 0),
        ("assistant", "At 11 pm.", 0.3, 0),
    ]
    assert (nodes[-1].conflicts, nodes[-1].shares) == (["message 3"], ["message 40"])
    assert all("conflict" in node.picture.paths for node in nodes)


def test_a_notebook_shows_the_card_that_the_page_does():
    report = flagged(id="ferry")
    (card,) = re.findall("<article.*</article>", report._repr_html_())
    assert card in page_of(report)
    assert "<script" not in report._repr_html_()


def test_a_conversation_shows_each_turn_and_owns_up_to_an_unchecked_one():
    turns = [unverified("It leaves at 9 pm.", id=1), unscored("No model.", id=3)]
    text = Parsed(summarise([*turns, contradicting(5, 1)])._repr_html_()).text
    for words in "1 turn could not be checked", "No model.", "Conflicts with message 1":
        assert words in text
    assert "Attention for message 5" in text
    assert "nothing was checked" in summarise([])._repr_html_()


def test_a_report_from_json_renders_as_the_original():
    report = contradicting(5, 1)
    again = Report.model_validate(json.loads(json.dumps(report.model_dump())))
    assert again._repr_html_() == report._repr_html_()
