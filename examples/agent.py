"""A tool-using LangChain agent whose answers are held to its tool results."""

import json

from common import show
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from llm_server import LOCAL_MODEL, Endpoint, chosen_llm

from halu_guard_langchain import GuardMiddleware, check_history

QUESTION = "Has my refund R-18 been paid?"


@tool
def refund_status(refund_id: str) -> str:
    """Look up a refund by its id."""
    return json.dumps({"refund": refund_id, "status": "pending", "amount": "42.50 euros"})


def main(llm: Endpoint) -> None:
    model = ChatOpenAI(
        model=llm.model, base_url=llm.url, api_key=llm.key, temperature=0, max_tokens=40
    )
    agent = create_agent(
        model, [refund_status], middleware=[GuardMiddleware()], checkpointer=InMemorySaver()
    )
    messages = [HumanMessage(QUESTION)]
    if llm.model == LOCAL_MODEL:
        # The local model is too small to call tools, so the call is made for it.
        call = {"name": "refund_status", "args": {"refund_id": "R-18"}, "id": "call-1"}
        messages.append(AIMessage("", tool_calls=[call]))
        messages.append(refund_status.invoke(call | {"type": "tool_call"}))
    thread = {"configurable": {"thread_id": "demo"}}
    answer = agent.invoke({"messages": messages}, thread)["messages"][-1]
    show(QUESTION, answer.text, answer.response_metadata["halu_guard"])
    audit = check_history(agent.get_state(thread))
    print(f"Audit of the stored thread: {'passed' if audit.passed else audit.kind}")


if __name__ == "__main__":
    with chosen_llm(__doc__) as endpoint:
        main(endpoint)
