"""Spans, counters and evaluation events, as OpenTelemetry's SDK receives them."""

import asyncio
import threading
from collections import Counter

import pytest
import scripted_langchain
import scripted_llama_index
from ferry import DOCUMENT, QUESTION, RIGHT, SORRY, WRONG
from langchain_core.runnables import RunnableLambda
from opentelemetry import logs, metrics, propagate, trace
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import Counter as SdkCounter
from opentelemetry.sdk.metrics import Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as gen_ai
from scripted_detector import ScriptedDetector
from serving import impostor, served
from streaming_apps import APPS, MESSAGES, App, words
from test_streaming import DOGS, own_threads, stalling, wait_for

from halu_guard import Detector, Exchange, Guard, GuardError, InputError, RemoteDetector
from halu_guard.telemetry import recorded
from halu_guard_langchain import HallucinationCallbackHandler
from halu_guard_llama_index import HallucinationPostprocessor

WITH_TEXT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
OUTCOME, KIND = "halu_guard.outcome", "halu_guard.kind"
SECRET = "Zanzibar"

tracer = trace.get_tracer("app")


class Backend:
    """A process can set its providers only once, so the tests share these."""

    def __init__(self):
        self._spans, self._events = InMemorySpanExporter(), InMemoryLogRecordExporter()
        delta = dict.fromkeys([SdkCounter, Histogram], AggregationTemporality.DELTA)
        self._reader = InMemoryMetricReader(delta)
        tracers, loggers = TracerProvider(), LoggerProvider()
        tracers.add_span_processor(SimpleSpanProcessor(self._spans))
        loggers.add_log_record_processor(SimpleLogRecordProcessor(self._events))
        trace.set_tracer_provider(tracers)
        logs.set_logger_provider(loggers)
        metrics.set_meter_provider(MeterProvider([self._reader]))

    def clear(self):
        self._spans.clear()
        self._events.clear()
        self._reader.get_metrics_data()

    def spans(self, name=""):
        return [span for span in self._spans.get_finished_spans() if span.name.endswith(name)]

    def paths(self):
        """How often each chain of spans occurs, such as "app/guard/attempt"."""
        by_id = {span.context.span_id: span for span in self.spans()}

        def path(span):
            name = span.name.removeprefix("halu_guard.")
            return f"{path(by_id[span.parent.span_id])}/{name}" if span.parent else name

        return Counter(map(path, self.spans()))

    @property
    def events(self):
        return [one.log_record for one in self._events.get_finished_logs()]

    def counts(self):
        """Since the last call, by the metric's last name and the values of its labels."""
        data = self._reader.get_metrics_data()
        scopes = data.resource_metrics[0].scope_metrics if data else ()
        return {
            (metric.name.rpartition(".")[2], *point.attributes.values()): (
                point.value if hasattr(point, "value") else point.count
            )
            for scope in scopes
            if scope.scope.name == "halu_guard"
            for metric in scope.metrics
            for point in metric.data.data_points
        }

    def everything(self):
        events = [(one.body, dict(one.attributes)) for one in self.events]
        return f"{[span.to_json() for span in self.spans()]} {events} {self.counts()}"


@pytest.fixture(scope="session")
def backend():
    return Backend()


@pytest.fixture
def seen(backend, monkeypatch, caplog):
    monkeypatch.delenv(WITH_TEXT, raising=False)
    wait_for(lambda: not own_threads())
    backend.clear()
    yield backend
    assert not [one for one in caplog.get_records("call") if one.name.startswith("opentelemetry")]


def test_check_is_a_span_a_count_and_an_evaluation_of_the_callers_span(seen, detector):
    with tracer.start_as_current_span("chat") as chat:
        report = asyncio.run(detector.acheck(WRONG, sources=[DOCUMENT]))
    assert seen.paths() == {"chat": 1, "chat/check": 1}
    (event,), (span,) = seen.events, seen.spans("check")
    assert (event.event_name, event.span_id) == ("gen_ai.evaluation.result", chat.context.span_id)
    assert dict(event.attributes) == {
        gen_ai.GEN_AI_EVALUATION_NAME: "hallucination",
        gen_ai.GEN_AI_EVALUATION_SCORE_VALUE: report.score,
        gen_ai.GEN_AI_EVALUATION_SCORE_LABEL: "fail",
        gen_ai.GEN_AI_EVALUATION_EXPLANATION: "Flagged: 1 of 1 claims (contradicts_source).",
        OUTCOME: "flagged",
        KIND: "contradicts_source",
    }
    assert dict(event.attributes).items() <= dict(span.attributes).items() and span.status.is_ok
    assert seen.counts() == {("checks", "flagged", report.kind): 1, ("duration", "flagged"): 1}


def test_remote_check_counts_once_however_it_is_asked_for(seen):
    (report,) = ScriptedDetector().check_many([Exchange(response=RIGHT)])
    with impostor(200, report.model_dump_json().encode()) as other:
        remote = RemoteDetector(other.url)
        with tracer.start_as_current_span("app"):
            remote.check(RIGHT)
            asyncio.run(remote.acheck(RIGHT))
            remote.check_many([{"response": RIGHT}] * 2)
            Guard(remote).run(lambda _: RIGHT, MESSAGES)
    assert (seen.paths()["app/check"], seen.counts()["checks", "passed"]) == (4, 5)


def test_each_row_counts_once_also_from_the_threads_of_a_gpu(seen, monkeypatch):
    detector = Detector(device="cpu")
    detector.load()
    monkeypatch.setattr(detector._config.models(), "device", "cuda")
    rows = [{"response": RIGHT, "sources": [DOCUMENT]}, {"response": ""}, {"id": 3}]
    with tracer.start_as_current_span("app"):
        detector.check_many(rows)
    assert seen.paths() == {"app": 1, "app/check": 3}
    checks = {key[1:]: count for key, count in seen.counts().items() if key[0] == "checks"}
    assert checks == {("passed",): 1, ("no_claims",): 1, ("error", "bad_input"): 1}
    (failed,) = (one.attributes for one in seen.events if "error.type" in one.attributes)
    assert not [key for key in failed if ".score." in key]


@pytest.mark.parametrize("timeout", [None, 300])
@pytest.mark.parametrize("name", APPS)
def test_stream_with_a_retry_is_one_reply_of_two_attempts_under_the_apps_span(seen, name, timeout):
    app = App(name)
    app.split = stalling(lambda: DOGS in app.text)
    with tracer.start_as_current_span("app"):
        guard = Guard(ScriptedDetector(), stream="sentences", timeout=timeout)
        app.ask(guard, f"{DOGS} {WRONG}", RIGHT)
    attempts = {"app/guard/attempt": 2, "app/guard/attempt/check": 2}
    assert seen.paths() == {"app": 1, "app/guard": 1, **attempts}
    assert [dict(span.attributes) for span in seen.spans("attempt")] == [
        {"halu_guard.attempt": 1, OUTCOME: "flagged", KIND: "contradicts_source"},
        {"halu_guard.attempt": 2, OUTCOME: "passed"},
    ]
    assert [one.span_id for one in seen.events] == [
        s.context.span_id for s in seen.spans("attempt")
    ]
    assert {key: count for key, count in seen.counts().items() if key[0] != "duration"} == {
        ("checks", "flagged", "contradicts_source"): 1,
        ("checks", "passed"): 1,
        ("replies", "passed"): 1,
    }


def test_server_continues_the_trace_and_counts_no_check_a_second_time(seen):
    class Recording(ScriptedDetector):
        def check_many(self, exchanges):
            return [recorded(lambda: ScriptedDetector.check_many(self, exchanges)[0])]

    detector = Recording()
    detector.release = threading.Event()
    with served(detector) as server:
        remote, headers = RemoteDetector(server.url), {}
        with tracer.start_as_current_span("app"):
            remote.check(WRONG)
            asyncio.run(remote.acheck(WRONG))
            Guard(remote, timeout=300).run(lambda _: RIGHT, MESSAGES)
            propagate.inject(headers)
        server.http.post(f"/v1/check?{SECRET}", json={"response": RIGHT}, headers=headers)
    paths = seen.paths()
    assert (paths["app/check/request"], paths["app/guard/attempt/check/request"]) == (2, 1)
    assert paths["app/request/check"] == 1 and len(seen.events) == len(seen.spans("check")) == 4
    assert SECRET not in seen.everything()


def test_beginnings_and_warm_ups_are_not_recorded(seen, detector):
    class Traced:
        name = "traced"

        def read(self, analysis):
            if analysis.exchange.response != DOGS:
                tracer.start_span("signal").end()

    detector.load()
    detector.prepare(Exchange.parse({"response": "", "sources": [DOCUMENT]}))
    app = App("core")
    app.split = stalling(lambda: DOGS in app.text)
    guard = Guard(
        detector.with_signals([Traced()]), stream="sentences", timeout=300, max_attempts=1
    )
    app.ask(guard, f"{DOGS} The ferry is large.")
    assert (len(seen.events), len(seen.spans("check"))) == (1, 1)
    assert seen.paths()["guard/attempt/check/signal"] == 1
    assert sum(count for key, count in seen.counts().items() if key[0] == "checks") == 1


@pytest.mark.parametrize("observer", ["callback", "postprocessor"])
def test_observers_record_the_answer_and_no_passage(seen, detector, observer):
    async def ask():
        if observer == "callback":
            config = {"callbacks": [HallucinationCallbackHandler(detector)]}
            config["configurable"] = {"halu_guard_sources": [DOCUMENT]}
            chain = RunnableLambda(str) | scripted_langchain.Scripted(replies=[WRONG])
            await chain.ainvoke(QUESTION, config)
        else:
            postprocessor = HallucinationPostprocessor(detector)
            engine = scripted_llama_index.index_of(DOCUMENT, DOGS).as_query_engine(
                scripted_llama_index.Scripted(replies=[WRONG]), node_postprocessors=[postprocessor]
            )
            await postprocessor.areport(await engine.aquery(QUESTION))

    with tracer.start_as_current_span("app"):
        asyncio.run(ask())
    assert seen.paths() == {"app": 1, "app/check": 1}
    assert seen.counts()["checks", "flagged", "contradicts_source"] == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_llms_spans_are_under_the_attempt_and_the_readers_are_not(seen, is_async):
    def generate(messages):
        with tracer.start_as_current_span("llm"):
            for word in words(RIGHT):
                tracer.start_span("token").end()
                yield word

    async def agenerate(messages):
        for word in generate(messages):
            yield word

    async def read():
        async for _ in stream:
            tracer.start_span("reader").end()

    guard = Guard(ScriptedDetector(), stream="pass")
    with tracer.start_as_current_span("request"):
        stream = (
            guard.astream(agenerate, MESSAGES) if is_async else guard.stream(generate, MESSAGES)
        )
    for _ in asyncio.run(read()) or () if is_async else stream:
        tracer.start_span("reader").end()
    paths = seen.paths()
    assert (paths["reader"], paths["request/guard/attempt/llm/token"]) == (5, 5)
    assert paths["request/guard/attempt/check"] == 1


def test_closed_stream_ends_its_spans_and_is_no_reply(seen):
    stream = Guard(ScriptedDetector(), stream="pass").stream(lambda _: words(RIGHT), MESSAGES)
    next(stream)
    stream.close()
    assert [span.attributes[OUTCOME] for span in seen.spans()] == ["cancelled"] * 2
    assert not seen.counts() and not trace.get_current_span().is_recording()


def test_withheld_and_refused_replies_are_counted_by_their_kind(seen):
    Guard(ScriptedDetector(), on_flagged="fallback", fallback=SORRY).run(lambda _: WRONG, MESSAGES)
    with pytest.raises(GuardError):
        Guard(ScriptedDetector(), on_flagged="raise").run(lambda _: WRONG, MESSAGES)
    counts, kind = seen.counts(), "contradicts_source"
    assert (counts["replies", "fallback", kind], counts["replies", "raised", kind]) == (1, 1)
    assert counts["checks", "flagged", kind] == 6


def test_check_that_timed_out_counts_once_though_it_ends_later(seen, detector):
    released = threading.Event()

    class Blocking:
        name = "blocking"

        def read(self, analysis):
            released.wait(60)

    Guard(detector.with_signals([Blocking()]), timeout=0.5).run(
        lambda _: RIGHT, MESSAGES, [DOCUMENT]
    )
    released.set()
    wait_for(lambda: not own_threads())
    assert [one.attributes["error.type"] for one in seen.events] == ["timeout"]
    assert not any(span.status.is_ok for span in seen.spans())
    late = ("error", "timeout")
    assert seen.counts() == {("checks", *late): 1, ("replies", *late): 1, ("duration", "error"): 1}


def go_wrong_in_every_way(detector):
    class Failing:
        name = "failing"

        def read(self, analysis):
            raise ValueError(analysis.exchange.response)

    def failing(messages):
        raise ConnectionError(SECRET)

    reply, sources = (
        f"The {SECRET} ferry holds 450 people.",
        [f"The {SECRET} ferry holds 120 people."],
    )
    row, broken = (
        {"id": SECRET, "response": reply, "sources": sources},
        detector.with_signals([Failing()]),
    )
    call = {"name": SECRET, "arguments": {SECRET: SECRET}}
    detector.check_many([row, {"response": "", "tool_calls": [call], "tools": []}])
    broken.check_many([row])
    for error, work in [
        (ValueError, lambda: broken.check(reply, sources=sources)),
        (InputError, lambda: detector.check(reply, history=[{"role": SECRET}])),
        (
            GuardError,
            lambda: Guard(broken, on_error="raise").run(lambda _: reply, MESSAGES, sources),
        ),
        (ConnectionError, lambda: Guard(detector).run(failing, MESSAGES, sources)),
    ]:
        with pytest.raises(error):
            work()


def test_no_text_is_recorded_whatever_goes_wrong(seen, detector):
    go_wrong_in_every_way(detector)
    recorded = seen.everything()
    assert SECRET.lower() not in recorded.lower() and "ferry" not in recorded
    assert all(
        one in recorded for one in ("ValueError", "check_failed", "ConnectionError", "raised")
    )


@pytest.mark.parametrize(
    ("switch", "in_span", "in_event"),
    [
        ("true", True, True),
        ("SPAN_ONLY", True, False),
        ("EVENT_ONLY", False, True),
        ("false", False, False),
    ],
)
def test_text_is_recorded_where_it_is_asked_for(
    seen, detector, monkeypatch, switch, in_span, in_event
):
    monkeypatch.setenv(WITH_TEXT, switch)
    detector.check_many([{"id": "r-1", "response": WRONG, "sources": [DOCUMENT]}])
    for one, has_text in ((*seen.spans(), in_span), (*seen.events, in_event)):
        explanation = one.attributes[gen_ai.GEN_AI_EVALUATION_EXPLANATION]
        assert (WRONG in explanation, RIGHT in explanation) == (has_text, has_text)
        assert one.attributes.get(gen_ai.GEN_AI_RESPONSE_ID) == ("r-1" if has_text else None)
