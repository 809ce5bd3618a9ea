"""The callback on real LangChain chains, with the real detector."""

import asyncio
import json

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel, FakeListLLM, GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.tracers.context import collect_runs

from halu_guard import Detector
from halu_guard_langchain import HallucinationCallbackHandler

REPLY = "The ferry holds 120 people."


class Capacity(BaseRetriever):
    """Finds one document, which says that the ferry holds as many people as the query."""

    def _get_relevant_documents(self, query, *, run_manager):
        found = Document(f"The ferry holds {query} people.", metadata={"source": "ferry.md"})
        return [found] if query.isdigit() else []


def chain(model=None):
    context = Capacity() | (lambda documents: "\n".join(d.page_content for d in documents))
    return (
        {"context": context, "question": RunnablePassthrough()}
        | ChatPromptTemplate.from_template("{context}\n\n{question}")
        | (model or FakeListChatModel(responses=[REPLY]))
    )


@pytest.fixture
def reports():
    return []


@pytest.fixture
def config(detector, reports):
    handler = HallucinationCallbackHandler(detector, on_report=reports.append)
    yield {"callbacks": [handler]}
    assert not handler._runs, "state was left behind"


def test_reply_is_checked_against_the_retrieved_documents(config, reports):
    message = chain().invoke("450", config)
    attached = message.response_metadata["halu_guard"]
    assert message.content == REPLY
    assert (attached["kind"], attached["attempts"]) == ("contradicts_source", 1)
    assert json.loads(json.dumps(attached)) == attached
    assert reports[0].sentences[0].evidence[0].source_id == "ferry.md"


def test_concurrent_requests_never_share_sources(config):
    queries = ["120", "450", "120", "nothing"]
    for messages in (chain().batch(queries, config), asyncio.run(chain().abatch(queries, config))):
        kinds = [message.response_metadata["halu_guard"]["kind"] for message in messages]
        assert kinds == [None, "contradicts_source", None, "unsupported"]


def test_requests_inside_one_run_do_not_share_sources(config):
    messages = RunnableLambda(lambda queries: chain().batch(queries)).invoke(["120", "450"], config)
    assert [message.response_metadata["halu_guard"]["flagged"] for message in messages] == [0, 1]


def test_streams_and_text_models_report_through_the_function(config, reports):
    assert "".join((chain() | StrOutputParser()).stream("450", config)) == REPLY
    assert chain(FakeListLLM(responses=[REPLY])).invoke("120", config) == REPLY
    assert [report.flagged for report in reports] == [True, False]


def test_error_of_the_model_passes_through_and_frees_the_request(config, reports):
    with pytest.raises(Exception, match=r"^$"):
        list(
            chain(FakeListChatModel(responses=[REPLY], error_on_chunk_number=2)).stream("1", config)
        )
    assert reports == []


def test_tool_call_gets_a_verdict(config, reports):
    call = AIMessage("", tool_calls=[{"name": "look_up", "args": {}, "id": "1"}])
    message = GenericFakeChatModel(messages=iter([call])).invoke("Hi", config)
    (verdict,) = message.response_metadata["halu_guard"]["tool_calls"]
    assert (verdict["name"], len(reports)) == ("look_up", 1)


def test_cached_reply_is_checked_anew_and_the_earlier_report_is_untouched(config):
    cached = chain(FakeListChatModel(responses=[REPLY, "Not cached."], cache=InMemoryCache()))
    first = cached.invoke("450", config)
    lenient = HallucinationCallbackHandler(Detector(threshold=1))
    second = cached.invoke("450", {"callbacks": [lenient]})
    assert second.content == REPLY
    assert [m.response_metadata["halu_guard"]["flagged"] for m in (first, second)] == [True, False]


def test_failing_detector_never_looks_like_a_pass(tmp_path):
    handler = HallucinationCallbackHandler(Detector(nli=tmp_path))
    attached = chain().invoke("120", {"callbacks": [handler]}).response_metadata["halu_guard"]
    assert (attached["status"], attached["passed"]) == ("error", False)


def test_llm_that_the_report_function_calls_is_not_checked_in_turn(detector):
    reports = []

    def explain(report):
        reports.append(report)
        FakeListChatModel(responses=[REPLY]).invoke("Why?", {"callbacks": [handler]})

    handler = HallucinationCallbackHandler(detector, on_report=explain)
    chain().invoke("450", {"callbacks": [handler]})
    assert len(reports) == 1


def test_report_reaches_the_trace_of_a_stream(config):
    with collect_runs() as trace:
        list((chain() | StrOutputParser()).stream("450", config))
    (call,) = (run for run in trace.traced_runs[0].child_runs if run.run_type == "llm")
    assert call.outputs["generations"][0][0]["generation_info"]["halu_guard"]["flagged"]


def test_cancelled_stream_frees_the_request(config, reports):
    async def cancel():
        stream = chain().astream("450", config)
        await anext(stream)
        await stream.aclose()

    asyncio.run(cancel())
    assert reports == []
