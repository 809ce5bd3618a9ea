"""A reviewer from a server, on the command line, and from each framework's model."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import scripted_langchain
import scripted_llama_index
from ferry import DOCUMENT, QUESTION, RIGHT, WRONG
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.output_parsers import StrOutputParser
from llama_index.core.callbacks import CallbackManager, LlamaDebugHandler
from llama_index.core.llms import ChatMessage
from llama_index.core.llms.callbacks import llm_chat_callback
from scripted_reviewer import answer, data_in, text_of, unsure  # noqa: F401
from serving import impostor
from test_cli import run  # noqa: F401

import halu_guard_langchain
import halu_guard_llama_index
from halu_guard import Detector, Guard, InputError, ModelError, OpenAIReviewer
from halu_guard.schema.deadline import Deadline
from halu_guard_llama_index.recording import Recording

pytestmark = pytest.mark.usefixtures("unsure")

CLEARS = text_of(answer("supported", RIGHT))
MESSAGES = [{"role": "user", "content": "Hello"}]
ROW = json.dumps({"response": WRONG, "prompt": QUESTION, "sources": [DOCUMENT], "label": 0})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        if not self.server.may_answer.is_set():
            self.server.may_answer.wait(10)
            return
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(self.server.body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("HALU_GUARD_REVIEWER_KEY", "sk-secret\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.may_answer = [], 200, threading.Event()
        server.body = json.dumps({"choices": [{"message": {"content": CLEARS}}]})
        server.url = f"http://127.0.0.1:{server.server_port}/v1/"
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.may_answer.set()
        server.shutdown()


def test_command_line_asks_the_server_and_shows_who_decided(run, server):  # noqa: F811
    options = ["--reviewer", server.url, "--reviewer-model", "big"]
    status, out, _ = run("check", *options, "--reviewer-option", "temperature=0", stdin=ROW)
    ((path, key, body),) = server.requests
    assert (path, key) == ("/v1/chat/completions", "Bearer sk-secret")
    assert (body["model"], body["temperature"]) == ("big", 0)
    assert data_in(body["messages"])["claims"] == [{"claim": 1, "text": WRONG}]
    assert status == 0 and f"✓ {WRONG}" in out and "decided by the reviewer" in out


def test_eval_takes_a_reviewer(run, server, tmp_path):  # noqa: F811
    (tmp_path / "rows.jsonl").write_text(ROW)
    options = ["--reviewer", server.url, "--reviewer-model", "big"]
    assert run("eval", tmp_path / "rows.jsonl", *options)[0] == 0
    assert len(server.requests) == 1


def test_eval_says_that_its_reviewer_failed(run, server, tmp_path):  # noqa: F811
    (tmp_path / "rows.jsonl").write_text(ROW)
    server.status = 401
    options = ["--reviewer", server.url, "--reviewer-model", "big", "--json"]
    _, out, err = run("eval", tmp_path / "rows.jsonl", *options)
    assert "Warning (1 of 1): The reviewer failed" in err and "Warning" not in out


def test_reviewer_on_this_machine_is_never_reached_through_a_proxy(server, monkeypatch):
    with impostor(502) as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert OpenAIReviewer(server.url, "big")(MESSAGES) == CLEARS
    assert not proxy.paths


def test_run_resumes_only_with_the_same_reviewer_and_facts(run, tmp_path, server):  # noqa: F811
    facts, log, out = (tmp_path / name for name in ("facts.txt", "log.jsonl", "out.jsonl"))
    log.write_text('{"id": 1}')
    facts.write_text("Dogs travel free.")
    reviewer = ["--reviewer", server.url, "--reviewer-model", "big"]

    def resumes(*options):
        return "Cannot resume" not in run("check", log, "--out", out, *options)[2]

    assert resumes(*reviewer, "--facts", facts)
    assert resumes(*reviewer, "--facts", facts, "--reviewer-timeout", "5")
    assert not resumes(*reviewer, "--facts", facts, "--reviewer-option", "seed=1")
    assert not resumes(*reviewer[:3], "small", "--facts", facts)
    assert not resumes("--facts", facts) and not resumes(*reviewer)
    facts.write_text("Dogs pay half.")
    assert not resumes(*reviewer, "--facts", facts)


@pytest.mark.parametrize(
    ("status", "body", "cure"),
    [
        (401, "sk-secret is wrong", "Set HALU_GUARD_REVIEWER_KEY"),
        (500, "", "status 500"),
        (200, "<html>", "no chat completion"),
        (200, '{"choices": [{"message": {"content": null}}]}', "no chat completion"),
        (307, "", "status 307"),
    ],
)
def test_servers_failure_names_its_cause_and_the_key_goes_nowhere(server, status, body, cure):
    server.status, server.body = status, body
    with pytest.raises(ModelError, match=cure) as raised:
        OpenAIReviewer(server.url, "big")(MESSAGES)
    assert "secret" not in str(raised.value)
    assert len(server.requests) == 1


def test_slow_server_is_given_up(server):
    server.may_answer.clear()
    with pytest.raises(ModelError, match="ReadTimeout"):
        OpenAIReviewer(server.url, "big", timeout=0.3)(MESSAGES)
    with pytest.raises(ModelError, match="ReadTimeout"):
        Deadline(0.3).run(lambda: OpenAIReviewer(server.url, "big")(MESSAGES))


@pytest.mark.parametrize(
    "changes",
    [
        {"url": "file:///answers"},
        {"url": "127.0.0.1:8000"},
        {"url": "http://me:secret@127.0.0.1/v1"},
        {"url": "http://127.0.0.1:port/v1"},
        {"model": ""},
        {"timeout": 0},
        {"options": {"stream": True}},
    ],
)
def test_bad_settings_are_refused_before_any_request(changes):
    with pytest.raises(InputError, match="reviewer's"):
        OpenAIReviewer(**{"url": "http://127.0.0.1/v1", "model": "big"} | changes)


def test_url_needs_a_model(run, server):  # noqa: F811
    status, _, err = run("check", "--reviewer", server.url, stdin=ROW)
    assert status == 2 and "--reviewer-model" in err


class Starts(BaseCallbackHandler):
    def __init__(self):
        self.count = 0

    def on_chat_model_start(self, *_, **__):
        self.count += 1


def test_langchain_reviewer_is_unseen_unguarded_and_has_no_tools():
    own, chains = Starts(), Starts()
    second = scripted_langchain.Scripted(replies=[CLEARS], callbacks=[own])
    guarded = halu_guard_langchain.GuardedChatModel(second.bind(seed=7), Guard(on_flagged="raise"))
    reviewer = halu_guard_langchain.as_reviewer(guarded.bind(tools=[{"type": "function"}]))
    model = halu_guard_langchain.GuardedChatModel(
        scripted_langchain.Scripted(replies=[WRONG]), Guard(Detector(reviewer=reviewer))
    )
    config = {"callbacks": [chains], "configurable": {"halu_guard_sources": [DOCUMENT]}}
    assert "".join((model | StrOutputParser()).stream(QUESTION, config)) == WRONG
    ((messages, options),) = second.calls
    assert ([one.type for one in messages], options) == (["system", "human"], {"seed": 7})
    assert (own.count, chains.count) == (0, 1)


class Announcing(scripted_llama_index.Scripted):
    @llm_chat_callback()
    def chat(self, messages, **options):
        return super().chat(messages, **options)


def test_llama_index_reviewer_is_seen_by_no_callback_and_no_engine():
    handler = LlamaDebugHandler(print_trace_on_end=False)
    llm = Announcing(replies=[CLEARS], callback_manager=CallbackManager([handler]))
    guard = Guard(Detector(reviewer=halu_guard_llama_index.as_reviewer(llm)))
    engine = scripted_llama_index.index_of(DOCUMENT).as_query_engine(
        llm=scripted_llama_index.Scripted(replies=[WRONG])
    )
    response = halu_guard_llama_index.GuardedQueryEngine(engine, guard).query(QUESTION)
    assert response.metadata["halu_guard"]["sentences"][0]["decided_by"] == "reviewer"
    recording = Recording()
    with recording.active():
        assert halu_guard_llama_index.as_reviewer(llm)(MESSAGES) == CLEARS
        assert (recording.calls, handler.get_events()) == ({}, [])
        llm.chat([ChatMessage("Hello")])
    assert recording.calls and handler.get_events()


@pytest.mark.parametrize("plugin", [halu_guard_langchain, halu_guard_llama_index])
def test_adapter_takes_only_its_frameworks_model(plugin):
    with pytest.raises(InputError, match="function from messages to text"):
        plugin.as_reviewer("big")
