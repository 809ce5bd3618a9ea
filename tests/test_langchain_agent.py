"""GuardMiddleware in `create_agent`, with a checkpointer and the real detector."""

import asyncio

import pytest
from ferry import QUESTION, RIGHT, SORRY, WRONG
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel
from scripted_langchain import Scripted, tool_call

from halu_guard import Guard
from halu_guard_langchain import (
    GuardedChatModel,
    GuardMiddleware,
    HallucinationCallbackHandler,
    check_history,
)

THREAD = {"configurable": {"thread_id": "1"}}
ASKED = {"messages": [("user", QUESTION)]}


def capacity() -> str:
    """How many people the ferry holds."""
    return RIGHT


@pytest.fixture(params=["middleware", "model"])
def make(request, detector):
    def agent(*replies, guard=None, **options):
        guard, model = Guard(detector, **guard or {}), Scripted(replies=list(replies))
        if request.param == "middleware":
            options["middleware"] = [GuardMiddleware(guard)]
        else:
            model = GuardedChatModel(model, guard)
        return create_agent(model, [capacity], checkpointer=InMemorySaver(), **options)

    return agent


@pytest.mark.parametrize("is_async", [False, True])
def test_only_the_accepted_answer_reaches_a_checkpoint(make, detector, is_async):
    agent = make(tool_call("capacity"), WRONG, RIGHT)
    state = asyncio.run(agent.ainvoke(ASKED, THREAD)) if is_async else agent.invoke(ASKED, THREAD)
    _, call, _, answer = state["messages"]
    assert call.response_metadata["halu_guard"]["passed"]
    assert (answer.content, answer.response_metadata["halu_guard"]["attempts"]) == (RIGHT, 2)
    stored = repr(list(agent.checkpointer.list(THREAD)))
    assert "'attempts': 2" in stored and WRONG not in stored and "fact check" not in stored
    assert check_history(agent.get_state(THREAD), detector).passed


def test_withheld_answer_reaches_no_checkpoint_through_its_report(make):
    agent = make(tool_call("capacity"), WRONG, guard={"on_flagged": "fallback", "fallback": SORRY})
    assert agent.invoke(ASKED, THREAD)["messages"][-1].content == SORRY
    assert WRONG not in repr(list(agent.checkpointer.list(THREAD)))


@pytest.mark.parametrize(("mode", "expected"), [("hold", RIGHT), ("pass", WRONG)])
def test_message_stream_shows_a_draft_only_when_told_to(make, mode, expected):
    agent = make(tool_call("capacity"), WRONG, RIGHT, guard={"stream": mode})
    streamed = agent.stream(ASKED, THREAD, stream_mode="messages")
    assert (
        "".join(m.text for m, about in streamed if about["langgraph_node"] == "model") == expected
    )
    answer = agent.get_state(THREAD).values["messages"][-1]
    assert answer.response_metadata["halu_guard"]["flagged"] == (mode == "pass")


def test_callback_gets_each_of_the_guards_reports_once(make, detector):
    reports = []
    config = THREAD | {
        "callbacks": [HallucinationCallbackHandler(detector, on_report=reports.append)]
    }
    make(tool_call("capacity"), WRONG, RIGHT).invoke(ASKED, config)
    assert [(one.passed, len(one.tool_calls)) for one in reports] == [(True, 1), (True, 0)]


def test_system_prompt_is_evidence(make):
    agent = make(WRONG, system_prompt=f"You sell tickets. {RIGHT}", guard={"max_attempts": 1})
    answer = agent.invoke(ASKED, THREAD)["messages"][-1]
    assert answer.response_metadata["halu_guard"]["kind"] == "contradicts_source"


def test_structured_answer_is_checked(detector):
    class Answer(BaseModel):
        answer: str

    replies = [tool_call("capacity"), *(tool_call("Answer", answer=t) for t in (WRONG, RIGHT))]
    agent = create_agent(
        Scripted(replies=replies),
        [capacity],
        middleware=[GuardMiddleware(Guard(detector))],
        response_format=ToolStrategy(Answer),
    )
    assert agent.invoke(ASKED)["structured_response"].answer == RIGHT
