"""Scripted agents of both frameworks, with the real detector."""

import asyncio
from typing import Annotated

import agent as example
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.tools import InjectedToolCallId
from llama_index.core.agent.workflow import AgentWorkflow
from llama_index.core.base.llms.types import ToolCallBlock
from llama_index.core.llms import ChatMessage, ChatResponse
from scripted_langchain import Scripted, tool_call
from scripted_llama_index import Scripted as ScriptedLLM

from halu_guard import Guard
from halu_guard_langchain import GuardMiddleware
from halu_guard_llama_index import GuardedFunctionAgent

REQUEST = "Please cancel order A-48213."
THANKS = "Is there anything else I can help with?"


def test_example_stops_the_invented_call_and_mends_the_false_done(capsys):
    example.main()
    out = capsys.readouterr().out
    assert out.count("the tool runs") == 1 and "the tool runs for W-48213" in out
    assert out.count("passed (passed after 2 attempt(s))") == 2
    assert "no tool result shows that this was done" in out and "thread: passed" in out


def test_arguments_that_langchain_injects_are_not_missed(detector):
    cancelled = []

    def cancel(
        order: str, runtime: ToolRuntime, call_id: Annotated[str, InjectedToolCallId]
    ) -> str:
        """Cancel an order."""
        cancelled.append(order)
        return "Cancelled."

    calls = [tool_call("cancel", order=order) for order in ("A-10577", "A-10577", "A-48213")]
    middleware = [GuardMiddleware(Guard(detector, on_flagged="raise"))]
    agent = create_agent(Scripted(replies=[*calls, THANKS]), [cancel], middleware=middleware)
    agent.invoke({"messages": [("user", REQUEST)]})
    assert cancelled == ["A-48213"]


def test_hand_off_passes_and_the_next_agents_call_is_guarded(detector):
    cancelled = []

    def cancel(order: str) -> str:
        """Cancel an order."""
        cancelled.append(order)
        return "Cancelled."

    class HandingOff(ScriptedLLM):
        def stream_chat(self, messages, **options):
            arguments = {"to_agent": "OrdersAgent", "reason": "The user wants to cancel an order."}
            call = ToolCallBlock(tool_call_id="0", tool_name="handoff", tool_kwargs=arguments)
            return iter([ChatResponse(message=ChatMessage(blocks=[call], role="assistant"))])

    guard = Guard(detector, on_flagged="raise")
    llm = ScriptedLLM(replies=["call cancel A-10577", "call cancel A-48213", THANKS])
    agents = [
        GuardedFunctionAgent(name=name, description=name, guard=guard, **fields)
        for name, fields in {
            "FrontDesk": {"llm": HandingOff(replies=[])},
            "OrdersAgent": {"llm": llm, "tools": [cancel]},
        }.items()
    ]

    async def run():
        return await AgentWorkflow(agents, root_agent="FrontDesk").run(REQUEST)

    assert (str(asyncio.run(run())), cancelled) == (THANKS, ["A-48213"])
