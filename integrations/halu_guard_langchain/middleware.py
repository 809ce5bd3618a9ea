"""The guard for an agent made by `create_agent`."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage, convert_to_messages

from halu_guard import Guard
from halu_guard.plugin import (
    METADATA_KEY,
    Delivery,
    Draft,
    Feedback,
    GuardedCall,
    is_run_by_application,
    options_for_words,
    policy_of,
    read_draft,
    words_of,
)
from halu_guard_langchain.again import model_for_words
from halu_guard_langchain.messages import configured_sources, delivered, known_from
from halu_guard_langchain.relay import Event, Relay

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]


class GuardMiddleware(AgentMiddleware):
    """Checks the model's words before they are seen, and its tool calls before they run.

    The report is in the message's `response_metadata["halu_guard"]`, and in a custom event of that
    name.
    """

    def __init__(self, guard: Guard | None = None) -> None:
        self._policy = policy_of(guard)
        self._policy_for_tools = self._policy.never_raising()

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> _Response:
        """Call the model until its words and calls pass."""
        step = self._step(request, is_async=False)
        relay = step.relay

        def write(feedback: Feedback, *, is_sample: bool = False) -> Draft[_Response]:
            with step.asking(feedback, is_sample=is_sample) as asked:
                return step.draft(handler(asked))

        released = step.call.stream(write, lambda: write([], is_sample=True), relay.mode)
        try:
            with closing(released):
                for token in released:
                    relay.tell(relay.released(token))
        except BaseException as error:
            relay.tell(relay.failed(error))
            raise
        response, events = step.ended()
        relay.tell(events)
        dispatch_custom_event(METADATA_KEY, step.call.delivery.metadata[METADATA_KEY])
        return response

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        """`wrap_model_call` for the event loop."""
        step = self._step(request, is_async=True)
        relay = step.relay

        async def write(feedback: Feedback, *, is_sample: bool = False) -> Draft[_Response]:
            with step.asking(feedback, is_sample=is_sample) as asked:
                return step.draft(await handler(asked))

        released = step.call.astream(write, lambda: write([], is_sample=True), relay.mode)
        try:
            async with aclosing(released):
                async for token in released:
                    await relay.atell(relay.released(token))
        except BaseException as error:
            await relay.atell(relay.failed(error))
            raise
        response, events = step.ended()
        await relay.atell(events)
        await adispatch_custom_event(METADATA_KEY, step.call.delivery.metadata[METADATA_KEY])
        return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        """Check the result of a `return_direct` tool, which is the agent's answer."""
        result = handler(request)
        if (draft := _direct_answer(request, result)) is None:
            return result
        delivery = GuardedCall[ToolMessage](self._policy_for_tools).settle(draft)
        dispatch_custom_event(METADATA_KEY, delivery.metadata[METADATA_KEY])
        return _delivered_directly(delivery)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        """`wrap_tool_call` for the event loop."""
        result = await handler(request)
        if (draft := _direct_answer(request, result)) is None:
            return result
        delivery = await GuardedCall[ToolMessage](self._policy_for_tools).asettle(draft)
        await adispatch_custom_event(METADATA_KEY, delivery.metadata[METADATA_KEY])
        return _delivered_directly(delivery)

    def _step(self, request: _Request, *, is_async: bool) -> "_Step":
        has_format = request.response_format is not None
        call: GuardedCall[_Response] = GuardedCall(
            self._policy, has_tools=bool(request.tools) or has_format, is_structured=has_format
        )
        mode = self._policy.mode_for(is_structured=has_format)
        names = {getattr(tool, "name", None) for tool in request.tools}

        def is_answer(name: str) -> bool:
            return has_format and name not in names

        relay = Relay(call, request.model, mode, is_async=is_async, is_answer=is_answer)
        return _Step(call, relay, request)


class _Step:
    """One answer or tool call of the agent."""

    def __init__(self, call: GuardedCall[_Response], relay: Relay, request: _Request) -> None:
        self.call, self.relay = call, relay
        self._request = request.override(model=relay.model)
        system = [request.system_message] if request.system_message else []
        self._known = known_from([*system, *request.messages], configured_sources(), request.tools)
        call.expect(self._known)

    @contextmanager
    def asking(self, feedback: Feedback, *, is_sample: bool) -> Iterator[_Request]:
        request = self._request
        if feedback or is_sample:
            messages: list[Any] = [*request.messages, *convert_to_messages(feedback)]
            request = request.override(
                messages=messages,
                model=model_for_words(request.model, is_sample=is_sample),
                model_settings=options_for_words(request.model_settings, may_force_call=False),
                tools=list(filter(is_run_by_application, request.tools)),
                tool_choice=None,
            )
        with self.relay.hiding(is_sample=is_sample):
            yield request

    def draft(self, response: _Response) -> Draft[_Response]:
        message, *results = response.result
        is_parsed = response.structured_response is not None
        # A call that has its result already is a structured answer, be it valid or not.
        answers = [one.name or "" for one in results]
        known = {**self._known, "tools": self.relay.tools or self._known["tools"]}
        return read_draft(response, message, known, answer_tools=answers, is_json=is_parsed)

    def ended(self) -> tuple[_Response, list[Event]]:
        delivery = self.call.delivery
        chosen, *results = delivery.draft.payload.result
        message, events = self.relay.ended(delivered(chosen, delivery), delivery.metadata)
        return replace(delivery.draft.payload, result=[message, *results]), events


def _direct_answer(request: ToolCallRequest, result: object) -> Draft[ToolMessage] | None:
    """It is held to the documents that the tool gives as its artifact, or else to itself."""
    is_direct = request.tool is not None and request.tool.return_direct
    if not (is_direct and isinstance(result, ToolMessage) and result.status == "success"):
        return None
    artifact = result.artifact if isinstance(result.artifact, list) else [result.artifact]
    documents = [one for one in artifact if isinstance(one, Document)]
    state = request.state
    messages = state["messages"] if isinstance(state, dict) else state.messages
    known = known_from(messages, documents) if documents else known_from([*messages, result])
    return Draft(result, words_of(result.content), known)


def _delivered_directly(delivery: Delivery[ToolMessage]) -> ToolMessage:
    message = delivery.draft.payload
    content = delivery.text if delivery.is_changed else message.content
    metadata = message.response_metadata | delivery.metadata
    return message.model_copy(update={"content": content, "response_metadata": metadata})
