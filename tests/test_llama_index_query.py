"""The query engine, the postprocessor and the evaluator: scripted LLMs with the real detector."""

import asyncio
import gc
import json
import threading
from pathlib import Path

import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, SORRY, WRONG
from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse
from llama_index.core.indices.query.query_transform.base import IdentityQueryTransform
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory
from llama_index.core.postprocessor import SimilarityPostprocessor
from llama_index.core.query_engine import TransformQueryEngine
from scripted_llama_index import Scripted, index_of

from halu_guard import Detector, Guard, GuardError
from halu_guard_llama_index import (
    GuardedQueryEngine,
    HallucinationEvaluator,
    HallucinationPostprocessor,
    watching,
)

NO_NODES = SimilarityPostprocessor(similarity_cutoff=2)


async def read(engine, postprocessor=None):
    response = await engine.aquery(QUESTION)
    if isinstance(response, AsyncStreamingResponse):
        return "".join([token async for token in response.async_response_gen()]), response
    if postprocessor:
        await postprocessor.areport(response)
    return str(response), response


@pytest.fixture(params=["query", "aquery", "query streamed", "aquery streamed"])
def ask(request):
    """Returns the text as a reader gets it, and the response."""

    def run(llm, guard=None, postprocessors=(), index=None):
        engine = (index or index_of(DOCUMENT)).as_query_engine(
            llm=llm, streaming="streamed" in request.param, node_postprocessors=list(postprocessors)
        )
        engine = GuardedQueryEngine(engine, guard=guard) if guard else engine
        if request.param.startswith("a"):
            return asyncio.run(read(engine, None if guard else postprocessors[-1]))
        response = engine.query(QUESTION)
        is_stream = isinstance(response, StreamingResponse)
        return "".join(response.response_gen) if is_stream else str(response), response

    return run


def report_of(response):
    return response.metadata["halu_guard"]


def test_flagged_answer_is_written_again_on_every_path(detector, ask):
    llm = Scripted(replies=[WRONG, RIGHT])
    text, response = ask(llm, Guard(detector))
    report = report_of(response)
    assert (text, str(response), report["passed"], report["attempts"]) == (RIGHT, RIGHT, True, 2)
    assert report["sentences"][0]["evidence"][0]["source_id"] == "node-0"
    assert WRONG in llm.calls[1] and DOCUMENT in llm.calls[1]


def test_last_attempt_is_checked_too(detector, ask):
    guard = Guard(detector, max_attempts=2, on_flagged="fallback", fallback=SORRY)
    text, response = ask(Scripted(replies=[WRONG]), guard)
    assert (text, report_of(response)["outcome"]) == (SORRY, "fallback")


def test_errors_reach_the_caller(detector, ask):
    with pytest.raises(GuardError):
        ask(Scripted(replies=[WRONG]), Guard(detector, on_flagged="raise"))
    with pytest.raises(TimeoutError, match="slow"):
        ask(Scripted(replies=[WRONG, TimeoutError("slow")]), Guard(detector))


def test_passing_stream_ends_with_the_report_and_keeps_its_text(detector, ask, request):
    text, response = ask(Scripted(replies=[WRONG, RIGHT]), Guard(detector, stream="pass"))
    expected = WRONG if "streamed" in request.node.name else RIGHT
    assert text == str(response) == expected
    assert report_of(response)["flagged"] == (expected == WRONG)


def test_empty_response_is_no_claim(detector, ask):
    postprocessor = HallucinationPostprocessor(detector)
    for guard in (Guard(detector), None):
        text, response = ask(Scripted(replies=[WRONG]), guard, [NO_NODES, postprocessor])
        assert (text, report_of(response)["status"]) == ("Empty Response", "no_claims")


def test_metadata_that_the_llm_saw_is_evidence(detector):
    index = index_of("It leaves Port Alder.", metadata={"note": RIGHT})
    engine = GuardedQueryEngine(
        index.as_query_engine(llm=Scripted(replies=[RIGHT])), Guard(detector)
    )
    response = engine.query(QUESTION)
    assert report_of(response)["sentences"][0]["supported"]
    assert HallucinationEvaluator(detector).evaluate_response(QUESTION, response).passing


def test_any_other_engine_has_its_llm_asked_again(detector):
    inner = index_of(DOCUMENT).as_query_engine(llm=Scripted(replies=[WRONG, RIGHT]))
    engine = TransformQueryEngine(inner, IdentityQueryTransform())
    assert str(GuardedQueryEngine(engine, Guard(detector)).query(QUESTION)) == RIGHT


def test_stock_engine_flags_an_invention_once_it_is_wrapped():
    lines = (Path(__file__).parent / "cases" / "grounded.jsonl").read_text().splitlines()
    (case,) = (case for case in map(json.loads, lines) if case["id"] == "invented-extra")
    stock = index_of(*case["sources"]).as_query_engine(llm=Scripted(replies=[case["response"]]))
    report = report_of(GuardedQueryEngine(stock).query(case["prompt"]))
    assert (report["kind"], report["attempts"]) == ("unsupported", 3)


def test_postprocessor_alone_reports_on_the_answer(detector, ask):
    reports, llm, index = [], Scripted(replies=[WRONG]), index_of(DOCUMENT)
    postprocessor = HallucinationPostprocessor(detector, on_report=reports.append)
    text, response = ask(llm, postprocessors=[postprocessor], index=index)
    assert (text, report_of(response)["kind"]) == (WRONG, "contradicts_source")
    assert [report.flagged for report in reports] == [True]
    assert "halu_guard" not in llm.calls[0]
    assert index.docstore.get_node("node-0").metadata == {}


def test_answer_that_is_not_checked_yet_does_not_pass_and_the_loop_is_not_blocked():
    threads = []

    class Where:
        name = "where"

        def read(self, analysis):
            threads.append(threading.current_thread())

    postprocessor = HallucinationPostprocessor(Detector(signals=[Where()]))
    llm = Scripted(replies=[RIGHT])
    engine = index_of(DOCUMENT).as_query_engine(llm=llm, node_postprocessors=[postprocessor])

    async def run():
        response = await engine.aquery(QUESTION)
        return dict(report_of(response)), await postprocessor.areport(response)

    early, report = asyncio.run(run())
    assert (early["passed"], early["error"]["code"], report.passed) == (False, "pending", True)
    assert threads and threading.main_thread() not in threads


def test_nodes_are_scored_against_each_other_and_against_memory(detector):
    memory = Memory.from_defaults()
    memory.put(ChatMessage("The cafe on board sells soup.", role="assistant"))
    index = index_of(RIGHT, WRONG, "The cafe on board does not sell soup.", "Dogs travel free.")
    postprocessor = HallucinationPostprocessor(detector, memory=memory)
    nodes = index.as_retriever(similarity_top_k=4).retrieve(QUESTION)
    scored = postprocessor.postprocess_nodes(nodes, query_str=QUESTION)
    conflicts = {
        one.id_: [c["with"] for c in one.metadata["halu_guard"]["conflicts"]] for one in scored
    }
    assert conflicts == {
        "node-0": ["node-1"],
        "node-1": ["node-0"],
        "node-2": ["memory"],
        "node-3": [],
    }
    assert all("halu_guard" not in one.node.get_content("embed") for one in scored)


def test_postprocessor_serialises_under_its_own_name(detector):
    stored = json.loads(HallucinationPostprocessor(detector).to_json())
    assert stored["class_name"] == "HallucinationPostprocessor"


def test_fifty_requests_each_get_their_own_verdict_and_leave_nothing_behind(detector):
    postprocessor, guard = HallucinationPostprocessor(detector), Guard(detector, max_attempts=1)

    def engine(number, reply=RIGHT, **options):
        index = index_of(f"The ferry holds {120 if number % 2 else 200 + number} people.")
        llm = Scripted(replies=[reply])
        return index.as_query_engine(llm=llm, node_postprocessors=[postprocessor], **options)

    async def run():
        with pytest.raises(TimeoutError):
            await engine(0, TimeoutError()).aquery(QUESTION)
        abandoned = await engine(0, streaming=True).aquery(QUESTION)
        await anext(abandoned.response_gen)
        asks = [read(engine(number), postprocessor) for number in range(25)]
        asks += [read(GuardedQueryEngine(engine(number), guard)) for number in range(25, 50)]
        return [report_of(response)["passed"] for _, response in await asyncio.gather(*asks)]

    gc.collect()
    before = set(watching._watchers)
    assert asyncio.run(run()) == [bool(number % 2) for number in range(50)]
    gc.collect()
    assert set(watching._watchers) <= before


def test_evaluator_scores_one_for_good_and_marks_what_it_could_not_judge(detector, tmp_path):
    evaluator = HallucinationEvaluator(detector)
    good, bad, empty = (evaluator.evaluate(QUESTION, one, [DOCUMENT]) for one in (RIGHT, WRONG, ""))
    assert good.passing and good.score > 0.7
    assert not bad.passing and bad.score == 1 - report_of(bad)["score"] and WRONG in bad.feedback
    assert evaluator.evaluate(QUESTION, RIGHT).invalid_result
    broken = HallucinationEvaluator(Detector(nli=tmp_path)).evaluate(QUESTION, RIGHT, [DOCUMENT])
    assert (empty.invalid_result, broken.invalid_result, broken.passing) == (True, True, False)
