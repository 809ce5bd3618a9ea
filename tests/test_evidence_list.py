"""The evidence list: what each part of the input counts as, and where it points."""

import pytest
from ferry import DOCUMENT, QUESTION, RIGHT
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document as Page
from test_pasted import PIECES, TEMPLATES

from halu_guard import Exchange
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.evidence.items import UnreadPlace
from halu_guard.schema.messages import Document, Message, Text, ToolCall, ToolResult, Unread

CALL = ToolCall("1", "timetable", {"day": "Monday"})
CALLING = Message("assistant", (CALL,))


def collect(**known):
    return collect_evidence(Exchange.parse({"response": RIGHT, **known}))


def summary(evidence):
    return [(item.standing, item.is_current, item.text) for item in evidence.items]


def test_items_come_oldest_first_each_with_its_standing():
    history = [
        Message.of("system", "Be brief."),
        Message.of("user", "Hello."),
        Message.of("tool", "Old."),
        Message.of("assistant", "Good day."),
    ]
    evidence = collect(history=history, prompt=QUESTION, sources=[{"text": DOCUMENT, "id": "a"}])
    assert summary(evidence) == [
        ("system", True, "Be brief."),
        ("user", False, "Hello."),
        ("tool_result", False, "Old."),
        ("earlier_turn", False, "Good day."),
        ("source", True, DOCUMENT),
        ("user", True, QUESTION),
    ]
    assert [item.source_id for item in evidence.documents] == ["a"]


def test_result_beside_the_users_words_keeps_its_call_its_failure_and_its_offsets():
    result = ToolResult("1", parts=(Text('{"error": "closed"}'),), failed=True)
    last = Message("user", (Text("Be brief."), result))
    evidence = collect(history=[Message.of("user", QUESTION), CALLING, last])
    _, words, found = evidence.items
    assert (words.standing, words.form) == ("user", "text")
    assert (found.standing, found.form) == ("tool_result", "record")
    assert (found.call, found.failed, found.is_current) == (CALL, True, True)
    cited = found.evidence(1, 8)
    assert (cited.index, cited.text) == (2, last.content[cited.start : cited.end])
    assert [turn.role for turn in evidence.turns] == ["user", "user", "tool"]
    assert evidence.has_sources and not evidence.has_documents


def test_empty_result_is_an_item():
    history = [Message.of("user", QUESTION), CALLING, Message("tool", (ToolResult("1"),))]
    assert collect(history=history).items[-1].call == CALL


def test_attached_document_is_a_source_of_its_own_turn_only():
    asking = Message("user", (Document(DOCUMENT, title="Ferry"), Text(QUESTION)))
    now = collect(history=[asking])
    assert summary(now) == [("source", True, DOCUMENT), ("user", True, QUESTION)]
    assert (now.has_sources, now.question, now.items[0].source_id) == (True, QUESTION, "Ferry")
    later = collect(history=[asking, Message.of("assistant", RIGHT)], prompt="And bikes?")
    assert not later.has_sources
    assert [turn.role for turn in later.turns] == ["tool", "user", "assistant", "user"]


def test_prompt_that_the_history_holds_counts_once():
    asking = Message("user", (Document(DOCUMENT), Text(QUESTION)))
    assert collect(history=[asking], prompt=QUESTION).items == collect(history=[asking]).items


def test_what_cannot_be_read_has_its_place():
    result = ToolResult("1", parts=(Unread("a PDF"),))
    history = [Message("user", (Unread("an image"),)), CALLING, Message("tool", (result,))]
    assert collect(history=history).unread == (
        UnreadPlace("history", 0, "an image"),
        UnreadPlace("history", 2, "a PDF", is_attached=False),
    )


@pytest.mark.parametrize("template", TEMPLATES)
def test_pasted_document_is_a_source_at_its_own_offsets(template):
    text = template.format(context=DOCUMENT, question=QUESTION)
    evidence = collect(prompt=text)
    (document,) = evidence.documents
    assert (document.origin, document.start) == ("prompt", text.index(DOCUMENT))
    assert QUESTION in evidence.question and "120" not in evidence.question


def test_template_with_no_documents_is_a_retrieval_that_found_nothing():
    evidence = collect(prompt=TEMPLATES[0].format(context="", question=QUESTION))
    assert evidence.has_sources and not evidence.documents


def test_escaped_line_breaks_are_read_as_breaks_and_quoted_as_given():
    text = TEMPLATES[0].format(context=[Page("One line\nAnother line")], question=QUESTION)
    (document,) = collect(prompt=text).documents
    assert document.text == "One line \nAnother line"
    assert document.evidence(0, len(document.text)).text == "One line\\nAnother line"


@pytest.mark.parametrize("role", ["user", "system"])
@pytest.mark.parametrize("printed", [False, True])
@pytest.mark.parametrize("template", TEMPLATES)
def test_source_that_is_also_pasted_counts_once(template, printed, role):
    source = DOCUMENT.replace(". ", ".\n")
    text = template.format(context=[Page(source)] if printed else source, question=QUESTION)
    evidence = collect(history=[Message.of(role, text)], sources=[source])
    assert [item.origin for item in evidence.items if "120" in item.text] == ["source"]
    assert role == "system" or QUESTION in evidence.question


def test_question_keeps_the_source_that_it_quotes():
    question = f'What does "{RIGHT}" mean for my group?'
    assert collect(prompt=question, sources=[RIGHT]).question == question


def test_given_sources_overrule_the_guess():
    text = TEMPLATES[0].format(context=DOCUMENT, question=QUESTION)
    assert summary(collect(prompt=text, sources=[])) == [("user", True, text)]


@given(
    st.lists(st.lists(st.sampled_from([*PIECES, RIGHT])).map("".join), max_size=4), st.booleans()
)
def test_evidence_always_quotes_the_text_at_its_offsets(texts, has_sources):
    roles = ["system", "user", "assistant", "user"]
    history = [Message.of(role, text) for role, text in zip(roles, texts, strict=False)]
    evidence = collect(history=history, sources=[RIGHT] if has_sources else None)
    for one in (*evidence.items, *evidence.turns):
        cited = one.evidence(0, len(one.text))
        given_text = RIGHT if cited.origin == "source" else texts[cited.index]
        assert cited.text and given_text[cited.start : cited.end] == cited.text
