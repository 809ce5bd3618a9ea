"""The HTTP service, on real sockets."""

import json
import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
import typer.main
from ferry import DOCUMENT, QUESTION, RIGHT, WRONG
from prometheus_client.parser import text_string_to_metric_families
from serving import PATIENCE, HeldDetector, client_of, connect, served, until
from typer.testing import CliRunner

from halu_guard import ConversationReport, Detector, InputError, ModelError, Report
from halu_guard.cli import app
from halu_guard.models.batching import Batcher
from halu_guard.server import Server, bodies

SECRET = "Zanzibar"
HELD = {"response": "We hold on to 450 seats."}


@pytest.fixture(scope="module")
def plain():
    with served(HeldDetector(row=20_000, reply=200)) as server:
        yield server


@pytest.fixture
def pool():
    with ThreadPoolExecutor(32) as threads:
        yield threads


def post(server, body, path="/v1/check", **headers):
    content = body if isinstance(body, bytes) else json.dumps(body)
    return server.http.post(path, content=content, headers=headers)


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    named = [one for one in samples if one.name == f"halu_guard_{name}"]
    return sum(one.value for one in named if labels.items() <= one.labels.items())


def head(*lines):
    return "\r\n".join(["POST /v1/check HTTP/1.1", "Host: localhost", *lines, "", ""]).encode()


def test_routes_give_the_detectors_own_reports(server, detector):
    row = {"id": 7, "response": WRONG, "prompt": QUESTION, "sources": [DOCUMENT]}
    misnamed = {"response": "Thank you!", "context": DOCUMENT}
    said = [("system", DOCUMENT), ("user", QUESTION), ("assistant", WRONG)]
    messages = [{"role": role, "content": content} for role, content in said]
    with client_of(server.url) as server.http:
        reports = [Report(**post(server, one).json()) for one in (row, misnamed)]
        audit = post(server, {"messages": messages}, "/v1/conversation").json()
        assert metric(server, "reports_total") == 3
    assert reports == detector.check_many([row, misnamed])
    assert reports[0].kind == "contradicts_source" and reports[1].warnings
    assert ConversationReport(**audit) == detector.check_conversation(messages)


def test_concurrent_requests_get_their_own_reports(plain, pool):
    rows = [{"id": number, "response": f"It has {number} seats."} for number in range(420, 484)]
    reports = pool.map(lambda row: post(plain, row).json(), rows)
    for row, report in zip(rows, reports, strict=True):
        assert (report["id"], report["sentences"][0]["text"]) == (row["id"], row["response"])
        assert report["flagged"] == (row["id"] == 450)


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("check", b"", "cannot be read as JSON"),
        ("check", b'{"response": "Zanzibar', "line 1, column 14"),
        ("check", b'{"response": "Zanzibar\xe9"}', "not UTF-8"),
        ("check", b"[" * 10_000, "nested too deeply"),
        ("check", b'{"id": ' + b"1" * 5000 + b"}", "too long a number"),
        ("check", [SECRET], "must be an object"),
        ("check", {SECRET: SECRET}, '"response" is missing'),
        ("check", {"response": {SECRET: SECRET}}, '"response" must be'),
        ("check", {"response": RIGHT, "history": [{"role": SECRET}]}, "history[0].role"),
        ("check", {"response": RIGHT, "samples": SECRET}, '"samples" must be a list'),
        ("check", {"response": SECRET * 30}, "the limit is 200"),
        ("conversation", [SECRET], '{"messages": [...]}'),
        ("conversation", {SECRET: []}, '"messages" is missing'),
        ("conversation", {"messages": [], "tools": SECRET}, '"tools" must be a list'),
        ("parsed/check", {"exchange": SECRET}, '"exchange" must be'),
        ("parsed/check", {"exchange": {SECRET: 1}, "is_retry": False, "signals": None}, "Upgrade"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_its_cause_and_is_never_quoted(plain, caplog, path, body, cause):
    caplog.set_level(logging.DEBUG, "halu_guard.server")
    answer = post(plain, body, f"/v1/{path}")
    assert (answer.status_code, answer.json()["passed"]) == (422, False)
    assert cause in answer.json()["error"]["message"]
    assert f"/v1/{path} 422" in caplog.text and SECRET not in answer.text + caplog.text


def test_failure_is_logged_without_its_message(plain, caplog, monkeypatch):
    def fail(exchanges):
        raise KeyError(exchanges[0].response)

    caplog.set_level(logging.DEBUG, "halu_guard.server")
    monkeypatch.setattr(plain.detector, "check_many", fail)
    answer = post(plain, {"response": SECRET, "id": SECRET}, f"/v1/check?{SECRET}")
    assert (answer.status_code, answer.json()["passed"]) == (500, False)
    assert plain.http.get(f"/{SECRET}").status_code == 404
    assert "KeyError" in caplog.text
    assert SECRET not in answer.text + caplog.text + plain.http.get("/metrics").text


def test_lone_surrogate_is_checked_and_comes_back_as_valid_json(plain):
    answer = post(plain, {"response": "The \ud83d ferry holds 450 people.", "id": "\udc00"})
    report = json.loads(answer.content.decode())
    assert (report["id"], report["flagged"]) == ("\ufffd", True)
    assert report["sentences"][0]["text"] == "The \ufffd ferry holds 450 people."


def test_oversize_body_is_refused_before_it_is_sent(plain):
    with connect(plain.url) as client:
        client.sendall(head("Content-Length: 20001"))
        assert client.recv(4096).startswith(b"HTTP/1.1 413")
    assert post(plain, json.dumps({"response": RIGHT}).ljust(20_000).encode()).status_code == 200


def test_chunked_body_is_refused_once_it_passes_the_limit(plain):
    with connect(plain.url) as client:
        client.sendall(head("Transfer-Encoding: chunked") + (b"1000\r\n%4096s\r\n" % b"") * 5)
        assert client.recv(4096).startswith(b"HTTP/1.1 413")
    pieces = iter([b'{"response": ', b'"It has 450 seats."}'])
    assert plain.http.post("/v1/check", content=pieces).json()["flagged"]


def test_stalled_body_loses_its_place(plain, monkeypatch):
    monkeypatch.setattr(bodies, "_MOST_SECONDS", 0.01)
    with connect(plain.url) as client:
        client.sendall(head("Content-Length: 100") + b"{")
        assert client.recv(4096).startswith(b"HTTP/1.1 408")
    assert metric(plain, "queue") == 0


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://shop.example"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "shop.example:8000"}, 403),
        ({"host": "localhost.shop.example"}, 403),
        ({"host": "127.0.0.1.shop.example"}, 403),
        ({"host": "LocalHost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
    ],
)
def test_without_a_token_no_web_page_is_answered(plain, headers, status):
    answers = [post(plain, {"response": RIGHT}, **headers)]
    answers += [plain.http.get(path, headers=headers) for path in ("/metrics", "/v1/about")]
    assert {answer.status_code for answer in answers} == {status}
    assert not any("access-control-allow-origin" in answer.headers for answer in answers)


def test_token_from_the_environment_guards_all_but_the_probes(monkeypatch):
    monkeypatch.setenv("HALU_GUARD_TOKEN", "open-sesame\n")
    with served(token=None) as server:
        for given in (b"", b"Bearer", b"Bearer open", b"Basic open-sesame", b"Bearer \xe9"):
            for path in ("check", "conversation", "parsed/check", "parsed/prepare"):
                assert post(server, HELD, f"/v1/{path}", authorization=given).status_code == 401
        paths = ("/metrics", "/v1/about", "/health", "/ready")
        assert [server.http.get(path).status_code for path in paths] == [401, 401, 200, 200]
        assert not server.detector.checked
        headers = {"authorization": "bearer open-sesame", "host": "guard.example"}
        assert post(server, {"response": RIGHT}, **headers).json()["passed"]


@pytest.fixture
def bound(monkeypatch):
    """The addresses that would have been bound. None is."""
    addresses = []

    def refuse(address, **_):
        addresses.append(address[0])
        raise OSError("Not in a test")

    monkeypatch.setattr(socket, "create_server", refuse)
    monkeypatch.delenv("HALU_GUARD_TOKEN", raising=False)
    return addresses


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0", "192.0.2.1"])
def test_other_addresses_need_a_token(bound, host):
    for token in (None, " "):
        with pytest.raises(InputError, match="needs a token"):
            Server(Detector(), host=host, token=token)
    assert not bound
    with pytest.raises(InputError, match="Cannot listen"):
        Server(Detector(), host=host, token="open-sesame")
    assert len(bound) == 1


def test_command_listens_on_loopback_unless_told_otherwise(bound):
    assert "Cannot listen" in str(CliRunner().invoke(app, ["serve"]).exception)
    refused = CliRunner().invoke(app, ["serve", "--host", "0.0.0.0"])
    assert "needs a token" in str(refused.exception) and bound == ["127.0.0.1"]


def test_command_takes_the_detector_options_of_check():
    commands = typer.main.get_command(app).commands
    check, serve = ({one.opts[0] for one in commands[name].params} for name in ("check", "serve"))
    of_files = "file --json --out --csv --html --no-labels --fail-on-flag --map"
    assert check - serve == {*of_files.split(), "--workers", "--ray-address"}


def test_full_queue_refuses_and_those_in_it_are_answered(pool):
    with served(queue=3, concurrency=2) as server:
        waiting = [pool.submit(post, server, HELD) for _ in range(3)]
        until(lambda: metric(server, "queue") == 3 and len(server.detector.holding) == 2)
        refused = post(server, {"response": RIGHT})
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert server.http.get("/health").is_success and len(server.detector.holding) == 2
        server.detector.release.set()
        assert all(one.result().json()["flagged"] for one in waiting)
        assert post(server, {"response": RIGHT}).json()["passed"]
        assert metric(server, "requests_total", route="/v1/check", status="429") == 1
        assert metric(server, "reports_total", outcome="flagged", kind="contradicts_source") == 3
        assert metric(server, "request_seconds_count") == 4


def test_requests_that_wait_for_a_model_share_its_next_pass(pool):
    detector, passes = HeldDetector(), []

    def model(exchanges):
        passes.append(len(exchanges))
        until(lambda: len(passes) > 1 or len(batcher._waiting) == 3)
        return [HeldDetector.check_many(detector, [one])[0] for one in exchanges]

    batcher = detector.check_many = Batcher(model)
    with served(detector) as server:
        first = pool.submit(post, server, {"id": 0, "response": RIGHT})
        until(lambda: passes)
        rest = pool.map(lambda id: post(server, {"id": id, "response": RIGHT}), [1, 2, 3])
        assert [one.json()["id"] for one in (first.result(), *rest)] == [0, 1, 2, 3]
    assert passes == [1, 3]


def test_check_of_a_client_that_left_never_runs(pool):
    with served(concurrency=1) as server:
        first = pool.submit(post, server, HELD)
        until(lambda: server.detector.holding)
        body = json.dumps({"response": RIGHT}).encode()
        for sent in (body, body[:5]):
            with connect(server.url) as client:
                client.sendall(head(f"Content-Length: {len(body)}") + sent)
                until(lambda: metric(server, "queue") == 2)
            until(lambda: metric(server, "queue") == 1)
        server.detector.release.set()
        assert first.result().is_success and post(server, {"response": WRONG}).is_success
        assert [one.response for one in server.detector.checked] == [HELD["response"], WRONG]
        assert metric(server, "requests_total", status="499") == 2


@pytest.mark.parametrize("loads", [True, False])
def test_while_models_load_it_is_healthy_but_not_ready_and_checks_wait(pool, loads):
    detector, may_end = HeldDetector(), threading.Event()

    def load():
        assert may_end.wait(PATIENCE)
        if not loads:
            raise ModelError("No such model.")

    detector.load = load
    server = Server(detector, port=0, token="", concurrency=1)
    started = pool.submit(server.__enter__)
    with client_of(server.url) as server.http:
        early = pool.submit(post, server, {"response": RIGHT})
        until(lambda: metric(server, "queue") == 1)
        assert [server.http.get(path).status_code for path in ("/health", "/ready")] == [200, 503]
        may_end.set()
        assert early.result().status_code == (200 if loads else 503)
        if loads:
            assert server.http.get("/ready").is_success and metric(server, "ready") == 1
            server.__exit__()
    assert isinstance(started.exception(), type(None) if loads else ModelError)


def test_openapi_describes_what_the_server_takes_and_gives(plain):
    described = plain.http.get("/openapi.json").json()
    route = described["paths"]["/v1/check"]["post"]
    request = route["requestBody"]["content"]["application/json"]
    assert request["schema"]["properties"].keys() == {"id", "response"} | set(
        Detector.check.__kwdefaults__
    )
    jsonschema.validate(request["example"], request["schema"])
    for status, body in (("200", request["example"]), ("422", {})):
        schema = route["responses"][status]["content"]["application/json"]["schema"]
        answer = post(plain, body).json()
        jsonschema.validate(answer, schema | {"components": described["components"]})
    assert "/v1/conversation" in described["paths"] and route["security"]


def test_port_in_use_is_an_error_with_its_cure(plain):
    with pytest.raises(InputError, match="Choose another --host or --port"):
        Server(Detector(), port=plain.http.base_url.port)
