"""A LangChain agent whose invented argument is stopped, and whose false "done" is mended.

The LLM is scripted, since no model errs on demand: it gives the replies in `SCRIPT`, whatever it is
told. The checks, the feedback and the agent are real. Put your own chat model in its place.
"""

import json

from common import show
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from halu_guard_langchain import GuardMiddleware, check_history

QUESTIONS = ["Please cancel my order.", "It is order W-48213."]


def cancelling(order_id: str) -> AIMessage:
    call = {"name": "cancel_order", "args": {"order_id": order_id}, "id": f"call-{order_id}"}
    return AIMessage("", tool_calls=[call])


SCRIPT = [
    cancelling("W-10577"),  # Nobody gave this number.
    AIMessage("Which order would you like to cancel?"),
    cancelling("W-48213"),
    AIMessage("I've cancelled your order W-48213."),  # The call failed.
    AIMessage("I couldn't cancel order W-48213, because it has already shipped."),
]


class ScriptedModel(GenericFakeChatModel):
    """Prints what the guard tells it, and each of its drafts."""

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        if messages[-1].text.startswith("A fact check"):
            print(f"  guard to LLM: {messages[-1].text.splitlines()[1]}")
        result = super()._generate(messages, *arguments, **options)
        draft = result.generations[0].message
        print(f"  LLM: {draft.text or [(one['name'], one['args']) for one in draft.tool_calls]}")
        return result


@tool
def cancel_order(order_id: str) -> str:
    """Cancel an order by its id."""
    print(f"  the tool runs for {order_id}")
    return json.dumps(
        {"cancelled": False, "error": "Cancellation failed: the order has already shipped."}
    )


def main() -> None:
    print("The LLM is scripted. The checks are real.")
    agent = create_agent(
        ScriptedModel(messages=iter(SCRIPT)),
        [cancel_order],
        middleware=[GuardMiddleware()],
        checkpointer=InMemorySaver(),
    )
    thread = {"configurable": {"thread_id": "demo"}}
    for question in QUESTIONS:
        print(f"\nThe user says {question!r}, and sees none of this:")
        answer = agent.invoke({"messages": [("user", question)]}, thread)["messages"][-1]
        show(question, answer.text, answer.response_metadata["halu_guard"])
    audit = check_history(agent.get_state(thread))
    print(f"\nAudit of the stored thread: {'passed' if audit.passed else audit.kind}")


if __name__ == "__main__":
    main()
