"""A `FunctionAgent` whose words are checked before they are seen, and its calls before they run."""

import copy
import json
import warnings
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from llama_index.core.agent.utils import generate_structured_response
from llama_index.core.agent.workflow import (
    AgentInput,
    AgentOutput,
    AgentStream,
    AgentStreamStructuredOutput,
    FunctionAgent,
    ToolCallResult,
)
from llama_index.core.agent.workflow.prompts import DEFAULT_EARLY_STOPPING_PROMPT
from llama_index.core.bridge.pydantic import BaseModel, PrivateAttr
from llama_index.core.llms import ChatMessage, TextBlock
from llama_index.core.memory import BaseMemory
from llama_index.core.tools import AsyncBaseTool

from halu_guard import Guard, GuardError
from halu_guard.plugin import (
    METADATA_KEY,
    WITHHELD_TEXT,
    Draft,
    Feedback,
    GuardedCall,
    Policy,
    ToolCall,
    logprobs_in,
    policy_of,
    read_draft,
)
from halu_guard_llama_index.agent_stream import Drafting, Sender, tokens_of
from halu_guard_llama_index.convert import as_messages, as_sources, with_report, without_report
from halu_guard_llama_index.llm_call import without_own_tools

_FAILED_KEY = "halu_guard_failed_calls"


class GuardedFunctionAgent(FunctionAgent):
    """Takes `FunctionAgent`'s arguments and a `guard`.

    The report is in the output's `response.additional_kwargs["halu_guard"]`.
    """

    _policy: Policy = PrivateAttr()
    _answer_cls: type[BaseModel] | None = PrivateAttr()

    def __init__(self, *args: Any, guard: Guard | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._policy = policy_of(guard)
        # The workflow would fill it in after our last chance to check it.
        self._answer_cls, self.output_cls = self.output_cls, None

    async def take_step(
        self,
        ctx: Any,
        llm_input: list[ChatMessage],
        tools: Sequence[AsyncBaseTool],
        memory: BaseMemory,
    ) -> AgentOutput:
        """Call the LLM until its words and calls pass. The calls of one draft at most will run."""
        scratchpad = await ctx.store.get(self.scratchpad_key, default=[])
        llm_input = list(map(without_report, llm_input))
        sent = [*llm_input, *scratchpad]
        ctx.write_event_to_stream(AgentInput(input=sent, current_agent_name=self.name))
        call: GuardedCall[AgentOutput] = GuardedCall(self._policy, has_tools=bool(tools))
        known = {"history": await _with_failures(ctx, sent), "tools": list(tools) or None}
        call.expect(known)
        send = Sender(ctx, self.name).send if self.streaming else _drop
        last_word = await _early_stop(ctx)

        def hear(event: AgentStream) -> None:
            for heard in tokens_of(event):
                for token in call.hear(heard):
                    send(token)

        async def write(feedback: Feedback, *, is_sample: bool = False) -> Draft[AgentOutput]:
            agent = self._for_words() if feedback or is_sample else self
            drafting: Any = Drafting(ctx, _drop if is_sample else hear)
            if last_word:
                messages = [*llm_input, last_word, *as_messages(feedback)]
                said = await agent._get_llm_response(drafting, messages)
                output = AgentOutput(
                    response=said.message, raw=said.raw, current_agent_name=self.name
                )
            else:
                messages = [*sent, *as_messages(feedback)]
                output = await FunctionAgent.take_step(agent, drafting, messages, tools, memory)
            # These are what the workflow runs, whatever the message holds.
            calls = [ToolCall(c.tool_id, c.tool_name, c.tool_kwargs) for c in output.tool_calls]
            draft = read_draft(output, _as_reply(output.response), known)
            logprobs = logprobs_in(drafting.chunks) or logprobs_in([output.raw])
            return replace(draft, calls=calls, known={**draft.known, "logprobs": logprobs})

        mode = self._policy.stream if self.streaming else "hold"
        released = call.astream(write, lambda: write([], is_sample=True), mode)
        async with aclosing(released):
            async for token in released:
                send(token)
        delivery = call.delivery
        output = delivery.draft.payload
        if delivery.is_changed:
            if not delivery.has_calls:
                output.response, output.tool_calls = ChatMessage(role="assistant"), []
            output.response, output.raw = _reworded(output.response, delivery.text), None
        await ctx.store.set(self.scratchpad_key, [*scratchpad, output.response])
        output.response = with_report(output.response, delivery.metadata)
        return output

    async def handle_tool_call_results(
        self, ctx: Any, results: list[ToolCallResult], memory: BaseMemory
    ) -> None:
        """Note which calls failed, since the messages with their results do not say."""
        failed = [[r.tool_id, r.tool_output.content] for r in results if r.tool_output.is_error]
        await ctx.store.set(_FAILED_KEY, [*await ctx.store.get(_FAILED_KEY, default=[]), *failed])
        await super().handle_tool_call_results(ctx, results, memory)

    async def finalize(self, ctx: Any, output: AgentOutput, memory: BaseMemory) -> AgentOutput:
        """Check the two endings that `take_step` does not write: `return_direct`, `output_cls`."""
        scratchpad = await ctx.store.get(self.scratchpad_key, default=[])
        # After a hand-off the last message is the tool's.
        if output.tool_calls and scratchpad and scratchpad[-1].role == "assistant":
            await self._check_direct_answer(ctx, output, await self._history(memory), scratchpad)
        output = await super().finalize(ctx, output, memory)
        if self._answer_cls and not output.tool_calls:
            await self._add_structure(ctx, output, await self._history(memory), self._answer_cls)
        return output

    def _for_words(self) -> "GuardedFunctionAgent":
        agent = copy.copy(self)
        agent.initial_tool_choice, agent.llm = None, without_own_tools(self.llm)
        return agent

    async def _history(self, memory: BaseMemory) -> list[ChatMessage]:
        system = [ChatMessage(self.system_prompt, role="system")] if self.system_prompt else []
        return [*system, *map(without_report, await memory.aget())]

    async def _check_direct_answer(
        self, ctx: Any, output: AgentOutput, history: list[ChatMessage], steps: list[ChatMessage]
    ) -> None:
        """It is held to the nodes of the query engine that wrote it, or else to itself."""
        metadata = getattr(output.raw, "metadata", None)
        if isinstance(metadata, dict) and METADATA_KEY in metadata:
            output.response = with_report(output.response, {METADATA_KEY: metadata[METADATA_KEY]})
            return
        *before, result, answer = steps
        known: dict[str, Any] = {"history": [*history, *before, result]}
        if nodes := getattr(output.raw, "source_nodes", None):
            known = {"history": [*history, *before], "sources": as_sources(nodes)}
        # If the guard raises, this is what a later run on the same context finds.
        withheld = [*before, _reworded(result, WITHHELD_TEXT)]
        await ctx.store.set(self.scratchpad_key, withheld)
        draft = Draft(None, output.response.content or "", known)
        delivery = await GuardedCall[None](self._policy).asettle(draft)
        if delivery.is_changed:
            output.response, output.raw = _reworded(output.response, delivery.text), None
            steps = [*withheld, _reworded(answer, delivery.text)]
        await ctx.store.set(self.scratchpad_key, steps)
        output.response = with_report(output.response, delivery.metadata)

    async def _add_structure(
        self, ctx: Any, output: AgentOutput, history: list[ChatMessage], cls: type[BaseModel]
    ) -> None:
        known = {"history": history[:-1]}  # The answer in words is no evidence for it.
        llm = without_own_tools(self.llm)

        async def write(feedback: Feedback) -> Draft[dict[str, Any]]:
            fields = await generate_structured_response(
                [*history, *as_messages(feedback)], llm, cls
            )
            return Draft(fields, json.dumps(fields, ensure_ascii=False), known, is_structured=True)

        try:
            delivery = await GuardedCall[dict[str, Any]](self._policy).arun(write)
        except GuardError:
            raise
        except Exception as error:  # As `FunctionAgent` does.
            warnings.warn(f"The structured output was not generated: {error}", stacklevel=2)
            return
        output.structured_response = delivery.draft.payload
        ctx.write_event_to_stream(AgentStreamStructuredOutput(output=delivery.draft.payload))
        if output.response.additional_kwargs[METADATA_KEY]["passed"]:
            output.response = with_report(output.response, delivery.metadata)


async def _early_stop(ctx: Any) -> ChatMessage | None:
    """The prompt for a last answer, if the workflow is about to have one written unchecked."""
    limit = await ctx.store.get("max_iterations", default=None)
    method = await ctx.store.get("early_stopping_method", default=None)
    if method != "generate" or await ctx.store.get("num_iterations", default=0) + 1 < limit:
        return None
    # It then takes our answer for an ordinary one, given just in time.
    await ctx.store.set("num_iterations", limit - 2)
    return ChatMessage(DEFAULT_EARLY_STOPPING_PROMPT.format(max_iterations=limit), role="system")


async def _with_failures(ctx: Any, messages: list[ChatMessage]) -> list[ChatMessage]:
    """For the check alone: some LLM clients send a message's extra fields to the provider."""
    failed = await ctx.store.get(_FAILED_KEY, default=[])
    return [
        one.model_copy(update={"additional_kwargs": one.additional_kwargs | {"is_error": True}})
        # Some providers give every call of a tool the same id.
        if [one.additional_kwargs.get("tool_call_id"), one.content or ""] in failed
        else one
        for one in messages
    ]


def _as_reply(message: ChatMessage) -> ChatMessage:
    """An empty stream leaves a message with the default role, the user's."""
    return message.model_copy(update={"role": "assistant"})


def _reworded(message: ChatMessage, words: str) -> ChatMessage:
    """Calls and signed reasoning stay, since providers want them back as they wrote them."""
    blocks = message.blocks
    place = next((place for place, one in enumerate(blocks) if isinstance(one, TextBlock)), 0)
    rest = [one for one in blocks[place:] if not isinstance(one, TextBlock)]
    text = [TextBlock(text=words)] if words else []
    return message.model_copy(update={"blocks": [*blocks[:place], *text, *rest]})


def _drop(_: object) -> None:
    """For tokens that nobody is to see."""
