"""GuardedChatModel, the parser and the audit: scripted LLMs with the real detector."""

import asyncio
import functools
import gc
import json
import operator
from pathlib import Path

import pytest
from ferry import DOCUMENT, QUESTION, RIGHT, SORRY, WRONG
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_openai import ChatOpenAI
from langchain_tests.unit_tests import ChatModelUnitTests
from pydantic import BaseModel
from scripted_langchain import USAGE, Scripted, tool_call

from halu_guard import Guard, GuardError, InputError
from halu_guard_langchain import (
    GuardedChatModel,
    HallucinationCallbackHandler,
    HallucinationOutputParser,
    check_history,
)
from halu_guard_langchain.call import Call

CONFIG = {"configurable": {"halu_guard_sources": [Document(DOCUMENT, id="ferry")]}}


async def _collected(stream):
    return [chunk async for chunk in stream]


def chunks_of(model, path, config=CONFIG):
    if path == "stream":
        return list(model.stream(QUESTION, config))
    return asyncio.run(_collected(model.astream(QUESTION, config)))


@pytest.fixture(params=["invoke", "ainvoke", "batch", "abatch", "stream", "astream"])
def ask(request):
    def run(model, config=CONFIG):
        if "stream" in request.param:
            return functools.reduce(operator.add, chunks_of(model, request.param, config))
        is_batch = "batch" in request.param
        reply = getattr(model, request.param)([QUESTION] if is_batch else QUESTION, config)
        reply = asyncio.run(reply) if request.param.startswith("a") else reply
        return reply[0] if is_batch else reply

    return run


@pytest.fixture
def guarded(detector):
    return lambda model, **options: GuardedChatModel(model, guard=Guard(detector, **options))


def report_of(message):
    return message.response_metadata["halu_guard"]


def test_flagged_reply_is_written_again_on_every_path(guarded, ask):
    model = Scripted(replies=[WRONG, RIGHT])
    message = ask(guarded(model))
    report = report_of(message)
    assert (message.content, report["passed"], report["attempts"]) == (RIGHT, True, 2)
    assert report["sentences"][0]["evidence"][0]["source_id"] == "ferry"
    assert json.loads(json.dumps(report)) == report
    assert message.usage_metadata["total_tokens"] == 2 * USAGE["total_tokens"]
    assert WRONG in model.calls[1][0][-1].content


def test_fallback_replaces_the_reply_on_every_path(guarded, ask):
    draft = AIMessage(WRONG, additional_kwargs={"reasoning_content": "450, I guess"})
    message = ask(guarded(Scripted(replies=[draft]), on_flagged="fallback", fallback=SORRY))
    assert (message.content, report_of(message)["outcome"]) == (SORRY, "fallback")
    assert "450 " not in repr(message) and "450," not in repr(message)


def test_errors_reach_the_caller_on_every_path(guarded, ask):
    with pytest.raises(GuardError):
        ask(guarded(Scripted(replies=[WRONG]), on_flagged="raise"))
    with pytest.raises(TimeoutError, match="slow"):
        ask(guarded(Scripted(replies=[WRONG, TimeoutError("slow")])))


def test_tool_call_gets_a_verdict_and_the_model_gets_its_tools(guarded, ask):
    def capacity(boat: str):
        """How many people a boat holds."""

    model = Scripted(replies=[tool_call("capacity", boat="ferry")])
    message = ask(guarded(model).bind_tools([capacity]))
    assert message.tool_calls[0]["args"] == {"boat": "ferry"}
    assert message.response_metadata["halu_guard"]["tool_calls"][0]["name"] == "capacity"
    assert list(model.calls[0][1]) == ["tools"]


@pytest.mark.parametrize("path", ["stream", "astream"])
def test_passing_stream_ends_with_the_report_on_exactly_one_chunk(guarded, path):
    model = Scripted(replies=[WRONG, RIGHT])
    *tokens, last = chunks_of(guarded(model, stream="pass"), path)
    assert "".join(chunk.content for chunk in tokens) == WRONG and len(tokens) > 3
    assert not any("halu_guard" in chunk.response_metadata for chunk in tokens)
    assert (report_of(last)["flagged"], len(model.calls)) == (True, 1)


def test_model_that_cannot_stream_is_guarded_too(guarded):
    model = Scripted(replies=[WRONG, RIGHT], disable_streaming=True)
    assert [chunk.content for chunk in guarded(model).stream(QUESTION, CONFIG)] == [RIGHT]


def test_no_event_shows_a_draft(guarded):
    chain = guarded(Scripted(replies=[WRONG, RIGHT])) | StrOutputParser()
    events = asyncio.run(_collected(chain.astream_events(QUESTION, CONFIG)))
    tokens = [e["data"]["chunk"].content for e in events if e["event"] == "on_chat_model_stream"]
    assert "".join(tokens) == RIGHT and WRONG not in repr(events)


def test_tokens_of_all_attempts_are_counted_once(guarded):
    named = {"usage_metadata": USAGE, "response_metadata": {"model_name": "m"}}
    model = Scripted(replies=[AIMessage(WRONG, **named), AIMessage(RIGHT, **named)])
    with get_usage_metadata_callback() as usage:
        guarded(model).invoke(QUESTION, CONFIG)
    assert usage.usage_metadata["m"]["total_tokens"] == 30


def test_cache_neither_repeats_the_draft_nor_is_written_to(guarded):
    model = Scripted(replies=[WRONG, RIGHT], cache=InMemoryCache())
    assert [guarded(model).invoke(QUESTION, CONFIG).content for _ in range(2)] == [RIGHT, RIGHT]
    assert len(model.calls) == 2
    assert "halu_guard" not in model.invoke(QUESTION).response_metadata


def test_each_of_several_generations_gets_its_own_report(guarded):
    model = guarded(Scripted(replies=[RIGHT, WRONG, RIGHT], n=3), max_attempts=1)
    (generations,) = model.generate([[HumanMessage(f"{DOCUMENT}\n\n{QUESTION}")]]).generations
    assert [report_of(one.message)["flagged"] for one in generations] == [False, True, False]


def test_options_reach_the_model_and_none_is_added(guarded):
    model = Scripted(replies=[RIGHT])
    guarded(model.bind(seed=1)).invoke(QUESTION, CONFIG, stop=["END"])
    assert model.calls[0][1] == {"seed": 1, "stop": ["END"]}


def test_blocks_are_read_apart_and_thinking_is_no_claim(guarded):
    texts = [
        "<think>Maybe it holds 900.</think>",
        "The ferry holds 120 people",
        "It leaves at 8:30 am.",
    ]
    reply = AIMessage([{"type": "text", "text": text} for text in texts])
    message = guarded(Scripted(replies=[reply])).invoke(QUESTION, CONFIG)
    assert [one["text"] for one in report_of(message)["sentences"]] == texts[1:]


def test_providers_log_probabilities_are_read_when_present(guarded):
    tokens = {"content": [{"token": "Other text", "logprob": -0.1}]}
    reply = AIMessage(RIGHT, response_metadata={"logprobs": tokens})
    message = guarded(Scripted(replies=[reply])).invoke(QUESTION)
    assert [one["code"] for one in report_of(message)["warnings"]] == ["logprobs_ignored"]


class Answer(BaseModel):
    """An answer to the question."""

    answer: str


def test_structured_output_is_checked_field_by_field(guarded):
    def model(**options):
        replies = [tool_call("Answer", answer=text) for text in (WRONG, RIGHT)]
        return guarded(Scripted(replies=replies), **options)

    assert model().with_structured_output(Answer).invoke(QUESTION, CONFIG) == Answer(answer=RIGHT)
    both = model().with_structured_output(Answer, include_raw=True).invoke(QUESTION, CONFIG)
    assert (both["parsed"].answer, report_of(both["raw"])["attempts"]) == (RIGHT, 2)
    withholding = model(max_attempts=1, on_flagged="fallback", fallback=SORRY)
    with pytest.raises(GuardError):
        withholding.with_structured_output(Answer).invoke(QUESTION, CONFIG)


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("path", ["invoke", "stream"])
def test_rejected_draft_never_reaches_memory(guarded, path):
    memory = InMemoryChatMessageHistory()
    chat = RunnableWithMessageHistory(guarded(Scripted(replies=[WRONG, RIGHT])), lambda _: memory)
    config = {"configurable": CONFIG["configurable"] | {"session_id": "1"}}
    list(getattr(chat, path)([HumanMessage(QUESTION)], config))
    assert [message.content for message in memory.messages] == [QUESTION, RIGHT]


@pytest.mark.parametrize("as_text", [True, False])
@pytest.mark.parametrize(
    "messages",
    [
        [("human", "Answer based only on this context:\n{context}\n\nQuestion: {question}")],
        [("system", "Use the following context to answer.\n\n{context}"), ("human", "{question}")],
        [("human", "{context}\n\n{question}")],
    ],
)
def test_stock_chain_flags_an_invention_once_the_model_is_wrapped(messages, as_text):
    lines = (Path(__file__).parent / "cases" / "grounded.jsonl").read_text().splitlines()
    (case,) = (case for case in map(json.loads, lines) if case["id"] == "invented-extra")
    documents = [Document(text) for text in case["sources"]]
    retriever = RunnableLambda(lambda _: case["sources"][0] if as_text else documents)
    chain = (
        {"context": retriever, "question": RunnablePassthrough()}
        | ChatPromptTemplate(messages)
        | GuardedChatModel(FakeListChatModel(responses=[case["response"]]))
    )
    report = report_of(chain.invoke(case["prompt"]))
    assert (report["kind"], report["attempts"]) == ("unsupported", 3)
    assert [one["flagged"] for one in report["sentences"]] == [False, True]


def test_fifty_requests_each_get_their_own_verdict_and_leave_nothing_behind(guarded):
    model = guarded(Scripted(replies=[RIGHT]), max_attempts=1)
    passing = guarded(Scripted(replies=[RIGHT]), stream="pass")
    sources = [f"The ferry holds {120 if n % 2 else 200 + n} people. Trip {n}." for n in range(50)]
    configs = [{"configurable": {"halu_guard_sources": [text]}} for text in sources]

    async def run():
        stream = passing.astream(QUESTION, CONFIG)
        await anext(stream)
        await stream.aclose()
        with pytest.raises(TimeoutError):
            await guarded(Scripted(replies=[TimeoutError()])).ainvoke(QUESTION)
        return await asyncio.gather(*(model.ainvoke(QUESTION, config) for config in configs))

    for messages in (asyncio.run(run()), model.batch([QUESTION] * 50, configs)):
        for number, (source, report) in enumerate(
            zip(sources, map(report_of, messages), strict=True)
        ):
            assert report["passed"] == number % 2
            assert source.startswith(report["sentences"][0]["evidence"][0]["text"])
    gc.collect()
    assert not any(type(one) is Call for one in gc.get_objects())


def test_callback_hands_on_a_guarded_models_report(guarded, detector):
    reports = []
    handler = HallucinationCallbackHandler(detector, on_report=reports.append)
    message = guarded(Scripted(replies=[WRONG, RIGHT])).invoke(
        QUESTION, CONFIG | {"callbacks": [handler]}
    )
    assert [report.passed for report in reports] == [True] and report_of(message)["attempts"] == 2


def test_what_is_no_chat_model_or_no_guard_is_refused(detector):
    with pytest.raises(InputError, match="Wrap the model itself"):
        GuardedChatModel(Scripted(replies=[RIGHT]) | StrOutputParser())
    with pytest.raises(InputError, match=r"Guard\(detector\)"):
        GuardedChatModel(Scripted(replies=[RIGHT]), guard=detector)


def test_parser_returns_text_and_report_on_every_path(detector, ask):
    checked = ask(Scripted(replies=[WRONG]) | HallucinationOutputParser(detector))
    assert (str(checked), checked.report.kind) == (WRONG, "contradicts_source")


def test_parser_takes_messages_from_the_config_or_the_report_from_a_guard(guarded, detector):
    parser = HallucinationOutputParser(detector)
    sent = [("human", QUESTION), ("ai", RIGHT), ("human", "Say that again?")]
    config = {"configurable": {"halu_guard_messages": sent}}
    assert parser.invoke(WRONG, config).report.kind == "incoherence"
    chain = guarded(Scripted(replies=[WRONG])) | parser
    assert chain.invoke(f"{DOCUMENT}\n\n{QUESTION}").report.basis == ["sources"]


def test_one_call_audits_a_stored_history(detector):
    stored = [HumanMessage(QUESTION), AIMessage(RIGHT), HumanMessage(QUESTION), AIMessage(WRONG)]
    for history in (stored, {"messages": stored}, InMemoryChatMessageHistory(messages=stored)):
        audit = check_history(history, detector)
        assert [(turn.id, turn.kind) for turn in audit.turns] == [(1, None), (3, "incoherence")]
    with pytest.raises(InputError, match=r"messages\[1\]"):
        check_history([stored[0], 3], detector)


class TestLangChainsStandardTests(ChatModelUnitTests):
    @property
    def chat_model_class(self):
        return GuardedChatModel

    @property
    def chat_model_params(self):
        # It is only constructed, and never called.
        return {"model": ChatOpenAI(model="m", api_key="none", base_url="http://127.0.0.1:9/v1")}
