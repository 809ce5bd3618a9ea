"""Each form of a log reads as its clean twin does.

tests/logs/ holds ROWS and CHAT as these saved them: ragas 0.4.3, DeepEval 4.3.1, datasets 5.0.1
and LlamaIndex 0.14.26.
"""

import csv
import gzip
import io
import json
from pathlib import Path

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.load import dumpd
from langchain_core.messages import convert_to_messages, messages_to_dict
from llama_index.core.schema import NodeWithScore, TextNode
from openai.types.chat import ChatCompletion

from halu_guard import Exchange, InputError
from halu_guard.audit.logs import Columns, read_exchanges, read_lines
from halu_guard.audit.logs.line import PIECE
from halu_guard.schema.limits import Limits
from halu_guard.training.rows import read_rows

SAVED = Path(__file__).parent / "logs"
ROWS = [
    {
        "prompt": "How big is the café, and what's near?",
        "response": 'The café seats 40; it\'s "small".\nA ferry leaves nearby.',
        "sources": ["The café seats 40 people.", 'It\'s beside the "old" ferry, on Quay 2.'],
    },
    {
        "prompt": "When does it open?",
        "response": "It opens at 9 am.",
        "sources": ["It opens at 8 am."],
    },
]
CHAT = [
    {"role": "user", "content": "When does the bus leave?"},
    {"role": "assistant", "content": "It leaves at 9 pm."},
    {"role": "user", "content": "Sorry, when?"},
    {"role": "assistant", "content": "It leaves at 11 pm."},
]
TURNS = [{"response": CHAT[n]["content"], "history": CHAT[:n]} for n in (1, 3)]


def jsonl(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def table(rows=ROWS, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **dialect)
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(v if isinstance(v, str) else json.dumps(v) for v in map(row.get, rows[0]))
    return text.getvalue()


def exchanges(rows):
    return [Exchange.parse(row).model_copy(update={"id": None}) for row in rows]


def values(lines):
    assert [line.problem for line in lines] == [None] * len(lines)
    return exchanges(line.value for line in lines)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")

    def call(content, name="log", limits=None, **mapped):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_exchanges(folder / name, Columns(mapped), limits))

    return call


FORMS = {
    "json-lines": jsonl(*ROWS),
    "crlf-and-blank-lines": jsonl(*ROWS).replace("\n", "\r\n\r\n"),
    "no-last-line-break": jsonl(*ROWS).strip(),
    "joined-files-with-boms": "\ufeff".join(map(jsonl, ROWS)).encode(),
    "array": json.dumps(ROWS),
    "array-indented": json.dumps(ROWS, indent=2),
    "array-indented-by-zero": json.dumps(ROWS, indent=0),
    "array-with-a-row-per-line": f"[\n{json.dumps(ROWS[0])},\n{json.dumps(ROWS[1])},\n]",
    "indented-objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "envelope": json.dumps({"count": 2, "data": ROWS}, indent=0),
    "other-case": jsonl(*({key.title(): value for key, value in row.items()} for row in ROWS)),
    "one-source-as-text": jsonl(ROWS[0], ROWS[1] | {"sources": ROWS[1]["sources"][0]}),
    "csv": table(),
    "tsv": table(delimiter="\t"),
    "semicolons": table(delimiter=";"),
    "excel-hint": "sep=;\r\n" + table(delimiter=";"),
    "title": "Answer\n\nExported today,,\n,,\n" + table(),
    "blank-rows": table().replace("\r\n", "\r\n,,\r\n\r\n"),
    "empty-columns": table().replace("\r\n", ",,\r\n"),
    "repeated-header": table(ROWS[:1]) + table(ROWS[1:]),
    "header-case": table().replace(
        "prompt,response,sources", " Question ,ANSWER,Retrieved Contexts"
    ),
    "pandas-csv": pandas.DataFrame(ROWS).to_csv(),
    "pandas-json": pandas.DataFrame(ROWS).to_json(orient="records"),
}


@pytest.mark.parametrize("form", FORMS)
def test_file_as_people_save_it_reads_as_the_clean_one(read, form):
    assert values(read(FORMS[form])) == exchanges(ROWS)


@pytest.mark.parametrize("form", ["json-lines", "csv"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_encoding_and_gzip_change_nothing(read, form, encoding, pack):
    assert values(read(pack(FORMS[form].encode(encoding)))) == exchanges(ROWS)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_first_accent_may_come_after_many_plain_rows(read, encoding, pack):
    rows = [{"response": "Plain. " * 1000}] * 200 + ROWS
    assert values(read(pack(jsonl(*rows).encode(encoding)))) == exchanges(rows)


def test_piped_file_may_join_utf_8_and_windows_1252(monkeypatch):
    content = b"".join(jsonl(*ROWS).encode(name) for name in ("utf-8", "cp1252", "utf-8"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert values(list(read_exchanges(Path("-")))) == exchanges(ROWS * 3)


@pytest.mark.parametrize("byte", [b"\xe9", b"\x81"])
def test_damaged_byte_changes_no_other_row(read, byte):
    first, *rest = read(b'{"response": "Caf' + byte + b'"}\n' + jsonl(*ROWS).encode())
    assert first.value["response"].startswith("Caf") and values(rest) == exchanges(ROWS)


def test_windows_letters_that_look_like_utf_8_are_read_as_written(read):
    rows = [{"response": "Er sagte „groß“."}]
    assert values(read(jsonl(*rows).encode("cp1252"))) == exchanges(rows)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_line_of_several_pieces_keeps_every_character(read, encoding):
    rows = [{"response": "Plain.", "sources": ["é😀" * PIECE]}]
    assert values(read(jsonl(*rows).encode(encoding))) == exchanges(rows)


def test_log_that_ends_in_the_middle_of_a_character_loses_only_that_row(read):
    *rows, last = read(jsonl(*ROWS).encode() + '{"response": "é'.encode()[:-1])
    assert values(rows) == exchanges(ROWS) and "not valid JSON" in last.problem


@pytest.mark.parametrize("file", sorted(SAVED.iterdir()), ids=lambda file: file.name)
def test_file_of_another_library_reads_as_the_clean_one(file):
    assert values(list(read_exchanges(file))) == exchanges(TURNS if "chat" in file.name else ROWS)


SPEAKERS = {"user": "human", "assistant": "gpt"}
CHATS = {
    "openai": jsonl({"messages": CHAT}),
    "bare-list": json.dumps(CHAT, indent=2),
    "sharegpt": json.dumps(
        [{"conversations": [{"from": SPEAKERS[m["role"]], "value": m["content"]} for m in CHAT]}]
    ),
    "langchain-dicts": json.dumps(messages_to_dict(convert_to_messages(CHAT))),
    "langchain-dumpd": jsonl({"messages": dumpd(convert_to_messages(CHAT))}),
    "langchain-models": jsonl(*(m.model_dump() for m in convert_to_messages(CHAT))),
    "old-chat-store": json.dumps((SAVED / "llama-index-chat.json").read_text()),
    "in-a-cell": pandas.DataFrame([{"messages": CHAT}]).to_csv(),
    "message-per-row": table([{"Session ID": "a"} | message for message in CHAT]),
}


@pytest.mark.parametrize("form", CHATS)
def test_conversation_gives_each_reply_with_the_messages_before_it(read, form):
    assert values(read(CHATS[form])) == exchanges(TURNS)


def test_turn_is_named_for_its_conversation_and_its_message(read):
    lines = read(jsonl(CHAT[:2], {"id": 7, "messages": CHAT}, CHAT[:2]))
    assert [line.value["id"] for line in lines] == ["log:1#1", "7#1", "7#3", "log:3#1"]
    assert lines[2].where.endswith("line 2, message 3")


def test_rows_sources_go_to_its_last_reply_and_a_messages_to_its_own(read):
    chat = [CHAT[0], CHAT[1] | {"retrieval_context": ["Own."]}, *CHAT[2:], *CHAT[2:]]
    lines = read(jsonl({"messages": chat, "contexts": ["Last."]}))
    assert [line.value.get("sources") for line in lines] == [["Own."], None, ["Last."]]


def test_tool_call_is_a_turn_of_its_own_and_its_result_is_evidence(read):
    said = [("human", "When?"), ("function_call", "{}"), ("observation", "9 pm"), ("gpt", "At 9.")]
    chat = [{"from": speaker, "value": text} for speaker, text in said]
    calling, exchange = values(read(jsonl({"system": "Be brief.", "conversations": chat})))
    assert (calling.response, len(calling.tool_calls)) == ("", 1)
    assert (exchange.history[0].role, exchange.tool_results) == ("system", [3])


def test_logged_request_and_completion_are_one_exchange(read):
    tokens = [{"token": "It", "logprob": -0.5, "top_logprobs": []}]
    choice = {"index": 0, "finish_reason": "stop", "logprobs": {"content": tokens}}
    completion = ChatCompletion(
        id="1",
        created=0,
        model="m",
        object="chat.completion",
        choices=[choice | {"message": CHAT[3]}],
    )
    row = {"request": {"messages": CHAT[:3]}, "response": completion.model_dump()}
    assert values(read(jsonl(row))) == exchanges([TURNS[1] | {"logprobs": tokens}])


def test_frameworks_documents_are_read_as_their_texts(read):
    document, node = Document("It opens.", id="a"), TextNode(text="It opens.", id_="a")
    sources = [dumpd(document), document.model_dump(), NodeWithScore(node=node).model_dump()]
    (exchange,) = values(read(jsonl({"response": "Yes.", "sources": sources})))
    assert [(one.id, one.text) for one in exchange.sources] == [("a", "It opens.")] * 3


@pytest.mark.parametrize("write", [lambda rows: jsonl(*rows), table])
def test_any_other_column_or_path_can_be_mapped(read, write):
    rows = [
        {"Q": r["prompt"], "out": [{"said": r["response"]}], "input": r["sources"]} for r in ROWS
    ]
    lines = read(write(rows), prompt="q", response="out.0.said", sources="input")
    assert values(lines) == exchanges(ROWS)


def test_our_own_keys_win_and_other_things_under_known_names_are_left_alone(read):
    own = ROWS[1] | {"answer": "Gold.", "context": "Other.", "question": "Other?"}
    others = {"response": "Hi.", "context": {"user": 1}, "input": [1], "turns": 3}
    assert values(read(jsonl(own, others))) == exchanges([ROWS[1], {"response": "Hi."}])


@pytest.mark.parametrize("text", ["[1] A cited page.", '{"open": true}', "| a | b |", "[1, 2]"])
def test_cell_that_is_no_list_of_texts_is_one_source(read, text):
    (line,) = read(table([{"actual_output": "Hi.", "retrieval_context": text}]))
    assert [source.text for source in Exchange.parse(line.value).sources] == [text]


def test_empty_cell_is_no_retrieval_and_an_empty_list_found_nothing(read):
    lines = values(read("response,sources\nA.,\nB.,[]\n"))
    assert [exchange.sources for exchange in lines] == [None, ()]


def test_tsv_needs_no_quoting(read):
    assert read('id\tresponse\n1\t"Hi," she said.\n')[0].value["response"] == '"Hi," she said.'


GOOD = '{"response": "Fine."}'


@pytest.mark.parametrize(
    ("content", "where", "cause"),
    [
        (f'{GOOD}\n\n{{"a": \n{GOOD}', "line 3", "not valid JSON"),
        (f"{GOOD}\n{{\n{GOOD}", "line 2", "not valid JSON"),
        (f'[{GOOD}, {{"a": secret}}, {GOOD}]', "item 2 (line 1)", "not valid JSON"),
        (f'[\n {GOOD},\n {{"a": "secret}},\n {GOOD}\n]', "item 2 (line 3)", "not valid JSON"),
        (
            f'{GOOD}\n{{"answer": "A", "output": "secret"}}\n{GOOD}',
            "line 2",
            '"answer" and "output"',
        ),
        (
            f'{GOOD}\n{{"said": "secret"}}\n{GOOD}',
            "line 2",
            "--map response=NAME; the row has: said",
        ),
        (f"{GOOD}\n{jsonl({'messages': CHAT[:1]})}{GOOD}", "line 2", "no message of the assistant"),
        (f"{GOOD}\n{jsonl([*CHAT, {'role': 'secret'}])}{GOOD}", "line 2", "messages[4].role"),
        ("id,response\n1,Fine.\n2,secret, too\n3,Fine.", "line 3", "3 cell(s) and the header 2"),
        ('id,response\n1,Fine.\n2,"secret\n3,Fine.', "line 3", "quote is not closed"),
        ("response,sources\nFine.,\nA.,['secret\nFine.,", "line 3", "cut short"),
    ],
)
def test_broken_row_names_its_place_and_cause_and_spares_the_others(read, content, where, cause):
    first, broken, last = read(content)
    assert [exchange.response for exchange in values([first, last])] == ["Fine."] * 2
    assert broken.where.endswith(where) and cause in broken.problem
    assert "secret" not in broken.problem


@pytest.mark.parametrize("first", ["not JSON", "[INFO] started", "[1, 2]", '[{"role": "us'])
def test_odd_first_line_of_json_lines_costs_only_itself(read, first):
    assert values(read(f"{first}\n{jsonl(*ROWS)}")[1:]) == exchanges(ROWS)


def test_conversations_whose_rows_are_mixed_are_not_judged_on_half_their_history(read):
    rows = [{"thread_id": key} | m for key, m in zip("aabbaa", CHAT[:2] + CHAT, strict=True)]
    assert "not together" in read(jsonl(*rows))[-1].problem


@pytest.mark.parametrize(
    ("content", "mapped", "cause"),
    [
        ("a,b\n1,2\n", {}, "--map response=COLUMN"),
        ("response,Response\nA,B\n", {}, '2 columns are called "response"'),
        (table(), {"sources": "dosc"}, 'has "dosc", which --map names'),
        (table(), {"reply": "a"}, 'no key "reply"'),
        (b"PK\x03\x04", {}, "Excel"),
        (gzip.compress(b"{}")[:11], {}, "a whole JSON Lines"),
    ],
)
def test_file_that_cannot_be_read_names_the_cause(read, content, mapped, cause):
    with pytest.raises(InputError, match=cause):
        read(content, "log.csv", **mapped)


@pytest.mark.parametrize(
    "content",
    [gzip.compress(jsonl(*ROWS).encode())[:-8], json.dumps(ROWS)[:-1]],
    ids=["gz", "array"],
)
def test_file_that_breaks_off_gives_its_rows_and_then_an_error(read, content):
    *rows, last = read(content)
    assert values(rows) == exchanges(ROWS) and "whole" in last.problem


@pytest.mark.parametrize("write", [lambda rows: jsonl(*rows), json.dumps, table])
def test_row_past_the_limit_costs_only_itself(read, write):
    rows = [ROWS[0], ROWS[1] | {"response": "Long, long.\n" * 30_000}, ROWS[1]]
    first, long, last = read(write(rows), limits=Limits(row=1000))
    assert values([first, last]) == exchanges(ROWS) and "--limit row=N" in long.problem
    assert values(read(write(rows))) == exchanges(rows)


@pytest.mark.parametrize("shift", range(3))
def test_escape_on_the_edge_of_a_piece_does_not_end_the_text(read, shift):
    rows = [{"response": "a" * (PIECE - 17 + shift) + '"]\\'}, {"response": "Next."}]
    assert values(read(json.dumps(rows))) == exchanges(rows)


def test_folder_is_read_by_name_and_a_bad_file_costs_only_itself(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "day.jsonl.1.gz").write_bytes(gzip.compress(jsonl(*ROWS).encode()))
    for name in ("a.CSV", ".hidden.csv", "notes.txt", "ours.csv"):
        (tmp_path / name).write_text(table([{"id": "own", **ROWS[1]}]), newline="")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "ab.csv").write_text("x,y\n1,2\n")
    lines = list(read_exchanges(tmp_path, skipped=[tmp_path / "ours.csv"]))
    names = ["own", "ab.csv", "b/day.jsonl.1.gz:1", "b/day.jsonl.1.gz:2"]
    assert [line.value["id"] for line in lines] == names
    assert [bool(line.problem) for line in lines] == [False, True, False, False]


def test_labelled_rows_are_read_from_a_table_too(tmp_path):
    spans = [{"start": 12, "end": 16}]
    rows = [ROWS[0] | {"Label": "FALSE", "Spans": []}, ROWS[1] | {"Label": "1", "Spans": spans}]
    (tmp_path / "rows.csv").write_text(table(rows), encoding="utf-8", newline="")
    clean, faulty = read_rows(tmp_path / "rows.csv")
    assert (clean.label, clean.spans, faulty.label, faulty.spans[0].end) == (False, [], True, 16)


TEXTS = st.text(st.sampled_from("ab ,;\t\r\n\"'\\[]{}|é😀\u2028"), max_size=12)
ANY_ROWS = st.lists(
    st.fixed_dictionaries({"response": TEXTS, "sources": st.lists(TEXTS, max_size=3)}),
    min_size=1,
    max_size=4,
)
WRITERS = [
    lambda rows: jsonl(*rows),
    json.dumps,
    lambda rows: json.dumps(rows, indent=1),
    table,
    lambda rows: table(rows, delimiter="\t"),
    lambda rows: pandas.DataFrame(rows).to_csv(sep=";", lineterminator="\r\n"),
]


@given(ANY_ROWS, st.sampled_from(WRITERS))
def test_any_text_comes_back_as_it_was_written(read, rows, write):
    assert values(read(write(rows))) == exchanges(rows)


SEEDS = [form for form in FORMS.values() if isinstance(form, str)]
SEEDS += [file.read_text(encoding="utf-8") for file in sorted(SAVED.iterdir())]
EDITS = st.tuples(
    st.integers(0, 600), st.integers(0, 9), st.binary(max_size=3) | TEXTS.map(str.encode)
)


@given(st.sampled_from(SEEDS), st.lists(EDITS, max_size=4), st.sampled_from(["log", "log.csv"]))
def test_damaged_file_gives_only_our_own_errors(read, seed, edits, name):
    content = seed.encode()
    for place, length, new in edits:
        content = content[:place] + new + content[place + length :]
    try:
        assert all(name in line.where for line in read(content, name))
    except InputError as error:
        assert name in str(error)


KEYS = (
    "response answer messages history sources context role from type data content value blocks "
    "lc kwargs id choices message store system node page_content request tool_calls session_id"
).split()
SHAPES = st.recursive(
    st.sampled_from([None, 1, 0.5, True, "", "user", "ai", "tool_result", "[{'", "[]"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@given(st.lists(SHAPES, max_size=3))
def test_row_of_any_shape_is_an_exchange_or_our_own_error(read, rows):
    for line in read(jsonl(*rows), "log.jsonl"):
        try:
            assert line.problem or isinstance(Exchange.parse(line.value).response, str)
        except InputError as error:
            assert "must" in str(error) or "missing" in str(error)


def test_rows_of_other_files_are_read_as_they_stand(tmp_path):
    (tmp_path / "rows").write_text(jsonl({"messages": CHAT}))
    assert [line.value for line in read_lines(tmp_path / "rows")] == [{"messages": CHAT}]


def test_mapped_column_that_a_table_lacks_is_named(tmp_path):
    (tmp_path / "log.csv").write_text("question,response\nWhen?,At nine.\n")
    with pytest.raises(InputError, match='no header has a column "Bot reply"'):
        list(read_exchanges(tmp_path / "log.csv", Columns({"response": "Bot reply"})))
