"""What is not checked is listed, shown, and has no say in the verdict."""

import csv
import io
import json
import sys

import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, SORRY, WRONG
from hypothesis import given, settings
from hypothesis import strategies as st
from reports import checked, claim, unscored

from halu_guard import Detector, Exchange, Guard
from halu_guard.annotate.claims import all_statements, find_claims, left_out
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.cli import main
from halu_guard.page.document import Page
from halu_guard.page.passages import Unchecked, passages
from halu_guard.text.language import language_of

PROGRAMS = {
    "python": '# Add them up.\ndef total(rents):\n    """Sum them.\n\n    It is exact.\n    """',
    "javascript": "const rent = { monthly: 490 };\nconsole.log(rent);",
    "java": "String name = lease.tenant();",
    "c": "#include <stdio.h>\nint main(void) { return 0; }",
    "go": 'package main\n\nimport "fmt"',
    "rust": "Ok(rent * 12)",
    "ruby": "Lease.where(rent: 490).each do |lease|\n  puts lease\nend",
    "haskell": "total :: [Int] -> Int",
    "sql": "SELECT tenant\nFROM leases\nWHERE rent > 490",
    "bash": "pip install halu-guard",
    "console": "$ ls\nREADME.md",
    "powershell": "Get-ChildItem -Path C:\\Leases",
    "dockerfile": "FROM python:3.12\nCOPY . .",
    "html": '<p class="rent">The rent is 490 euros.</p>',
    "css": ".rent {\n  color: red;\n}",
    "yaml": "services:\n  web:\n    image: nginx",
    "toml": '[project]\nname = "lease"',
}
THOUGHT = "I cannot find it. Sorry, my mistake: it holds 900 people. Vielleicht auch nicht."
OPENINGS = [f"<think>{THOUGHT}</think>", f"{THOUGHT}\n</think>\n\n"]
WITH_CODE = f"Hello! {RIGHT}\n```python\nseats = 1\n\nprint(seats)\n```"


def parts(reply, prompt=None):
    claims = find_claims(reply, prompt)
    skipped = [(one.reason, reply[one.start : one.end]) for one in left_out(reply, claims)]
    return [one.text for one in claims], skipped


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(("language", "program"), PROGRAMS.items(), ids=PROGRAMS)
def test_program_is_left_out_as_code(language, program, is_named):
    reply = f"It is short.\n```{language * is_named}\n{program}\n```\nIt runs."
    assert parts(reply) == (["It is short.", "It runs."], [("code", program)])


def test_courtesies_and_labels_are_left_out_as_no_assertion():
    reply = "Hello!\n## Key facts\n**Step 1**\n- It is red.\n\nAnything else?"
    skipped = ["Hello!", "Key facts", "**Step 1**", "Anything else?"]
    assert parts(reply) == (["It is red."], [("no_assertion", text) for text in skipped])


@pytest.mark.parametrize(
    "thought",
    [
        "<think>It is 3 m.</think>",
        "<THINKING>\nIt is 3 m.\n</THINKING>",
        "It is 3 m.</think>",
        "It is 3 m.\n\nNo.\n</think>",
        'Try {"depth": 3} or\n```python\ndepth = 3\n</think>',
        "<think>The tag `</think>` ends this. It is 3 m.</think>",
    ],
)
@pytest.mark.parametrize("gap", ["", "\n\n"])
def test_reasoning_is_left_out_with_or_without_its_opening_tag(thought, gap):
    assert parts(f"{thought}{gap}It is 2 m.") == (["It is 2 m."], [("reasoning", thought)])


def test_reasoning_within_a_line_is_no_part_of_a_claim():
    thought = "<think>No. It is 3 m. Or 4 m.</think>"
    reply = f"It is long. {thought} It is 2 m."
    assert parts(reply) == (["It is long.", "It is 2 m."], [("reasoning", thought)])


def test_reply_may_break_off_in_its_second_thought():
    thoughts = ["<think>It is 3 m.</think>", "<think>Or 4"]
    assert parts("\n".join(thoughts)) == ([], [("reasoning", one) for one in thoughts])


@pytest.mark.parametrize(
    "mention",
    [
        "It writes `<think>` first and `</think>` last.",
        'It ends with "</think>" each time.',
        '```python\nanswer = text.split("\\n</think>\\n")[-1]\n```',
        "```xml\n<think>\nHm.\n</think>\n```",
        '{"stop": "the tag </think> ends it"}',
        "A stray <think> opens nothing.",
    ],
)
def test_tag_that_is_only_spoken_of_hides_nothing(mention):
    claims, skipped = parts(f"It is 2 m.\n{mention}")
    assert claims[0] == "It is 2 m." and "reasoning" not in dict(skipped)


def test_bare_agreement_is_found_behind_reasoning_that_declines():
    assert parts(f"{OPENINGS[1]}Of course!", "Is it open?")[0] == ["Of course"]


LEASE = {"tenant": "Mara Voss", "start_date": "2025-06-01", "monthly_rent_eur": 490}
DEPTH = (
    "Pools like this are usually 3 metres deep. No, the text gives another figure.\n</think>\n\n"
)


@pytest.mark.parametrize(
    ("reply", "wrong", "count"),
    [
        (json.dumps(LEASE), "490", 3),
        (f"```json\n{json.dumps(LEASE, indent=2)}\n```", "490", 3),
        (f"{DEPTH}The pool is 2.6 metres deep.", "2.6 metres", 1),
    ],
)
def test_report_has_the_claim_at_fault(reply, wrong, count):
    report = Detector(preset="fast").check(reply, sources=[DOCUMENT])
    assert len(report.sentences) == count and wrong in report.sentences[-1].text


# Only words have a "ж", so that markup is told from them without the code under test.
WORD = st.sampled_from(["жa", "Жeж", "ж42", "ж.", "Ж?", "ж:", "__ж__", "Step 1 ж", "Thanks for ж!"])
WORDS = st.lists(WORD, min_size=1, max_size=15).map(" ".join)
VALUES = st.recursive(
    WORDS | st.integers(0, 9) | st.none(),
    lambda value: st.lists(value, max_size=3) | st.dictionaries(st.sampled_from("abc"), value),
    max_leaves=4,
)
RECORD = st.builds(
    lambda value, indent, cut: json.dumps({"k": value}, ensure_ascii=False, indent=indent)[:cut],
    VALUES,
    st.sampled_from([None, 1]),
    st.none() | st.integers(0, 60),
)
MARKS = [
    "\n",
    "\r\n",
    "\r",
    "\n\n",
    " ",
    "\n- ",
    "\n1. ",
    "\n> ",
    "\n## ",
    "**",
    "`",
    '"',
    "|",
    ": ",
]
MARKS += ["\n```\n", "\n```json\n", "\n```python\n", "\n```text\n", "\n~~~\n", "\n``` t ", "]", "}"]
MARKS += ["<think>", "</think>", "\n\n| h | i |\n|---|---|\n| ", "[](", ")", "\\", "\n[", "\n{"]
REPLIES = st.lists(st.sampled_from(MARKS) | WORDS | RECORD.map("\n{}\n".format), max_size=12)


@settings(max_examples=400)
@given(REPLIES.map("".join), st.sampled_from([find_claims, all_statements]))
def test_every_word_lies_in_one_claim_or_in_one_part_that_is_left_out(reply, find):
    claims = find(reply, "Is it so?")
    counts = [0] * len(reply)
    for part in (*claims, *left_out(reply, claims)):
        assert 0 <= part.start < part.end <= len(reply)
        for place in range(part.start, part.end):
            counts[place] += 1
    assert max(counts, default=0) <= 1
    assert all(count for count, char in zip(counts, reply, strict=True) if char in "жЖ")


def without_offsets(report):
    sentences = [(one.text, one.score, one.kind, one.signals) for one in report.sentences]
    quoted = [evidence.text for one in report.sentences for evidence in one.evidence]
    return report.score, report.signals, report.warnings, report.attention, sentences, quoted


@pytest.mark.parametrize("thought", OPENINGS, ids=["whole", "unopened"])
@pytest.mark.parametrize("evidence", ["sources", "history", "samples"])
def test_reasoning_changes_no_score(detector, thought, evidence):
    def check(opening):
        turns = [("user", QUESTION), ("assistant", opening + RIGHT)]
        known = {
            "sources": [DOCUMENT],
            "history": [{"role": role, "content": text} for role, text in turns],
            "samples": [opening + RIGHT, opening],
        }
        return detector.check(opening + WRONG, prompt=QUESTION, **{evidence: known[evidence]})

    report = check(thought)
    assert without_offsets(report) == without_offsets(check(""))
    (sentence,) = report.sentences
    assert sentence.start == len(thought) and sentence.evidence
    for one in sentence.evidence:
        given = DOCUMENT if evidence == "sources" else thought + RIGHT
        assert given[one.start : one.end] == one.text


def test_tokens_of_reasoning_change_no_uncertainty():
    detector = Detector(preset="paper", signals=["uncertainty"], proxy=None)

    def uncertainty(reply):
        logprobs = [{"token": char, "logprob": -0.5} for char in reply]
        return detector.check(reply, logprobs=logprobs).signals["uncertainty"]

    assert uncertainty(OPENINGS[0] + RIGHT) == uncertainty(RIGHT)


def test_neither_long_reasoning_nor_code_decides_the_language():
    german = "Die Fähre fährt jeden Morgen um acht Uhr und nimmt auch Fahrräder mit."
    assert language_of(f"{'I think that it is so. ' * 1000}</think>{german}", None, []) == "other"
    assert language_of(f"```python\nx = 1  # {german * 9}\n```\nIt sets the x.", None, []) == "en"


def test_reasoning_beside_a_call_does_not_make_the_prompt_a_new_turn():
    call = {"id": "1", "type": "function", "function": {"name": "seats", "arguments": "{}"}}
    history = [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": OPENINGS[0], "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": RIGHT},
    ]
    exchange = Exchange.parse({"response": RIGHT, "prompt": QUESTION, "history": history})
    assert [item.text for item in collect_evidence(exchange).items] == [QUESTION, RIGHT]


def test_report_on_a_withheld_reply_quotes_nothing_that_was_left_out():
    reply = f"<think>secret</think>Thanks for the secret! {WRONG}\n```python\nsecret = 1\n```"
    guard = Guard(Detector(preset="fast"), on_flagged="fallback", fallback=SORRY)
    result = guard.run(lambda _: reply, [{"role": "user", "content": QUESTION}], [DOCUMENT])
    assert result.withheld and len(result.report.left_out) == 3
    assert "secret" not in json.dumps(result.metadata) + result.report._repr_html_()


@pytest.fixture
def run(monkeypatch, capsys):
    def call(replies, *options):
        rows = "".join(
            json.dumps({"response": one, "sources": [DOCUMENT]}) + "\n" for one in replies
        )
        monkeypatch.setattr(
            sys, "argv", ["halu-guard", "check", "--preset=fast", *map(str, options)]
        )
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(rows.encode())))
        with pytest.raises(SystemExit):
            main()
        return capsys.readouterr().out

    return call


SHOWN = {
    WITH_CODE: "2 lines of code",
    OPENINGS[1] + RIGHT: "the model's reasoning",
    "Hello! Anything else?": "2 sentences without a claim",
    "```sh\nls\n```\nEnjoy!": "1 line of code, 1 sentence without a claim",
    f"Hello! {RIGHT}": "",
    "": "",
}


@pytest.mark.parametrize(("reply", "shown"), SHOWN.items())
def test_terminal_names_what_was_not_checked_but_not_courtesies_beside_claims(run, reply, shown):
    lines = [line.partition("not checked: ")[2].strip() for line in run([reply]).splitlines()]
    assert "".join(lines) == shown


def test_table_names_what_was_not_checked_and_the_counts_own_up_to_code(run, tmp_path):
    path = tmp_path / "table.csv"
    assert "Code was not checked (2 of 6)." in run(SHOWN, "--csv", path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [row["not_checked"] for row in csv.DictReader(file)] == list(SHOWN.values())


def test_page_shows_each_part_with_its_reason():
    reply = OPENINGS[0] + WITH_CODE
    sentence = claim(RIGHT, start=reply.index(RIGHT), supported=True)
    report = checked(sentence, left_out=left_out(reply, find_claims(reply)))
    assert list(passages(report, reply)) == [
        Unchecked(OPENINGS[0], "The model's reasoning"),
        Unchecked("Hello!", "No claim"),
        sentence,
        Unchecked("seats = 1\n\nprint(seats)", "Code"),
    ]
    page = Page("logs")
    page.add(report, {"response": reply})
    html = "".join(page.chunks())
    assert "<b>Not checked:</b> 2 lines of code, the model" in html
    assert "Code, so not checked." in html


def test_notebook_counts_code_by_the_block_since_it_has_no_reply():
    report = unscored(left_out=left_out("```sh\nls\npwd\n```", []))
    assert "Left out: 1 block of code." in report._repr_html_()
