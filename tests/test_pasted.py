"""Documents that a prompt template pasted into a message count as sources."""

import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, WRONG
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document

from halu_guard import Detector
from halu_guard.annotate.pasted import find_pasted

TEMPLATES = [
    "Answer the question based only on the following context:\n{context}\n\nQuestion: {question}",
    "You are an assistant for question-answering tasks. Use the following pieces of retrieved "
    "context to answer the question. If you don't know the answer, just say that you don't know."
    "\nQuestion: {question} \nContext: {context} \nAnswer:",
    "Use the following pieces of context to answer the question at the end. If you don't know the "
    "answer, say so.\n\n{context}\n\nQuestion: {question}\nHelpful Answer:",
    "Context information is below.\n---------------------\n{context}\n---------------------\n"
    "Given the context information and not prior knowledge, answer the query.\nQuery: {question}"
    "\nAnswer: ",
    "Answer from the <context> tags.\n<context>\n{context}\n</context>\n{question}",
    "<documents><document id='1'>{context}</document></documents>\n\n{question}",
    "## Sources\n{context}\n\n## Question\n{question}",
    "Context: {context} Question: {question}",
    "Answer using this context: {context}\n\n{question}",
    "Here is some relevant information: {context}\nQuestion: {question}",
    "Answer using the text.\n```\n{context}\n```\nQuestion: {question}",
    "Using this data: {context} Respond to this prompt: {question}",
    "{context}\n\n{question}",
    "{question}\n\n{context}",
    "{context}\n\nAnswer in one sentence: {question}",
]


def parts(text, *, is_system=False):
    found = find_pasted(text, is_system=is_system)
    return found and [[text[a:b] for a, b in ranges] for ranges in (found.documents, found.rest)]


@pytest.mark.parametrize("context", [DOCUMENT, [Document(DOCUMENT)]])
@pytest.mark.parametrize("template", TEMPLATES)
def test_template_gives_its_documents_and_its_question(template, context):
    documents, rest = parts(template.format(context=context, question=QUESTION))
    assert documents == [DOCUMENT]
    assert QUESTION in " ".join(rest) and "120" not in " ".join(rest)


@pytest.mark.parametrize("context", ["", []])
@pytest.mark.parametrize("template", TEMPLATES[:3])
def test_template_whose_retriever_found_nothing_has_no_documents(template, context):
    assert parts(template.format(context=context, question=QUESTION)) == [[], [QUESTION]]


@pytest.mark.parametrize(
    "text",
    [
        "The tour left at nine. Was it late?",
        "The kitchen tap has been dripping since Monday.\n\nWhat could be the cause?",
        "Just got my blood test. Results: ferritin 8. What does it mean?",
        "Context: the laptop is five years old and runs hot.\nWhat should I do?",
        "Write an essay on Rome with this structure.\nIntroduction\nBody\nReferences\n",
        "Translate this document: Bonjour tout le monde, il fait beau.",
        "I moved to Leeds last year and my flat is cold.\n\nWhat can I do about it?",
        "Context: I run a small bakery.\nHow should I price a cake?",
        "Write a poem in this style.\n\nThe rain falls on the hills and the sea is grey.",
        "Why does this fail?\n```\nprint(a.b for b in the list of all things)\n```",
        "Tom has 5 apples and gives 2 of them to Ann.\nHow many apples does Tom have left?",
    ],
)
def test_ordinary_message_has_no_documents(text):
    assert parts(text) is None


def test_orders_inside_a_document_and_printed_metadata_are_kept():
    leaflet = "Only adults may take it.\nIt contains ibuprofen.\nDo not take more than 6 a day."
    for template in TEMPLATES[:3]:
        assert parts(template.format(context=leaflet, question=QUESTION))[0] == [leaflet]
    printed = TEMPLATES[0].format(
        context=[Document("A b.", metadata={"year": 1999})], question="Q?"
    )
    assert parts(printed)[0] == ["A b.", "'year': 1999"]


def test_document_of_an_earlier_turn_can_deny_a_claim_and_the_guess_can_be_turned_off(detector):
    pasted = TEMPLATES[0].format(context=DOCUMENT, question="When does it leave?")
    history = [{"role": "user", "content": pasted}, {"role": "assistant", "content": "At 8:30."}]
    assert detector.check(WRONG, prompt=QUESTION, history=history).kind == "contradicts_source"
    assert Detector(pasted_sources=False).check("At 8:30.", prompt=pasted).basis == []


def test_system_prompt_holds_documents_only_if_it_says_so():
    announced = f"Use the following pieces of retrieved context to answer.\n\n{DOCUMENT}"
    assert parts(announced, is_system=True)[0] == [DOCUMENT]
    assert parts("Context:\nOur ferry is red.", is_system=True)[0] == ["Our ferry is red."]
    assert parts("## Context\nThe user works on a Mac.", is_system=True) is None
    assert parts(f"You are the ferry's assistant.\n\n{DOCUMENT}", is_system=True) is None


@pytest.mark.parametrize("as_prompt", [True, False])
def test_evidence_points_into_the_message_as_it_was_given(detector, as_prompt):
    text = TEMPLATES[1].format(context=DOCUMENT, question=QUESTION)
    known = {"prompt": text} if as_prompt else {"history": [{"role": "user", "content": text}]}
    report = detector.check(WRONG, **known)
    evidence = report.sentences[0].evidence[0]
    assert (report.kind, report.basis) == ("contradicts_source", ["sources"])
    assert evidence.origin == ("prompt" if as_prompt else "history")
    assert text[evidence.start : evidence.end] == evidence.text == RIGHT


PIECES = [
    "Context:",
    "Question:",
    "<docs>",
    "</docs>",
    "page_content='",
    "'",
    "\n",
    " ",
    "A b. ",
    "?",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5)).map("".join), st.booleans())
def test_any_text_gives_ranges_inside_it(text, is_system):
    found = find_pasted(text, is_system=is_system)
    for start, end in (*found.documents, *found.rest) if found else ():
        assert 0 <= start < end <= len(text)
