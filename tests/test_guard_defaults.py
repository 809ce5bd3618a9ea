"""What a guard does unasked: on errors, with any provider's messages, and when it is pickled."""

import pickle

import pytest
import scripted_langchain
import scripted_llama_index
from ferry import DOCUMENT, QUESTION, RIGHT, SORRY, WRONG
from google.genai import types as gemini
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer
from scripted_detector import ScriptedDetector
from streaming_apps import APPS, MESSAGES, App

from halu_guard import Detector, Guard, GuardError
from halu_guard_langchain import (
    GuardedChatModel,
    GuardMiddleware,
    HallucinationCallbackHandler,
    HallucinationOutputParser,
)
from halu_guard_llama_index import (
    GuardedChatEngine,
    GuardedQueryEngine,
    HallucinationEvaluator,
    HallucinationPostprocessor,
)

WITHHOLDING = {"on_flagged": "fallback", "fallback": SORRY}


class Broken(ScriptedDetector):
    def check_many(self, exchanges):
        raise MemoryError


@pytest.mark.parametrize("name", APPS)
def test_unchecked_reply_is_withheld_where_a_flagged_one_would_be(name):
    app = App(name).ask(Guard(Broken(), **WITHHOLDING), RIGHT)
    assert (app.text, app.stored, app.report["withheld"]) == (SORRY, SORRY, True)
    with pytest.raises(GuardError, match="not checked"):
        App(name).ask(Guard(Broken(), on_flagged="raise"), RIGHT)


def test_reply_past_a_limit_is_withheld_too():
    guard = Guard(Detector(limits={"reply": 10}), **WITHHOLDING)
    assert guard.run(lambda _: RIGHT, MESSAGES).text == SORRY


def test_on_error_that_is_given_stands():
    guard = Guard(Broken(), on_flagged="raise", on_error="annotate")
    result = guard.run(lambda _: RIGHT, MESSAGES)
    assert (result.text, result.outcome, result.withheld) == (RIGHT, "error", False)


@pytest.mark.parametrize(
    ("question", "draft"),
    [
        (MESSAGES[0], {"role": "assistant", "content": WRONG}),
        (HumanMessage(QUESTION), {"role": "assistant", "content": WRONG}),
        (ChatMessage(QUESTION), ChatMessage(WRONG, role="assistant")),
        (
            {"role": "user", "content": [{"text": QUESTION}]},
            {"role": "assistant", "content": [{"text": WRONG}]},
        ),
        ({"parts": [{"text": QUESTION}]}, {"role": "model", "parts": [{"text": WRONG}]}),
        (
            gemini.UserContent(QUESTION),
            {"role": "model", "parts": [{"text": WRONG}]},
        ),
        (
            {"role": "user", "parts": [{"type": "text", "content": QUESTION}]},
            {"role": "assistant", "parts": [{"type": "text", "content": WRONG}]},
        ),
    ],
)
def test_any_providers_messages_come_back_with_feedback_in_their_form(question, draft):
    detector, calls, replies = ScriptedDetector(), [], iter([WRONG, RIGHT])
    result = Guard(detector).run(lambda sent: calls.append(sent) or next(replies), [question])
    assert (result.text, calls[1][:2]) == (RIGHT, [question, draft])
    assert calls[0][0] is not question and detector.checked[0].question == QUESTION


def copied(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture(scope="module")
def strict():
    """Its threshold shows in each report that it survived."""
    return Detector(signals=["arithmetic"], threshold=0.123)


def report_of(metadata):
    return metadata["halu_guard"]["threshold"]


def test_guard_survives_pickling_before_and_after_a_call(strict):
    guard = Guard(strict, max_attempts=1)
    for _ in range(2):
        assert copied(guard).run(lambda _: RIGHT, MESSAGES).report.threshold == 0.123
        guard.run(lambda _: RIGHT, MESSAGES)


def test_langchains_wrappers_survive_pickling(strict):
    model, guard = scripted_langchain.Scripted(replies=[RIGHT]), Guard(strict, max_attempts=1)
    agent = create_agent(model, middleware=[copied(GuardMiddleware(guard))])
    messages = [
        copied(GuardedChatModel(model, guard)).invoke(QUESTION),
        agent.invoke({"messages": MESSAGES})["messages"][-1],
        model.invoke(QUESTION, {"callbacks": [copied(HallucinationCallbackHandler(strict))]}),
    ]
    assert [report_of(one.response_metadata) for one in messages] == [0.123] * 3
    assert copied(HallucinationOutputParser(strict)).invoke(RIGHT).report.threshold == 0.123


def test_llama_indexs_wrappers_survive_pickling(strict):
    llm, guard = scripted_llama_index.Scripted(replies=[RIGHT]), Guard(strict, max_attempts=1)
    index = scripted_llama_index.index_of(DOCUMENT)
    watcher = copied(HallucinationPostprocessor(strict))
    chat = SimpleChatEngine.from_defaults(llm=llm, memory=ChatMemoryBuffer.from_defaults())
    responses = [
        copied(GuardedQueryEngine(index.as_query_engine(llm), guard)).query(QUESTION),
        copied(GuardedChatEngine(chat, guard)).chat(QUESTION),
        index.as_query_engine(llm, node_postprocessors=[watcher]).query(QUESTION),
        copied(HallucinationEvaluator(strict)).evaluate(QUESTION, RIGHT, [DOCUMENT]),
    ]
    assert [report_of(one.metadata) for one in responses] == [0.123] * 4
