"""Real clients and the examples, against SmolLM2 behind an OpenAI-compatible server on loopback."""

import asyncio
import importlib
import re
import subprocess
import sys

import llm_server
import pytest
from ferry import DOCUMENT, QUESTION
from langchain_openai import ChatOpenAI
from llama_index.llms.openai_like import OpenAILike
from scripted_llama_index import index_of

from halu_guard import Detector, Guard
from halu_guard_langchain import GuardedChatModel
from halu_guard_llama_index import GuardedChatEngine, GuardedQueryEngine

UNANSWERED = "Who built the ferry, and when?"


@pytest.fixture(scope="module")
def server():
    with llm_server.local_server() as endpoint:
        yield endpoint


def assert_is_about(report, text):
    assert (report["status"], report["basis"][0]) == ("checked", "sources")
    assert all(text[one["start"] : one["end"]] == one["text"] for one in report["sentences"])


@pytest.mark.parametrize("mode", ["hold", "pass"])
def test_chat_openai_is_guarded(server, mode):
    client = ChatOpenAI(
        model=server.model, base_url=server.url, api_key=server.key, temperature=0, max_tokens=24
    )
    # What the small model makes up differs between processors, and is sometimes vague.
    model = GuardedChatModel(client, Guard(Detector(threshold=0.1), max_attempts=2, stream=mode))

    async def streamed():
        return [chunk async for chunk in model.astream(f"{DOCUMENT}\n\n{UNANSWERED}")]

    for first, *rest in (
        list(model.stream(f"{DOCUMENT}\n\n{UNANSWERED}")),
        asyncio.run(streamed()),
    ):
        whole = sum(rest, first)
        report = whole.response_metadata["halu_guard"]
        assert_is_about(report, whole.text)
        assert len(rest) > 3
        assert report["attempts"] == 2 if mode == "hold" else report["flagged"]
    message = model.invoke(f"{DOCUMENT}\n\n{QUESTION}")
    assert_is_about(message.response_metadata["halu_guard"], message.text)


@pytest.mark.parametrize("mode", ["hold", "pass"])
def test_openai_like_is_guarded(server, detector, mode):
    llm = OpenAILike(
        model=server.model,
        api_base=server.url,
        api_key=server.key,
        is_chat_model=True,
        temperature=0,
        max_tokens=24,
    )
    guard, index = Guard(detector, max_attempts=2, stream=mode), index_of(DOCUMENT)
    # The model may well decline here, so this guard flags whatever it says.
    strict = Guard(Detector(threshold=0), max_attempts=2, stream=mode)
    engine = GuardedQueryEngine(index.as_query_engine(llm=llm, streaming=True), strict)
    response = engine.query(UNANSWERED)
    text = "".join(response.response_gen)
    report = response.metadata["halu_guard"]
    assert_is_about(report, text)
    assert report["attempts"] == 2 if mode == "hold" else report["flagged"]
    chat = GuardedChatEngine(index.as_chat_engine(chat_mode="context", llm=llm), guard)

    async def streamed():
        reply = await chat.astream_chat(QUESTION)
        return "".join([token async for token in reply.async_response_gen()]), reply

    text, reply = asyncio.run(streamed())
    assert_is_about(reply.metadata["halu_guard"], text)
    assert [message.content for message in chat.chat_history] == [QUESTION, text.strip()]


@pytest.mark.parametrize("name", ["langchain_rag", "llama_index_rag"])
def test_example_reports_on_each_answer(server, capsys, name):
    importlib.import_module(name).main(server)
    outcomes = re.findall(r"halu-guard: .*\((\w+) after", capsys.readouterr().out)
    assert len(outcomes) == 2 and "error" not in outcomes


def test_example_runs_as_a_program_on_the_server_that_its_arguments_name(server):
    program = llm_server.__file__.replace("llm_server", "chatbot")
    command = [sys.executable, program, "--model", server.model, "--base-url", server.url]
    out = subprocess.check_output(command, text=True)
    assert out.count("halu-guard: ") == 2 and "(error" not in out
