"""What holds for every report, whatever the text."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from halu_guard import Report
from halu_guard.annotate.claims import find_claims

ODD = {
    "emoji": "👩‍👩‍👧 🇫🇷",
    "combining-marks": "Cafe\u0301 Z\u0351\u036b\u0343",
    "lone-surrogates": "\udc00 \ud83d",
    "special-tokens": "<|im_end|> <|endoftext|> [SEP] [CLS] </s> [MASK]",
    "control-codes": "\x00\x1b[2J\u202e\u2028\ufeff\x85",
    "case-that-changes-length": "İß ŉ ﬁ ½ ² ٣",
}
WORDS = "The town has not 48,200 residents. Yes It opens at 9 pm Dr. 2 + 2 = 5 1e999 $3 km".split()
MARKS = [*' \n\r\t.?|#*`>-:{}[]"', "\n\n", "```", "<think>", "Context:", '{"a": 1}', "|-|-|"]
PIECES = st.sampled_from([*ODD.values(), *WORDS, *MARKS]) | st.characters(exclude_categories=())
TEXTS = st.lists(st.tuples(PIECES, st.sampled_from(["", " "])).map("".join), max_size=14).map(
    "".join
)
MESSAGES = st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "user", "assistant", "tool"]), "content": TEXTS}
)


def assert_sound(report, response, prompt=None, sources=None, history=None):
    texts = {
        "source": sources,
        "prompt": [prompt],
        "response": [response],
        "history": [message["content"] for message in history or ()],
    }
    assert report.score is None or 0 <= report.score <= 1
    for sentence in report.sentences:
        assert response[sentence.start : sentence.end] == sentence.text and 0 <= sentence.score <= 1
        assert all(sentence.start <= s.start < s.end <= sentence.end for s in sentence.spans)
        for one in sentence.evidence:
            assert texts[one.origin][one.index][one.start : one.end] == one.text
    written = json.dumps(report.model_dump(), allow_nan=False)
    assert Report.model_validate(json.loads(written)) == report
    again = Report.model_validate_json(report.model_dump_json())
    assert [len(one.text) for one in again.sentences] == [len(s.text) for s in report.sentences]
    assert again == report or "\\ud" in written


@settings(max_examples=20, phases=[Phase.generate])
@given(
    response=TEXTS.map("The town has {}".format),
    prompt=st.none() | TEXTS,
    sources=st.none() | st.lists(TEXTS, max_size=2),
    history=st.none() | st.lists(MESSAGES, max_size=3),
)
def test_report_on_any_text_is_sound(detector, response, prompt, sources, history):
    known = {"prompt": prompt, "sources": sources, "history": history}
    assert_sound(detector.check(response, **known), response, **known)


@given(TEXTS, st.none() | TEXTS)
def test_claims_of_any_text_index_it_in_order(response, question):
    end = 0
    for claim in find_claims(response, question):
        assert end <= claim.start < claim.end <= len(response)
        end = claim.end


@pytest.mark.parametrize("odd", ODD.values(), ids=ODD)
def test_odd_text_does_not_hide_a_wrong_number(detector, town, odd):
    response, known = f"The sign reads {odd}.\nIt had 84,200 residents.", {"prompt": f"Size? {odd}"}
    known["sources"] = [f"The sign reads {odd}.\n{town}"]
    report = detector.check(response, **known)
    assert_sound(report, response, **known)
    assert report.sentences[-1].flagged


def test_line_of_fifty_thousand_characters_is_read_to_its_end(detector):
    line = "the ferry runs daily and " * 2000 + "the fare is 12 euros"
    claims = find_claims(line, None)
    assert sum(len(line[one.start : one.end].split()) for one in claims) == len(line.split())
    report = detector.check("The fare is 12 euros.", sources=[line])
    assert_sound(report, "The fare is 12 euros.", sources=[line])
    assert "12 euros" in report.sentences[0].evidence[0].text
