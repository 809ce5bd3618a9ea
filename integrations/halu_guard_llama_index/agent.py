"""A `FunctionAgent` whose final answer is checked before it reaches the caller or the memory."""

import copy
from collections.abc import Sequence
from typing import Any

from llama_index.core.agent.workflow import AgentInput, AgentOutput, AgentStream, FunctionAgent
from llama_index.core.bridge.pydantic import PrivateAttr
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory
from llama_index.core.tools import AsyncBaseTool

from halu_guard import Guard
from halu_guard.guard.attempts import Draft, Feedback, Policy
from halu_guard.guard.guard import policy_of
from halu_guard_llama_index.convert import as_history, as_messages


class _Drafting:
    """Stands in for a step's context: its scratchpad is empty, and its events can be held."""

    def __init__(self, context: Any, *, holds: bool) -> None:
        self._context = context
        self._holds = holds
        self.store = self
        self.events: list[Any] = []

    async def get(self, key: str, default: Any = None) -> Any:
        return default

    async def set(self, key: str, value: Any) -> None:
        """The accepted message is stored by the guard."""

    def write_event_to_stream(self, event: Any) -> None:
        if self._holds and isinstance(event, AgentStream):
            self.events.append(event)
        elif not isinstance(event, AgentInput):
            self._context.write_event_to_stream(event)


class GuardedFunctionAgent(FunctionAgent):
    """Takes `FunctionAgent`'s arguments and a `guard`.

    The report is in the output's `response.additional_kwargs["halu_guard"]`.
    """

    _policy: Policy = PrivateAttr()

    def __init__(self, *args: Any, guard: Guard | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        policy = policy_of(guard)
        self._policy = policy if policy.holds or not self.streaming else policy.passing_through()

    async def take_step(
        self,
        ctx: Any,
        llm_input: list[ChatMessage],
        tools: Sequence[AsyncBaseTool],
        memory: BaseMemory,
    ) -> AgentOutput:
        """Call the LLM until it calls a tool or its answer passes."""
        scratchpad = await ctx.store.get(self.scratchpad_key, default=[])
        sent = [*llm_input, *scratchpad]
        ctx.write_event_to_stream(AgentInput(input=sent, current_agent_name=self.name))

        async def write(feedback: Feedback) -> Draft[tuple[AgentOutput, list[Any]]]:
            agent, drafting = self, _Drafting(ctx, holds=self._policy.holds)
            if feedback and self.initial_tool_choice:
                # Our feedback comes as a user's message, and would force that tool again.
                agent = copy.copy(self)
                agent.initial_tool_choice = None
            messages = [*sent, *as_messages(feedback)]
            output = await FunctionAgent.take_step(agent, drafting, messages, tools, memory)  # type: ignore[arg-type]
            text = None if output.tool_calls else output.response.content or ""
            return Draft((output, drafting.events), text, {"history": as_history(sent)})

        (output, events), result = await self._policy.asettle(write)
        if result and result.outcome == "fallback":
            text, name = result.text, self.name
            output = AgentOutput(
                response=ChatMessage(text, role="assistant"), current_agent_name=name
            )
            events = [AgentStream(delta=text, response=text, current_agent_name=name)][
                : len(events)
            ]
        for event in events:
            ctx.write_event_to_stream(event)
        await ctx.store.set(self.scratchpad_key, [*scratchpad, output.response])
        if result:
            # On a copy: some LLM clients send a stored message's extra fields to the provider.
            extra = output.response.additional_kwargs | result.metadata
            output.response = output.response.model_copy(update={"additional_kwargs": extra})
        return output
