"""Logged requests, traces and batch results read as the exchange that they hold."""

import json

import pandas
import pytest
from anthropic.types.messages import MessageBatchIndividualResponse
from google.genai import types as gemini
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel, FakeListLLM
from langchain_core.load import dumpd
from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from test_replies import claude, completion, generated, response

from halu_guard import Exchange
from halu_guard.annotate.evidence import collect_evidence
from halu_guard.audit.logs import Columns, read_exchanges

RULE, ASKED, SAID = "Be brief.", "Is it open?", "It opens."
SYSTEM, USER = {"role": "system", "content": RULE}, {"role": "user", "content": ASKED}
ASSISTANT = {"role": "assistant", "content": SAID}
CLAUDE = claude({"type": "text", "text": SAID}).model_dump()
GEMINI = generated().model_dump(mode="json", by_alias=True, exclude_none=True)
COMPLETION = completion().model_dump()
BEDROCK = {"output": {"message": {"role": "assistant", "content": [{"text": SAID}]}}}
CONTENTS = [gemini.UserContent(ASKED).model_dump()]


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_table(rows):
    cells = [
        {key: json.dumps(v) if isinstance(v, dict | list) else v for key, v in row.items()}
        for row in rows
    ]
    return pandas.DataFrame(cells).to_csv(index=False)


WRITERS = [as_json_lines, as_table, lambda rows: json.dumps({"data": rows, "meta": {}})]


@pytest.fixture
def read(tmp_path):
    def call(*rows, write=as_json_lines, **mapped):
        (tmp_path / "log").write_text(write(list(rows)), encoding="utf-8")
        lines = list(read_exchanges(tmp_path / "log", Columns(mapped)))
        # Rows travel to Ray's workers as JSON.
        assert all(json.dumps(line.value) for line in lines)
        return [line.problem or Exchange.parse(line.value) for line in lines]

    return call


def gist(exchange):
    turns = collect_evidence(exchange, finds_pasted=False).turns
    return [(turn.role, turn.text) for turn in turns], exchange.response


def langfuse(given, returned, kind="GENERATION"):
    cells = {"input": json.dumps(given), "output": json.dumps(returned)}
    return {"id": "o1", "traceId": "t1", "type": kind, "name": "chat", **cells}


def langsmith(runnable, given):
    """The run as LangChain's tracer records it."""
    runs = RunCollectorCallbackHandler(_schema_format="original+chat")
    runnable.invoke(given, {"callbacks": [runs]})
    (run,) = runs.traced_runs
    row = {
        "id": str(run.id),
        "run_type": run.run_type,
        "inputs": run.inputs,
        "outputs": run.outputs,
    }
    return json.loads(json.dumps(row, default=dumpd))


def text(content):
    return [{"type": "text", "content": content}]


SPAN = {
    "gen_ai.system_instructions": json.dumps(text(RULE)),
    "gen_ai.input.messages": json.dumps([{"role": "user", "parts": text(ASKED)}]),
    "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": text(SAID)}]),
}
WITH_SYSTEM = {
    "anthropic-conversation": {
        "system": [{"type": "text", "text": RULE}],
        "messages": [USER, ASSISTANT],
    },
    "beside-history": {"system": RULE, "history": [USER], "response": SAID},
    "anthropic-request": {"request": {"system": RULE, "messages": [USER]}, "response": CLAUDE},
    "responses-request": {
        "request": {"instructions": RULE, "input": ASKED},
        "response": response().model_dump(),
    },
    "responses-echo": {"input": [USER], "response": response(instructions=RULE).model_dump()},
    "responses-flat": {
        "instructions": RULE,
        "input": ASKED,
        "output": response().model_dump()["output"],
    },
    "gemini-request": {
        "request": {"systemInstruction": {"parts": [{"text": RULE}]}, "contents": CONTENTS},
        "response": GEMINI,
    },
    "gemini-sdk": {
        "config": {"system_instruction": RULE},
        "contents": CONTENTS,
        "response": GEMINI,
    },
    "bedrock-request": {
        "request": {"system": [{"text": RULE}], "messages": [USER]},
        "response": BEDROCK,
    },
    "langfuse": langfuse([SYSTEM, USER], ASSISTANT),
    "langfuse-with-tools": langfuse({"messages": [SYSTEM, USER], "tools": []}, COMPLETION),
    "langfuse-langchain": langfuse(
        [
            SYSTEM,
            USER,
            {"role": "tool", "content": {"type": "function", "function": {"name": "a"}}},
        ],
        ASSISTANT,
    ),
    "langfuse-encoded-twice": langfuse(json.dumps([SYSTEM, USER]), json.dumps(ASSISTANT)),
    "json-texts": {"input": json.dumps([SYSTEM, USER]), "output": json.dumps(ASSISTANT)},
    "langsmith-model": langsmith(FakeListChatModel(responses=[SAID]), [SYSTEM, USER]),
    "langsmith-sdk": {"inputs": {"messages": [SYSTEM, USER], "model": "m"}, "outputs": COMPLETION},
    "langsmith-graph": langsmith(
        RunnableLambda(lambda s: {"messages": convert_to_messages([*s["messages"], ASSISTANT])}),
        {"messages": [SYSTEM, USER]},
    ),
    "langsmith-graph-step": langsmith(
        RunnableLambda(lambda _: {"messages": convert_to_messages([ASSISTANT])}),
        {"messages": [SYSTEM, USER]},
    ),
    "opentelemetry": SPAN,
}
WITH_PROMPT = {
    "langfuse-texts": langfuse(ASKED, SAID),
    "langfuse-function": langfuse({"args": [ASKED], "kwargs": {}}, SAID, "SPAN"),
    "langfuse-keywords": langfuse({"args": [], "kwargs": {"query": ASKED}}, {"answer": SAID}),
    "langsmith-llm": langsmith(FakeListLLM(responses=[SAID]), ASKED),
    "langsmith-chain": langsmith(RunnableLambda(lambda _: SAID), {"question": ASKED}),
    "langsmith-own-names": langsmith(RunnableLambda(lambda _: {"result": SAID}), {"topic": ASKED}),
    "own-reply-beside-a-trace": {"query": ASKED, "answer": SAID, "outputs": {"tokens": 3}},
    "system-is-a-models-name": {"system": "model-b", "prompt": ASKED, "response": SAID},
}


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("form", WITH_SYSTEM | WITH_PROMPT)
def test_logged_call_is_one_exchange(read, form, write):
    (exchange,) = read((WITH_SYSTEM | WITH_PROMPT)[form], write=write)
    opening = [("system", RULE)] if form in WITH_SYSTEM else []
    assert gist(exchange) == ([*opening, ("user", ASKED)], SAID)


def test_span_is_read_from_its_attributes(read):
    (exchange,) = read({"span_id": "s1", "attributes": SPAN})
    assert (exchange.id, exchange.question, exchange.response) == ("s1", ASKED, SAID)


def test_documents_of_a_traced_chain_are_its_sources(read):
    chain = RunnableLambda(lambda given: given | {"context": [Document("Open.")], "answer": SAID})
    (exchange,) = read(langsmith(chain, {"input": ASKED}))
    assert (gist(exchange), exchange.sources[0].text) == (([("user", ASKED)], SAID), "Open.")


@pytest.mark.parametrize(
    "row", [{"output": '{"kg": 7, "to": "Oslo"}'}, langfuse("", {"kg": 7, "to": "Oslo"})]
)
def test_structured_answer_stays_the_reply(read, row):
    assert read(row)[0].response == '{"kg": 7, "to": "Oslo"}'


def test_run_of_a_tool_is_no_reply_and_a_failed_run_is_an_error(read):
    hours = tool("hours", description="Opening hours")(lambda day: "Open.")
    rows = [langsmith(hours, {"day": "Monday"}), langfuse({}, "Open.", "TOOL")]
    (problem,) = read(*rows, {"run_type": "llm", "inputs": {"input": ASKED}, "outputs": None})
    assert "no output" in problem


def test_map_still_names_a_path_in_the_row_as_it_was_written(read):
    row = {"inputs": {"question": ASKED, "notes": ["Open."]}, "outputs": {"a": SAID, "b": "No."}}
    (exchange,) = read(row, response="outputs.a", sources="inputs.notes")
    assert (gist(exchange), exchange.sources[0].text) == (([("user", ASKED)], SAID), "Open.")


def anthropic_batch(**result):
    return MessageBatchIndividualResponse(custom_id="r1", result=result).model_dump()


OPENAI_BATCH = {"id": "batch_req_1", "custom_id": "r1", "error": None}


@pytest.mark.parametrize(
    "row",
    [
        OPENAI_BATCH | {"response": {"status_code": 200, "body": COMPLETION}},
        OPENAI_BATCH | {"response": {"status_code": 200, "body": response().model_dump()}},
        anthropic_batch(type="succeeded", message=CLAUDE),
        {"key": "r1", "response": GEMINI},
        {"recordId": "r1", "modelInput": {"messages": [USER]}, "modelOutput": CLAUDE},
        COMPLETION | {"id": "r1"},
    ],
)
def test_batch_result_is_its_reply_under_the_users_id(read, row):
    (exchange,) = read(row)
    assert (exchange.id, exchange.response) == ("r1", SAID)


@pytest.mark.parametrize(
    "row",
    [
        OPENAI_BATCH | {"response": None, "error": {"code": "batch_expired"}},
        OPENAI_BATCH | {"response": {"status_code": 429, "body": {"error": {"code": "a"}}}},
        anthropic_batch(type="expired"),
        {"key": "r1", "error": {"code": 8}},
    ],
)
def test_failed_request_of_a_batch_is_an_error_and_no_empty_reply(read, row):
    assert "no reply for this request" in read(row)[0]


def test_responses_items_are_a_conversation_whose_last_message_is_the_reply(read):
    found = {"type": "file_search_call", "id": "s", "results": [{"text": "Open."}]}
    items = [USER, *response(found).model_dump()["output"]]
    for (exchange,) in (read({"messages": items}), read(*items)):
        assert gist(exchange) == ([("user", ASKED), ("tool", "Open.")], SAID)


def test_result_in_the_replys_own_message_is_evidence_and_no_claim(read):
    result = {"type": "mcp_tool_result", "tool_use_id": "s", "content": "Open."}
    reply = {"role": "assistant", "content": [result, {"type": "text", "text": SAID}]}
    (exchange,) = read({"messages": [USER, reply]})
    assert gist(exchange) == ([("user", ASKED), ("tool", "Open.")], SAID)
