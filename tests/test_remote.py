"""`RemoteDetector`: the same reports as in this process, and no pass when the server fails."""

import asyncio
import datetime
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import anthropic.types
import pytest
import scripted_langchain
from ferry import DOCUMENT, QUESTION, RIGHT, SORRY, WRONG
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from scripted_detector import ScriptedDetector
from serving import PATIENCE, HeldDetector, client_of, impostor, nobody_home, served, until
from streaming_apps import APPS, MESSAGES, App

from halu_guard import Exchange, Guard, GuardError, InputError, ModelError, RemoteDetector
from halu_guard.plugin import passage_conflicts
from halu_guard.schema import wire
from halu_guard.schema.deadline import wait_until
from halu_guard_langchain import HallucinationCallbackHandler
from halu_guard_llama_index import HallucinationEvaluator

TESTS = Path(__file__).parent
HELD = "We hold on to 12 seats."


def timetable(route: str) -> str:
    """When the ferry leaves."""


def of_sdks():
    """A cited reply with a call, to a prompt that holds a document and an image."""
    note = {"type": "char_location", "cited_text": RIGHT, "document_index": 0}
    note |= {"document_title": "Ferry", "start_char_index": 0, "end_char_index": 27}
    blocks = [
        anthropic.types.TextBlock(type="text", text="🙂 Good news: "),
        anthropic.types.TextBlock(type="text", text=WRONG, citations=[note]),
        anthropic.types.ToolUseBlock(type="tool_use", id="b", name="timetable", input={"route": 9}),
    ]
    attached = {"type": "text", "media_type": "text/plain", "data": DOCUMENT}
    return {
        "response": blocks,
        "prompt": [
            {"type": "document", "title": "Ferry", "source": attached},
            {"type": "image", "source": {"type": "url", "url": "https://shop.example/a.png"}},
            {"type": "text", "text": QUESTION},
        ],
        "history": [
            HumanMessage("When does route F2 leave?"),
            AIMessage("", tool_calls=[{"id": "a", "name": "timetable", "args": {"route": "F2"}}]),
            ToolMessage("No such route.", tool_call_id="a", status="error"),
            AIMessage("I could not find it."),
        ],
        "sources": [{"text": DOCUMENT, "id": 3, "metadata": {"title": "Ferry", "pool": object()}}],
        "tools": [timetable],
    }


def as_received(exchange):
    return wire.unpack(json.loads(wire.pack(exchange, None)))[0]


def whole(exchange):
    sources = [(one.text, one.id, one.names) for one in exchange.sources or ()]
    fields = dict(exchange) | {"sources": exchange.sources and sources}
    return fields, exchange.prompt_message, exchange.is_retry


@pytest.fixture(scope="module")
def scripted():
    with served(HeldDetector(row=20_000, reply=200)) as server:
        yield server


def test_every_form_of_input_reaches_the_server_whole():
    files = (TESTS / "cases").glob("*.jsonl")
    rows = [json.loads(line) for path in files for line in path.read_bytes().splitlines()]
    logprobs = [{"token": "a", "logprob": 0, "bytes": [97], "top_logprobs": [{"logprob": -1e999}]}]
    rows += [
        of_sdks(),
        {"response": "a", "prompt": "", "logprobs": logprobs, "samples": ["b"], "id": "7"},
        {"response": "", "sources": [], "history": [], "tools": [], "tool_calls": []},
        {"response": "\ud83d\ude00 \0", "sources": [{"on": datetime.date(2024, 3, 4)}, "\udc00"]},
        {"tool_calls": [{"name": "\ud83d", "arguments": {"\udc00": [2**70, 1.0, None]}}]},
    ]
    exchanges = [Exchange.parse(row) for row in rows if "response" in row or "tool_calls" in row]
    assert len(exchanges) > 50
    for exchange in (*exchanges, exchanges[0].as_retry()):
        assert whole(as_received(exchange)) == whole(exchange)


def test_reports_equal_those_in_this_process(server, detector):
    remote, row = RemoteDetector(server.url), of_sdks()
    report = detector.check(**row)
    assert report.tool_calls[0].flagged and report.sentences[-1].evidence and report.warnings
    assert remote.check(**row) == asyncio.run(remote.acheck(**row)) == report
    rows = [
        {"id": "bad", "response": 5},
        {"id": 2, "response": f"Look \ud83d\ude00 \udc00 here: {WRONG}", "sources": [DOCUMENT]},
        {"response": "Thank you!", "context": DOCUMENT},
        {"id": 4, "response": "a" * 100_001},
    ]
    expected = detector.check_many(rows)
    assert remote.check_many(iter(rows)) == expected
    assert [one.status for one in expected] == ["error", "checked", "no_claims", "error"]


def test_conversations_and_other_signals_equal_those_in_this_process(server, detector):
    remote = RemoteDetector(server.url)
    messages = [HumanMessage(QUESTION), AIMessage(RIGHT), HumanMessage("Sorry?"), AIMessage(WRONG)]
    audit = detector.check_conversation(messages)
    assert audit.flagged and remote.check_conversation(messages) == audit
    passages = [("a", RIGHT), ("b", WRONG)]
    conflicts = passage_conflicts(passages, QUESTION, [], detector)
    assert passage_conflicts(passages, QUESTION, [], remote) == conflicts
    with pytest.raises(InputError, match="No trained head"):
        remote.with_signals(["arithmetic"]).check(WRONG, sources=[DOCUMENT])
    assert remote.check(WRONG, sources=[DOCUMENT]).flagged


@pytest.mark.parametrize("name", APPS)
@pytest.mark.parametrize("mode", ["hold", "sentences"])
def test_guard_and_plug_ins_stream_as_with_a_local_detector(scripted, name, mode):
    local, remote = (
        App(name).ask(Guard(detector, stream=mode), f"Dogs travel free. {WRONG}", RIGHT)
        for detector in (ScriptedDetector(), RemoteDetector(scripted.url))
    )
    assert (remote.text, remote.stored, remote.report) == (local.text, local.stored, local.report)
    assert remote.text.endswith(RIGHT) and remote.report["attempts"] == 2


def test_plug_ins_that_only_watch_take_it(scripted):
    remote, reports = RemoteDetector(scripted.url), []
    handler = HallucinationCallbackHandler(remote, on_report=reports.append)
    scripted_langchain.Scripted(replies=[WRONG]).invoke(QUESTION, {"callbacks": [handler]})
    assert [report.flagged for report in reports] == [True]
    result = HallucinationEvaluator(remote).evaluate(QUESTION, WRONG, [DOCUMENT])
    assert (result.passing, result.invalid_result) == (False, False)


def test_guard_around_it_imports_neither_torch_nor_spacy(scripted):
    program = f"""
import sys
from halu_guard import Guard, RemoteDetector
from halu_guard.plugin import passage_conflicts

remote, replies = RemoteDetector({scripted.url!r}), iter([{WRONG!r}] + ["It holds 120."] * 9)
guard = Guard(remote, stream="sentences", samples=2)
print(*guard.stream(lambda _: iter([next(replies)]), {MESSAGES!r}))
print(guard.run(lambda _: next(replies), {MESSAGES!r}).report.passed)
print(passage_conflicts([("a", {WRONG!r})], "Who?", [], remote)[0]["status"])
print({{"torch", "spacy", "transformers", "fastapi"}} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.splitlines() == ["It holds 120.", "True", "checked", "set()"]


def test_server_prepares_only_while_it_is_idle():
    with served() as server, ThreadPoolExecutor() as pool:
        remote, prepared = RemoteDetector(server.url), server.detector.prepared
        remote.prepare(Exchange(response="First"))
        held = pool.submit(remote.check, HELD)
        until(lambda: server.detector.holding)
        remote.prepare(Exchange(response="Second"))
        server.detector.release.set()
        assert held.result().passed
    assert [exchange.response for exchange in prepared[1:]] == ["First"]


def test_endless_work_ahead_holds_up_neither_checks_nor_the_stop(monkeypatch):
    monkeypatch.setattr("halu_guard.server.queue._WAIT_FOR_WORK_AHEAD", 0.01)
    with served() as server:
        server.detector.prepare = lambda _: wait_until(threading.Event().wait)
        remote = RemoteDetector(server.url)
        remote.prepare(Exchange(response=""))
        assert remote.check(RIGHT).passed


def test_token_is_sent_kept_in_a_pickle_and_never_shown(monkeypatch):
    with served(token="open-sesame") as server:
        wrong = RemoteDetector(server.url, token="other-secret")
        report = wrong.check(RIGHT)
        assert not report.passed and "refused the token" in report.error.message
        assert "other-secret" not in report.model_dump_json() + repr(wrong)
        with pytest.raises(ModelError, match="refused the token"):
            wrong.load()
        monkeypatch.setenv("HALU_GUARD_TOKEN", "open-sesame")
        guard = Guard(RemoteDetector(f"{server.url}/"))
        monkeypatch.delenv("HALU_GUARD_TOKEN")
        assert pickle.loads(pickle.dumps(guard)).run(lambda _: RIGHT, MESSAGES).report.passed


def failures(remote, text=RIGHT):
    """The one message with which each way of checking fails."""
    audit = remote.check_conversation([AIMessage(text)])
    reports = [remote.check(text), asyncio.run(remote.acheck(text)), *audit.turns]
    reports += remote.check_many([{"response": text}] * 2)
    assert not audit.passed
    assert {(one.status, one.passed, one.error.code) for one in reports} == {
        ("error", False, "server_unavailable")
    }
    return reports[0].error.message


def test_server_that_is_down_is_an_error():
    with nobody_home() as url:
        assert f"{url} gave no answer" in failures(RemoteDetector(url))


def test_server_that_is_slow_or_full_is_an_error():
    with served(queue=1) as server, ThreadPoolExecutor() as pool:
        pool.submit(RemoteDetector(server.url).check, HELD)
        until(lambda: server.detector.holding)
        assert "queue is full" in failures(RemoteDetector(server.url))
        server.detector.release.set()
    with served() as server:
        assert "within 0.05 seconds" in failures(RemoteDetector(server.url, timeout=0.05), HELD)


def test_server_stops_a_check_that_nobody_waits_for():
    async def cancelled():
        task = asyncio.create_task(remote.acheck(HELD))
        await asyncio.to_thread(until, lambda: server.detector.holding)
        task.cancel()

    with served(concurrency=1) as server:
        remote = RemoteDetector(server.url, timeout=10 * PATIENCE)
        asyncio.run(cancelled())
        result = Guard(remote, timeout=0.5).run(lambda _: HELD, MESSAGES)
        assert result.report.error.code == "timeout"
        assert RemoteDetector(server.url).check(RIGHT).passed
        assert [exchange.response for exchange in server.detector.checked] == [RIGHT]


@pytest.mark.parametrize(
    ("status", "body"),
    [(200, b"<html>"), (200, b'{"passed": true}'), (204, b""), (422, b"[]"), (307, b"")],
)
def test_another_programs_answer_is_an_error_and_no_redirect_is_followed(status, body):
    with impostor(status, body, location="/elsewhere") as other:
        failures(RemoteDetector(f"{other.url}/guard"))
    assert set(other.paths) == {"/guard/v1/parsed/check"}


def test_loopback_is_never_reached_through_a_proxy(scripted, monkeypatch):
    with impostor(502) as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for url in (scripted.url, scripted.url.replace("127.0.0.1", "localhost")):
            assert RemoteDetector(url).check(RIGHT).passed
            assert asyncio.run(RemoteDetector(url).acheck(RIGHT)).passed
    assert not proxy.paths


def test_bad_input_is_raised_as_by_a_detector(scripted):
    remote = RemoteDetector(scripted.url)
    for known, cause in [
        ({"response": 5}, '"response" must be'),
        ({"response": "a" * 201}, "the limit is 200"),
        ({"response": RIGHT, "sources": ["a" * 8_000_000]}, "the limit is 20,000"),
    ]:
        with pytest.raises(InputError, match=cause):
            remote.check(**known)
        with pytest.raises(InputError, match=cause):
            asyncio.run(remote.acheck(**known))
    with pytest.raises(TypeError, match="'source'"):
        asyncio.run(remote.acheck(RIGHT, source=[DOCUMENT]))
    with pytest.raises(InputError, match="has no signal"):
        remote.with_signals(["nothing"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            ("url", url)
            for url in (None, "", "localhost:8000", "ftp://localhost", "http://[::1]:x")
        ),
        *(("url", url) for url in ("http://me:secret@localhost", "http://localhost:99999")),
        *(("timeout", timeout) for timeout in (0, None, "5", True, float("nan"))),
        *(("token", token) for token in ("a secret", "secret\r\nHost: x", "sécret", 5)),
    ],
)
def test_bad_argument_is_refused_without_showing_a_secret(name, value):
    with pytest.raises(InputError, match=name) as raised:
        RemoteDetector(**{"url": "http://localhost:8000", name: value})
    assert "secret" not in str(raised.value)


@contextmanager
def in_a_process():
    command = [sys.executable, TESTS / "serving.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process, ThreadPoolExecutor() as pool:
        try:
            process.url = re.search(r"http\S+\d", read(process, "Listening"))[0]
            yield process, RemoteDetector(process.url), pool
        finally:
            process.kill()


def read(process, word):
    return next(line for line in process.stdout if word in line)


def test_guard_follows_on_error_when_the_server_is_killed_in_mid_request():
    with in_a_process() as (process, remote, pool):
        runs = []
        for action, fallback in (("annotate", None), ("fallback", SORRY), ("raise", None)):
            guard = Guard(remote, on_error=action, fallback=fallback)
            runs.append(pool.submit(guard.run, lambda _: HELD, MESSAGES))
            read(process, "holding")
        process.kill()
        annotated, replaced = (run.result(PATIENCE) for run in runs[:2])
        assert isinstance(runs[2].exception(PATIENCE), GuardError)
    assert (annotated.text, replaced.text) == (HELD, SORRY)
    for result in (annotated, replaced):
        assert (result.report.passed, result.report.error.code) == (False, "server_unavailable")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to catch.")
def test_sigterm_finishes_the_requests_in_hand():
    with in_a_process() as (process, remote, pool):
        held = pool.submit(remote.check, HELD)
        read(process, "holding")
        process.send_signal(signal.SIGTERM)
        assert "Requests in hand: 1" in read(process, "Stopping")
        process.send_signal(signal.SIGTERM)
        process.stdin.close()
        assert held.result(PATIENCE).passed and process.wait(PATIENCE) == 0


def test_log_holds_nothing_that_a_client_sent():
    with in_a_process() as (process, remote, _), client_of(process.url) as http:
        assert remote.check("Zanzibar has 450 seats.").flagged
        http.post("/v1/check?Zanzibar", json={"response": ["Zanzibar"]})
        http.get("/Zanzibar")
        process.terminate()
        log = process.stdout.read()
    assert "POST /v1/check 422" in log and "Zanzibar" not in log
