"""A `FunctionAgent` whose final answer is checked before it reaches the caller or the memory."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from llama_index.core.agent.workflow import AgentInput, AgentOutput, AgentStream, FunctionAgent
from llama_index.core.bridge.pydantic import PrivateAttr
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory
from llama_index.core.tools import AsyncBaseTool

from halu_guard import Guard
from halu_guard.guard.attempts import Policy
from halu_guard.guard.feedback import Feedback
from halu_guard.guard.guard import policy_of
from halu_guard.guard.reply import Token
from halu_guard.guard.run import Draft, Run
from halu_guard_llama_index.convert import as_history, as_messages

_OnToken = Callable[[AgentStream], None]


class _Drafting:
    """Stands in for a step's context: its scratchpad is empty, and its tokens go to `on_token`."""

    def __init__(self, context: Any, on_token: _OnToken) -> None:
        self._context = context
        self._on_token = on_token
        self.store = self

    async def get(self, key: str, default: Any = None) -> Any:
        return default

    async def set(self, key: str, value: Any) -> None:
        """The accepted message is stored by the guard."""

    def write_event_to_stream(self, event: Any) -> None:
        if isinstance(event, AgentStream):
            self._on_token(event)
        elif not isinstance(event, AgentInput):
            self._context.write_event_to_stream(event)


class _Sender:
    """Writes released tokens to the stream, each with the text that was released up to it."""

    def __init__(self, context: Any, name: str) -> None:
        self._context = context
        self._name = name
        self._text = ""

    def send(self, token: Token) -> None:
        self._text += token.text
        event = token.item
        if event is None or token.part != "whole" or event.response != self._text:
            # Its `response` and `raw` would show other words than the reader's.
            event = AgentStream(
                delta=token.text,
                response=self._text,
                current_agent_name=self._name,
                tool_calls=event.tool_calls if event else [],
                thinking_delta=event.thinking_delta if event and not token.text else None,
            )
        self._context.write_event_to_stream(event)


def _drop(_: object) -> None:
    """For tokens that nobody is to see."""


class GuardedFunctionAgent(FunctionAgent):
    """Takes `FunctionAgent`'s arguments and a `guard`.

    The report is in the output's `response.additional_kwargs["halu_guard"]`.
    """

    _policy: Policy = PrivateAttr()

    def __init__(self, *args: Any, guard: Guard | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._policy = policy_of(guard)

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
        known = {"history": as_history(sent)}
        run: Run[AgentOutput] = Run(self._policy, is_streamed=self.streaming)
        run.expect(known)
        send = _Sender(ctx, self.name).send if self.streaming else _drop

        def hear(event: AgentStream) -> None:
            for token in run.hear(Token(event.delta, event)):
                send(token)

        async def step(feedback: Feedback, on_token: _OnToken) -> Draft[AgentOutput]:
            agent, messages = self, [*sent, *as_messages(feedback)]
            if feedback and self.initial_tool_choice:
                # Our feedback comes as a user's message, and would force that tool again.
                agent = copy.copy(self)
                agent.initial_tool_choice = None
            drafting: Any = _Drafting(ctx, on_token)
            output = await FunctionAgent.take_step(agent, drafting, messages, tools, memory)
            text = None if output.tool_calls else output.response.content or ""
            return Draft(output, text, known)

        async def sample() -> str | None:
            return (await step([], _drop)).text

        output, result = await run.asettle(lambda feedback: step(feedback, hear), sample, send)
        is_withheld = result is not None and result.outcome == "fallback"
        if result and (is_withheld or (run.shown and run.text != output.response.content)):
            message = ChatMessage(run.text, role="assistant")
            output = AgentOutput(response=message, current_agent_name=self.name)
        await ctx.store.set(self.scratchpad_key, [*scratchpad, output.response])
        if result:
            # On a copy: some LLM clients send a stored message's extra fields to the provider.
            extra = output.response.additional_kwargs | result.metadata
            output.response = output.response.model_copy(update={"additional_kwargs": extra})
        return output
