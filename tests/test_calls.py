"""A call is held to its tool and its evidence, and the verdict reaches every output."""

import asyncio
import csv
import json
import socket
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reports import checked, claim, evidence
from rich.console import Console

from halu_guard import InputError, Report
from halu_guard.audit.logs import read_exchanges
from halu_guard.cli import main
from halu_guard.cli.render import render

ASKED = [{"role": "user", "content": "Where is order 88231?"}]


def tool(properties, **more):
    schema = {"type": "object", "properties": properties, **more}
    return {"type": "function", "function": {"name": "get_order", "parameters": schema}}


def call(arguments, name="get_order"):
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": "c1", "type": "function", "function": {"name": name, "arguments": written}}


ORDER = tool({"order_id": {"type": "string"}, "note": {"type": "string"}}, required=["order_id"])
RIGHT, WRONG = call({"order_id": "88231"}), call({"order_id": "77120"})
CHAT = [
    *ASKED,
    {"role": "assistant", "content": None, "tool_calls": [WRONG]},
    {"role": "tool", "tool_call_id": "c1", "content": "Error: 77120 not found"},
    {"role": "assistant", "content": None, "tool_calls": [RIGHT]},
]


@pytest.fixture
def check(detector):
    def run(*calls, tools=(ORDER,), history=ASKED, **known):
        return detector.check("", history=history, tool_calls=calls, tools=tools, **known)

    return run


def test_reply_of_calls_alone_is_checked_and_each_argument_has_its_verdict(check):
    report = check(call({"order_id": "88231", "note": "Asked twice"}))
    assert (report.status, report.passed, report.score) == ("checked", True, 0)
    number, note = report.tool_calls[0].arguments
    (found,) = number.evidence
    assert number.supported and ASKED[found.index]["content"][found.start : found.end] == "88231"
    assert (note.path, note.flagged, note.supported) == ("note", False, False)


def test_one_flagged_call_flags_the_reply(check):
    report = check(RIGHT, WRONG)
    assert [one.flagged for one in report.tool_calls] == [False, True]
    assert (report.flagged, report.passed, report.kind) == (True, False, "invented_argument")
    assert report.score >= report.threshold and not report.calibrated


def test_async_and_batch_checks_take_calls(detector):
    known = {"history": ASKED, "tool_calls": [WRONG], "tools": [ORDER]}
    assert asyncio.run(detector.acheck("", **known)).flagged
    assert detector.check_many([known])[0].flagged


def test_offsets_of_evidence_hold_through_accents_and_escapes(check):
    source = json.dumps({"note": "Straße\nZoë", "guest": "Zoë Müller"})
    report = check(call({"guest_name": "Zoe Muller"}), tools=None, sources=[source])
    (found,) = report.tool_calls[0].arguments[0].evidence
    assert json.loads(f'"{source[found.start : found.end]}"') == "Zoë Müller"


@pytest.mark.parametrize(
    ("made", "reason"),
    [
        (call({}, "get_orders"), 'There is no tool "get_orders"; there are: get_order.'),
        (call('{"order_id": "88'), "not a valid JSON object"),
        (call({}), "'order_id' is a required property"),
        (call({"order_id": 88231}), "is not of type 'string'"),
        (call({"order_id": "88231", "rush": True}), 'The tool has no argument "rush"'),
        (call([1]), "is not of type 'object'"),
    ],
)
def test_call_that_does_not_fit_its_tool_is_flagged(check, made, reason):
    assert reason in check(made).tool_calls[0].reason


def test_any_tool_is_unknown_only_if_all_were_listed(check):
    assert check(RIGHT, tools=[]).flagged
    assert check(RIGHT, tools=None).passed
    assert check(RIGHT, tools=[{"type": "mcp", "server_label": "shop"}]).passed


def test_custom_tool_takes_plain_text_and_a_bare_tool_takes_nothing(check):
    assert check(call("print(1)", "run"), tools=[{"type": "custom", "name": "run"}]).passed
    assert check(call(""), tools=[tool({})]).passed


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        ({"type": "STRING", "nullable": True}, None, 3),
        ({"type": "float", "minimum": 0, "exclusiveMinimum": True}, 0.5, 0),
        ({"type": "array", "items": [{"type": "integer"}], "maxItems": "1"}, [1], [1, 1]),
        ({"type": "array", "enum": ["a", "b"]}, ["a"], ["c"]),
        ({"type": "string", "default": None, "required": True}, None, 1),
        ({"type": "string", "pattern": r"^\p{L}+$"}, "é", "1"),
        ({"$ref": "#/$defs/Size"}, "s", "xl"),
    ],
)
def test_dialects_of_schemas_are_understood(check, schema, right, wrong):
    tools = [tool({"option": schema}, **{"$defs": {"Size": {"enum": ["s", "m"]}}})]
    assert check(call({"option": right}), tools=tools).passed
    assert check(call({"option": wrong}), tools=tools).tool_calls[0].arguments[-1].flagged


@pytest.mark.parametrize(
    "broken",
    [
        tool({"order_id": {"type": "text"}}),
        tool({"order_id": {"pattern": "("}}),
        tool({"order_id": {"$ref": "#/properties/order_id"}}),
        tool({"order_id": {}}, required="order_id"),
        tool(["order_id"]),
    ],
)
def test_broken_schema_is_no_pass_and_no_fault_of_the_call(check, broken):
    report = check(RIGHT, tools=[broken])
    assert (report.passed, report.flagged, report.error.code) == (False, False, "bad_schema")
    assert check(WRONG, tools=[broken]).flagged


def test_remote_reference_is_never_fetched(check):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/order.json"
        assert check(RIGHT, tools=[tool({"order_id": {"$ref": address}})]).error
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("schema", "is_backed"),
    [
        ({"enum": ["77120"]}, True),
        ({"const": "77120"}, True),
        ({"default": "77120"}, True),
        ({"description": "Use 77120 for the standing order."}, True),
        ({"description": "The order's id, such as '77120'."}, False),
        ({"examples": ["77120"]}, False),
    ],
)
def test_schema_gives_its_values_but_not_its_examples(check, schema, is_backed):
    (argument,) = check(WRONG, tools=[tool({"order_id": schema})]).tool_calls[0].arguments
    assert (argument.supported, argument.flagged) == (is_backed, not is_backed)


@pytest.mark.parametrize(
    ("description", "verdict"),
    [("In cents.", (False, True)), ("", (False, False)), ("In dollars.", (True, False))],
)
def test_hundredfold_amount_is_right_only_for_a_tool_that_takes_cents(check, description, verdict):
    asked = [{"role": "user", "content": "Send Ann 50 dollars."}]
    tools = [tool({"amount": {"description": description}})]
    (argument,) = check(call({"amount": 5000}), tools=tools, history=asked).tool_calls[0].arguments
    assert (argument.flagged, argument.supported) == verdict


def test_key_in_place_of_its_value_is_not_backed_by_the_description(check):
    tools = [tool({"order_id": {"description": "The order id."}})]
    assert check(call({"order_id": "order_id"}), tools=tools).flagged


def test_value_that_may_stand_in_an_image_is_unverified(check):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    report = check(WRONG, history=[{"role": "user", "content": [image]}])
    assert report.passed and not report.tool_calls[0].arguments[0].supported
    assert [warning.code for warning in report.warnings] == ["evidence_not_read"]


def test_call_without_a_conversation_says_that_nothing_was_compared(check):
    report = check(WRONG, history=None)
    assert report.passed and report.warnings[0].code == "arguments_not_compared"


def test_arguments_past_a_limit_are_refused(check):
    with pytest.raises(InputError, match="10,001 values"):
        check(call({"rows": [0] * 10_001}))


KEYS = st.sampled_from(["id", "amount", "city", "first_name", "date", "body", "quantity", ""])
TEXTS = st.text() | st.text("0123456789٣-+:/.@ TZ(ß\\ud800", max_size=22) | st.dates().map(str)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(KEYS, VALUES, min_size=1), st.text())
def test_any_arguments_get_a_report_that_can_be_stored(detector, arguments, said):
    report = detector.check("", prompt=f"{said} today is 2026-03-10", tool_calls=[call(arguments)])
    assert Report.model_validate_json(report.model_dump_json()).status == "checked"


def test_conversation_checks_each_call_against_what_came_before(detector):
    report = detector.check_conversation(CHAT, tools=[ORDER])
    assert [(turn.id, turn.flagged) for turn in report.turns] == [(1, True), (3, False)]


GEMINI = {"config": {"tools": [{"function_declarations": [ORDER["function"]]}]}}
REPLY = {"choices": [{"message": CHAT[1]}]}
LOGS = {
    "row": {"history": ASKED, "tool_calls": [WRONG], "tools": [ORDER]},
    "conversation": {"messages": CHAT[:2], "tools": [ORDER]},
    "request": {"request": {"messages": ASKED, "tools": [ORDER]}, "response": REPLY},
    "gemini": {"request": {"contents": ASKED, **GEMINI}, "response": REPLY},
    "bedrock": {"messages": CHAT[:2], "toolConfig": {"tools": [{"toolSpec": ORDER["function"]}]}},
    "langsmith": {
        "inputs": {"messages": ASKED},
        "outputs": REPLY,
        "extra": {"invocation_params": {"tools": [ORDER]}},
    },
    "langfuse": {
        "traceId": "t",
        "input": [*ASKED, {"role": "tool", "content": ORDER}],
        "output": CHAT[1],
    },
    "opentelemetry": {
        "gen_ai.input.messages": json.dumps(ASKED),
        "gen_ai.output.messages": json.dumps([CHAT[1]]),
        "gen_ai.tool.definitions": json.dumps([ORDER]),
    },
}


@pytest.mark.parametrize("form", LOGS)
def test_calls_and_tools_are_read_from_logs(detector, tmp_path, form):
    (tmp_path / "log.jsonl").write_text(json.dumps(LOGS[form]))
    (line,) = read_exchanges(tmp_path / "log.jsonl")
    assert "get_order" in json.dumps(line.value["tools"])
    assert detector.check_many([line.value])[0].kind == "invented_argument"


def test_table_holds_calls_as_json_and_other_columns_of_those_names_are_ignored(tmp_path):
    with (tmp_path / "log.csv").open("w", newline="") as file:
        rows = [["", json.dumps([WRONG]), json.dumps([ORDER])], ["Hello.", "2", "search, maps"]]
        csv.writer(file).writerows([["response", "Tool calls", "tools"], *rows])
    first, second = (line.value for line in read_exchanges(tmp_path / "log.csv"))
    assert (first["tool_calls"], first["tools"]) == ([WRONG], [ORDER])
    assert not {"tool_calls", "tools"} & second.keys()


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["halu-guard", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, capsys.readouterr().out

    return command


def test_command_shows_a_flagged_call_in_the_terminal_and_the_table(run):
    Path("log.jsonl").write_text(json.dumps({"id": "chat", "messages": CHAT, "tools": [ORDER]}))
    status, shown = run("check log.jsonl --fail-on-flag")
    assert status == 1 and "1 flagged, 1 not flagged" in shown
    assert '✗ calls get_order(order_id="77120")' in shown and "was not given" in shown
    run("check log.jsonl --csv table.csv")
    first, _ = csv.DictReader(Path("table.csv").read_text(encoding="utf-8-sig").splitlines())
    assert first["flagged_sentences"] == 'get_order(order_id="77120")'


def test_labelled_conversation_needs_no_label_on_a_bare_call(run):
    last = {"role": "assistant", "content": "Hello!"}
    Path("log.jsonl").write_text(json.dumps({"messages": [*CHAT[:3], last], "label": 0}))
    Path("reports.jsonl").write_text(run("check log.jsonl --json")[1])
    status, shown = run("eval log.jsonl --reports reports.jsonl --json")
    assert (status, json.loads(shown.splitlines()[0])["count"]) == (0, 1)


def test_page_marks_the_flagged_argument_and_keeps_it_text(check):
    card = check(call({"order_id": "<b>77120</b>"}, "<i>get</i>"))._repr_html_()
    assert "<mark>&#34;&lt;b&gt;77120" in card and "<i>get" not in card


def test_call_is_shown_beside_the_claim_that_rests_on_it():
    fetched = evidence("shipped", "history", call='get_order(id="A-17")')
    report = checked(claim("It has shipped.", supported=True, evidence=[fetched]))
    console = Console(record=True)
    console.print(render(report, "reply", None))
    assert 'from get_order(id="A-17")' in console.export_text()
    assert "get_order(id=&#34;A-17&#34;)" in report._repr_html_()


def test_reply_that_passes_on_an_invented_number_is_flagged_with_the_call(detector):
    history = [
        {"role": "user", "content": "Can someone ring me back?"},
        {"role": "assistant", "tool_calls": [call({"phone": "555-0199"}, "ring")]},
        {"role": "tool", "tool_call_id": "c1", "content": '{"booked": "555-0199"}'},
    ]
    (sentence,) = detector.check("A call to 555-0199 is booked.", history=history).sentences
    assert sentence.kind == "invented_argument"
    assert sentence.evidence[0].call == 'ring(phone="555-0199")'


@pytest.mark.parametrize(
    "asked, arguments, is_invented",
    [
        ("Text me the receipt.", {"phone": "000-000-0000"}, True),
        ("Text me the receipt.", {"phone": "+1-555-000-0000"}, True),
        ("My account is 9876543210.", {"account_id": "876543210"}, True),
        ("Text it to +1 415 555 0123.", {"phone": "415-555-0123"}, False),
        ("Install React 18.2.0.", {"package": "react@18.2.0"}, False),
    ],
)
def test_look_alike_of_a_number_or_an_address(detector, asked, arguments, is_invented):
    assert detector.check("", prompt=asked, tool_calls=[call(arguments)]).flagged == is_invented


def test_null_is_right_for_an_optional_choice(check):
    offered = tool({"units": {"type": ["string", "null"], "enum": ["metric", "imperial"]}})
    assert check(call({"units": None}), tools=[offered]).passed


def test_langchains_tool_of_one_text_takes_it_under_any_name(check):
    from langchain_core.tools import Tool

    offered = Tool(name="get_order", func=str, description="Finds an order.")
    assert check(call({"__arg1": "88231"}), tools=[offered]).passed


def test_web_search_of_an_earlier_turn_excuses_no_value(check):
    searched = {"type": "web_search_call", "id": "w", "status": "completed"}
    before = [
        {"role": "user", "content": "Any news?"},
        searched,
        {"role": "assistant", "content": "No."},
    ]
    assert check(WRONG, history=[*before, *ASKED]).flagged


def test_unusable_schema_is_an_error_also_beside_flagged_words(detector):
    broken = tool({"order_id": {"$ref": "#/$defs/gone"}})
    known = {"history": ASKED, "sources": ["Write to help@shop.example."], "tools": [broken]}
    report = detector.check("Write to care@shop.example.", tool_calls=[RIGHT], **known)
    assert report.error.code == "bad_schema" and report.sentences[0].flagged
