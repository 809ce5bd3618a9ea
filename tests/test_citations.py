"""Wrong citations and invented links, from the reply to the report."""

import json
import sys

import pytest
from anthropic import types as anthropic
from google.genai import types as gemini
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from openai.types import responses

from halu_guard import Detector, Guard
from halu_guard.cli import main
from halu_guard.models.judge import Judge
from halu_guard_langchain import GuardedChatModel

DOGS = "Dogs must be kept on a lead everywhere on the campsite."
FIRES = "Open fires are allowed only in the stone pits by the lake."
DESK = "The reception closes at 8 pm."
TEXTS = [DOGS, FIRES, DESK]
NAMES = ["dog-rules", "fire-rules", "reception-hours"]
LINKS = [f"https://camp.example/{name}" for name in NAMES]
NAMED = [{"id": f"kb/{name}.md", "text": text} for name, text in zip(NAMES, TEXTS, strict=True)]
LINKED = [{"id": link, "text": text} for link, text in zip(LINKS, TEXTS, strict=True)]
LEAD = "Dogs must be kept on a lead"
PITS = "Open fires are allowed only in the stone pits"
QUESTION = "What are the rules?"


@pytest.fixture(scope="module")
def fast():
    """Tracing a citation takes no judge, so most tests need not wait for one."""
    return Detector(preset="fast")


def wrong(report, reply):
    """The marks that are flagged, and the report is flagged for nothing else."""
    flagged = [one for one in report.sentences if one.flagged]
    assert {one.kind for one in flagged} <= {"wrong_citation"}
    return [reply[span.start : span.end] for one in flagged for span in one.spans]


def marks(detector, reply, **known):
    return wrong(detector.check(reply, **{"prompt": QUESTION} | known), reply)


def each(template, joint="\n\n"):
    return joint.join(template.format(n=n, text=text) for n, text in enumerate(TEXTS, 4))


def searched(*results):
    history = [{"role": "user", "content": QUESTION}]
    for place, result in enumerate(results):
        call = {"id": f"c{place}", "function": {"name": "search", "arguments": "{}"}}
        history.append({"role": "assistant", "content": None, "tool_calls": [call]})
        history.append({"role": "tool", "tool_call_id": f"c{place}", "content": result})
    return {"history": history, "prompt": None}


def test_swapped_citation_is_flagged_at_its_mark_with_the_right_source(detector):
    reply = f"{LEAD} [3]. {PITS} [2]."
    report = detector.check(reply, prompt=QUESTION, sources=TEXTS)
    first, second = report.sentences
    assert (report.kind, wrong(report, reply)) == ("wrong_citation", ["[3]"])
    assert [(one.index, one.text) for one in first.evidence] == [(0, DOGS)]
    assert second.supported and (first.signals["citations"], second.signals["citations"]) == (1, 0)


def test_source_that_does_not_exist_is_flagged_with_the_one_that_backs_the_claim(detector):
    (sentence,) = detector.check(f"{PITS} [7].", prompt=QUESTION, sources=TEXTS).sentences
    assert (sentence.kind, sentence.evidence[0].text) == ("wrong_citation", FIRES)


def test_source_in_the_same_words_with_another_value_is_the_wrong_one(detector):
    sources = ["[1] The Basic plan costs $12 a month.", "[2] The Team plan costs $30 a month."]
    assert marks(detector, "The Team plan costs $30 a month [1].", sources=sources) == ["[1]"]


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("The reception closes at 11 pm [3].", "contradicts_source"),
        ("The reception closes at 11 pm [7].", "contradicts_source"),
        ("Guests can rent kayaks and bicycles from the warden [2].", "unsupported"),
    ],
)
def test_claim_that_no_source_backs_keeps_its_own_kind(detector, reply, kind):
    assert detector.check(reply, prompt=QUESTION, sources=TEXTS).kind == kind


def test_judge_is_not_asked_again_where_the_cited_source_has_the_words(detector, monkeypatch):
    asked, judge = [], Judge.judge
    monkeypatch.setattr(Judge, "judge", lambda self, some: asked.extend(some) or judge(self, some))
    assert marks(detector, f"{LEAD} [1]. {PITS} (source: fire-rules).", sources=NAMED) == []
    assert [one.statement.text for one in asked] == [f"{LEAD}.", f"{PITS}."]


@pytest.mark.parametrize(
    ("reply", "flagged"),
    [
        (f"{LEAD}, and the reception closes at 8 pm [1][3].", []),
        (f"{LEAD} [1], and the reception closes at 8 pm [3].", []),
        (f"{LEAD} [3], and the reception closes at 8 pm [1].", ["[3]", "[1]"]),
        (f"{LEAD} [1][3].", ["[3]"]),
        (f"{LEAD}. {DESK} [1]\n\n{PITS} [2].", []),
        (f"{LEAD}. {DESK} [2]\n\n{PITS} [2].", ["[2]"]),
        (f"- {LEAD}\n- {DESK} [1]", []),
        (f"According to passage 3, {LEAD.lower()}.", ["According to passage 3, "]),
        (f"Passage 3 says that it closes at 8 pm, while passage 1 says that {LEAD}.", []),
        (f"Passage 3 says that it closes, and passage 1 adds: {DOGS}", []),
        (f"Passage 1:\n- {LEAD}\n\nPassage 3:\n- {PITS}", ["Passage 3:"]),
        (f"{LEAD}.\n\nSources: [1]", []),
        (f"{LEAD}.\n\nSources: [3]", ["Sources: [3]"]),
        (f"| Rule | From |\n|---|---|\n| {LEAD} | [3] |\n| {PITS} | [2] |", ["[3]"]),
        (f"{LEAD} [1]. Let me know if you need more [9].", ["[9]"]),
        (f"<think>Is it [9]?</think>{LEAD} [1].\n```python\nx = rows [9]\n```", []),
        (json.dumps({"answer": f"{LEAD}.", "citations": [1]}), []),
        (json.dumps({"answer": f"{LEAD}.", "citations": [3]}), ["3"]),
    ],
)
def test_citation_answers_for_the_words_that_it_stands_by(fast, reply, flagged):
    assert marks(fast, reply, sources=TEXTS) == flagged


@pytest.mark.parametrize(
    "known",
    [
        {"sources": [f"[{n}] {text}" for n, text in enumerate(TEXTS, 4)][::-1]},
        {"sources": [f"file_name: a.md\n\nSource {n}:\n{t}" for n, t in enumerate(TEXTS, 4)]},
        {"sources": [{"id": f"doc_{n}", "text": text} for n, text in enumerate(TEXTS, 4)]},
        {"sources": [{"id": n, "title": "Rules", "body": t} for n, t in enumerate(TEXTS, 4)]},
        {"sources": each("[{n}] {text}")},
        {"prompt": f"Context: {each('[{n}] {text}')}\n\nQuestion: {QUESTION}"},
        {"prompt": f"{each('Source {n}: {text}')}\n\nQuestion: {QUESTION}"},
        {"prompt": f"Context:\n{each('Document {n} (camp): {text}')}\n\nQuestion: {QUESTION}"},
        {"history": [("system", f"<docs>{each('<doc id={n}>{text}</doc>', '')}</docs>")]},
        {"history": [("system", each('<document index="{n}">\n{text}\n</document>'))]},
        {"history": [("system", f"Cite like [1].\n{each('[{n}] {text}')}")], "sources": TEXTS},
        searched(f"Found 3 results.\n{each('[{n}] {text}')}"),
        searched(json.dumps({"hits": [{"id": n, "text": t} for n, t in enumerate(TEXTS, 4)]})),
        searched(f"[4] {DOGS}", f"[5] {FIRES}\n[6] {DESK}"),
    ],
)
def test_number_means_the_label_that_the_llm_saw(fast, known):
    assert marks(fast, f"{LEAD} [4]. {PITS} [6]. {DESK} [9]", **known) == ["[6]", "[9]"]


def test_evidence_for_a_pasted_document_points_into_its_message(fast):
    prompt = f"Context:\n{each('[{n}] {text}')}\n\nQuestion: {QUESTION}"
    (evidence,) = fast.check(f"{PITS} [4].", prompt=prompt).sentences[0].evidence
    assert (evidence.origin, prompt[evidence.start : evidence.end]) == ("prompt", f"[5] {FIRES}")


@pytest.mark.parametrize(
    "known",
    [
        {"sources": TEXTS},
        {"sources": TEXTS[::-1], "prompt": f"Context:\n{each('{text}')}\n\nQuestion: {QUESTION}"},
        {"sources": [{"id": 100 + n, "text": text} for n, text in enumerate(TEXTS)]},
        searched(json.dumps([{"url": one["id"], "content": one["text"]} for one in LINKED])),
    ],
)
def test_number_without_labels_means_the_place(fast, known):
    assert marks(fast, f"{LEAD} [1]. {PITS} [3].", **known) == ["[3]"]


CHUNKS = [{"id": "a.md", "text": DESK}, {"id": "a.md", "text": DOGS}, {"id": "b.md", "text": FIRES}]
PDF = {"type": "document", "source": {"type": "url", "url": "https://camp.example/a.pdf"}}


@pytest.mark.parametrize(
    ("reply", "known"),
    [
        (f"{LEAD} [0]. {PITS} [1].", {"sources": TEXTS}),
        (f"{PITS} [1]. {DESK} [2]", {"sources": TEXTS}),
        (f"{LEAD} [1]. {PITS} [2].", {"sources": CHUNKS}),
        (f"{LEAD} [5]. {PITS} [8].", {"sources": TEXTS}),
        (f"{LEAD} [1]. {PITS} [2].", {"sources": each("{text}")}),
        (f"{LEAD} [4].", {"sources": TEXTS, "history": [("user", "Hi"), ("ai", "It opens [3].")]}),
        (f"{LEAD} [4].", {"sources": TEXTS, "prompt": [PDF, {"type": "text", "text": QUESTION}]}),
        (f"{LEAD} [1]. {PITS} [1].", searched(f"[1] {DOGS}\n[2] {DESK}", f"[1] {FIRES}")),
        (f"{LEAD} [1]. {PITS} [1].", searched(json.dumps([DOGS, DESK]), json.dumps([FIRES]))),
        (f"{LEAD} (source: pet-policy).", {"sources": TEXTS}),
        (f"{LEAD} (source: Camp Council).", {"sources": [*NAMED, "From the Camp Council."]}),
        (f"{LEAD} (source: dog-rules, updated lately).", {"sources": NAMED}),
        (f"{LEAD} (source: booking system).", {"sources": NAMED, **searched('{"dogs": 1}')}),
        ("Sources:\n- Open fires in stone pits", {"sources": NAMED}),
        (f"{LEAD} [1, 100].", {"sources": TEXTS}),
        (f"{LEAD}.[12]", {"sources": [f"{LEAD}.[12] Cats too.", FIRES]}),
        (f"{LEAD}.[2]", {"sources": [f"{LEAD}.[2] Cats too.", FIRES]}),
    ],
)
def test_nothing_is_flagged_on_a_guess_at_what_the_llm_saw(fast, reply, known):
    assert marks(fast, reply, **known) == []


def test_citation_that_was_not_traced_does_not_look_checked(fast):
    report = fast.check(f"{LEAD} [2].", sources=each("{text}"))
    assert [warning.code for warning in report.warnings] == ["citations_not_traced"]
    assert "citations" not in report.sentences[0].signals


@pytest.mark.parametrize(
    "form", ["(source: {})", "[{}.md]", "[{}]", "({})", "[Source: kb/{}.md, p. 2]"]
)
def test_source_is_found_by_its_name(fast, form):
    right, other = form.format("dog-rules"), form.format("reception-hours")
    assert marks(fast, f"{LEAD} {right}. {PITS} {other}.", sources=NAMED) == [other]


TITLED = list(zip(["Dog Rules", "Fire Rules", "Reception Hours"], TEXTS, strict=True))


@pytest.mark.parametrize(
    "known",
    [
        {"sources": [{"text": text, "metadata": {"title": title}} for title, text in TITLED]},
        {"sources": [f"# {title}\n\n{text}" for title, text in TITLED]},
        searched("\n\n".join(f"Source: {title}\nContent: {text}" for title, text in TITLED)),
        searched("\n\n".join(f"Content: {text}\nSource: {title}" for title, text in TITLED)),
    ],
)
def test_source_is_found_by_its_title(fast, known):
    reply = f"{LEAD} (Source: Dog Rules). {PITS} (Source: Dog Rules)."
    assert [one.flagged for one in fast.check(reply, **known).sentences] == [False, True]


def test_name_that_no_source_has_is_flagged(fast):
    assert marks(fast, f"{LEAD} (source: pet-policy).", sources=NAMED) == ["(source: pet-policy)"]


def test_reference_that_no_source_has_is_flagged(fast):
    reply = f"{LEAD} [1].\n\nSources:\n[1] dog-rules.md\n[2] pet-policy.md"
    assert marks(fast, reply, sources=NAMED) == ["[2] pet-policy.md"]


def test_reply_may_number_its_own_references(detector):
    closing = f"\n\n**Sources:**\n1. [Fire rules]({LINKS[1]})\n2. {LINKS[0]}"
    report = detector.check(f"{LEAD} [2]. {PITS} [1].{closing}", prompt=QUESTION, sources=LINKED)
    assert report.passed and all(one.supported for one in report.sentences)
    assert marks(detector, f"{LEAD} [1]. {PITS} [1].{closing}", sources=LINKED) == ["[1]"]


@pytest.mark.parametrize(
    ("reply", "is_wrong"),
    [
        (f"{LEAD} ([Rules]({LINKS[0]})).", False),
        (f"{LEAD} ([Rules]({LINKS[1]})).", True),
        (f"{LEAD} [1]({LINKS[1]}).", True),
        (f"{LEAD} ({LINKS[1]}).", True),
        (f"Dogs must be [kept on a lead]({LINKS[0]}).", False),
        (f"Dogs must be [kept on a lead]({LINKS[1]}).", True),
        (f"According to the [fire rules]({LINKS[1]}), {LEAD.lower()}.", True),
        (f"{LEAD}; see also the [fire rules]({LINKS[1]}).", False),
    ],
)
def test_link_to_a_source_cites_it(fast, reply, is_wrong):
    assert bool(marks(fast, reply, sources=LINKED)) == is_wrong


@pytest.mark.parametrize("preset", ["default", "fast"])
@pytest.mark.parametrize(
    "form",
    [
        "Read more at {}.",
        "Let me know if you need more, or see [our page]({}).",
        "Would you like to [read more]({})?",
        "<{}>",
        "![]({})",
        '<a href="{}">More</a>',
        "## [More]({})",
        "Sources:\n- [Rules]({})",
        "[1]: {}",
    ],
)
def test_invented_link_is_flagged_wherever_it_stands(detector, fast, preset, form):
    link = "https://camp.example/pets"
    reply = f"{DOGS}\n\n{form.format(link)}"
    report = (fast if preset == "fast" else detector).check(reply, sources=LINKED)
    assert [link in one.text for one in report.sentences if one.flagged] == [True]


def test_invented_link_needs_no_scheme_in_markdown(fast):
    sources = [f"{DOGS} More is at https://camp.example/help/dogs."]
    assert fast.check(f"[{LEAD}](/help/dogs).", sources=sources).passed
    assert fast.check(f"[{LEAD}](/help/pets).", sources=sources).flagged


def test_link_in_the_tag_around_a_document_is_not_invented(fast):
    system = f'<documents><doc url="{LINKS[0]}">{DOGS}</doc></documents>'
    assert fast.check(f"[{LEAD}]({LINKS[0]}).", history=[("system", system)]).passed


def attached(form):
    return {"history": [{"role": "user", "content": list(map(form, TEXTS))}], "prompt": None}


def from_anthropic(place):
    where = {"start_char_index": 0, "end_char_index": 9, "document_index": place}
    note = anthropic.CitationCharLocation(type="char_location", cited_text="", **where)
    blocks = [anthropic.TextBlock(type="text", text=LEAD, citations=[note]), "."]
    return blocks, attached(
        lambda text: {"type": "document", "source": {"type": "text", "data": text}}
    )


def from_bedrock(place):
    note = {"location": {"documentChar": {"documentIndex": place}}}
    blocks = [{"citationsContent": {"content": [{"text": LEAD}], "citations": [note]}}]
    return blocks, attached(lambda text: {"document": {"source": {"text": text}}})


def from_openai(place):
    note = {"type": "file_citation", "file_id": "f", "filename": f"{place}.md", "index": len(LEAD)}
    text = responses.ResponseOutputText(type="output_text", text=f"{LEAD}.", annotations=[note])
    results = [{"filename": f"{n}.md", "text": text} for n, text in enumerate(TEXTS)]
    return [{"type": "file_search_call", "id": "s", "results": results}, text], {}


def from_langchain(place):
    note = {"type": "citation", "url": f"{LINKS[place % 3]}{'s' * (place > 2)}"}
    block = {"type": "text", "text": f"{LEAD}.", "annotations": [note]}
    return AIMessage(content_blocks=[block]), {"sources": LINKED}


def from_cohere(place):
    source = {"type": "document", "id": f"doc:{place}"}
    note = {"start": 13, "end": 27, "text": "kept on a lead", "sources": [source]}
    message = {"role": "assistant", "content": [{"type": "text", "text": f"{LEAD}."}]}
    sources = [{"id": f"doc:{n}", "text": text} for n, text in enumerate(TEXTS)]
    return {"message": message | {"citations": [note]}}, {"sources": sources}


def from_gemini(place):
    chunks = [{"retrieved_context": {"text": text}} for text in TEXTS]
    supports = [{"segment": {"text": f"{LEAD}."}, "grounding_chunk_indices": [place]}]
    metadata = {"grounding_chunks": chunks, "grounding_supports": supports}
    content = gemini.ModelContent(f"{LEAD}.")
    return gemini.Candidate(content=content, grounding_metadata=metadata), {}


PROVIDERS = [from_anthropic, from_bedrock, from_openai, from_langchain, from_cohere, from_gemini]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_providers_citation_must_point_at_the_source_that_backs_its_words(fast, provider):
    (right, known), (other, _) = provider(0), provider(1)
    assert fast.check(right, **known).sentences[0].signals["citations"] == 0
    (sentence,) = fast.check(other, **known).sentences
    assert (sentence.kind, sentence.evidence[0].text) == ("wrong_citation", DOGS)


@pytest.mark.parametrize("provider", PROVIDERS[:-1])
def test_providers_citation_of_no_source_is_flagged(fast, provider):
    reply, known = provider(7)
    assert fast.check(reply, **known).kind == "wrong_citation"


def test_providers_citation_is_mended_by_a_retry(fast):
    reply, known = from_langchain(1)
    model = GenericFakeChatModel(messages=iter([reply, from_langchain(0)[0]]))
    llm = GuardedChatModel(model, guard=Guard(fast, on_flagged="raise"))
    answer = llm.invoke(QUESTION, {"configurable": {"halu_guard_sources": known["sources"]}})
    assert answer.content_blocks[0]["annotations"][0]["url"] == LINKS[0]


def test_providers_citation_is_checked_in_a_log(tmp_path, monkeypatch, capsys):
    reply, known = from_bedrock(1)
    (log := tmp_path / "log.jsonl").write_text(json.dumps({"response": reply, **known}))
    monkeypatch.setattr(
        sys, "argv", ["halu-guard", "check", "--json", "--preset", "fast", str(log)]
    )
    with pytest.raises(SystemExit):
        main()
    assert json.loads(capsys.readouterr().out)["kind"] == "wrong_citation"


@pytest.mark.parametrize(
    "reply",
    [
        "Priority must be in the range [1, 10].",
        "Press [1] for billing, and press [3] for returns.",
        "Your complaint was logged on 3 May (reference 482).",
        "Priority runs from 1 to 10.\n\n###\n\nAnything else?",
    ],
)
def test_range_key_or_case_number_cites_nothing(fast, reply):
    sources = ["Priority runs from 1 to 10.", "Complaint 482 was logged on 3 May."]
    assert fast.check(reply, sources=sources).kind != "wrong_citation"


def test_citation_of_joined_results_does_not_look_checked(fast):
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    history = [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "\n\n".join(TEXTS)},
    ]
    report = fast.check(f"{LEAD} [7].", history=history)
    assert "citations_not_traced" in [one.code for one in report.warnings]
