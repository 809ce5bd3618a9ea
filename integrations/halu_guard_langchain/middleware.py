"""The guard for an agent made by `create_agent`."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.messages import convert_to_messages
from langchain_core.runnables.config import ensure_config, merge_configs, var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM

from halu_guard import Guard, GuardError, GuardResult
from halu_guard.guard.attempts import Draft, Feedback
from halu_guard.guard.guard import policy_of
from halu_guard.guard.result import METADATA_KEY
from halu_guard_langchain.messages import (
    GUARDED_TAG,
    configured_sources,
    context,
    delivered,
    logprobs_of,
    reply_text,
)

_Response = ModelResponse[Any]


class GuardMiddleware(AgentMiddleware):
    """Checks each answer against the tool results and the history before it enters the state.

    The report is in the answer's `response_metadata["halu_guard"]`, and in a custom event of that
    name.
    """

    def __init__(self, guard: Guard | None = None) -> None:
        policy = policy_of(guard)
        self._policy = policy if policy.holds else policy.passing_through()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], _Response]
    ) -> _Response:
        """Call the model until its answer passes."""

        def write(feedback: Feedback) -> Draft[_Response]:
            with self._drafting():
                return _draft(request, handler(_with(request, feedback)))

        response, result = self._policy.settle(write)
        if result:
            dispatch_custom_event(METADATA_KEY, result.metadata[METADATA_KEY])
        return _response(response, result)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[_Response]],
    ) -> _Response:
        """`wrap_model_call` for the event loop."""

        async def write(feedback: Feedback) -> Draft[_Response]:
            with self._drafting():
                return _draft(request, await handler(_with(request, feedback)))

        response, result = await self._policy.asettle(write)
        if result:
            await adispatch_custom_event(METADATA_KEY, result.metadata[METADATA_KEY])
        return _response(response, result)

    @contextmanager
    def _drafting(self) -> Iterator[None]:
        tags = [GUARDED_TAG, TAG_NOSTREAM] if self._policy.holds else [GUARDED_TAG]
        token = var_child_runnable_config.set(merge_configs(ensure_config(), {"tags": tags}))
        try:
            yield
        finally:
            var_child_runnable_config.reset(token)


def _with(request: ModelRequest[Any], feedback: Feedback) -> ModelRequest[Any]:
    messages: list[Any] = [*request.messages, *convert_to_messages(feedback)]
    return request.override(messages=messages)


def _draft(request: ModelRequest[Any], response: _Response) -> Draft[_Response]:
    system = [request.system_message] if request.system_message else []
    known = context([*system, *request.messages], configured_sources())
    message = response.result[0]
    text = reply_text(message, is_structured=response.structured_response is not None)
    return Draft(response, text, known | logprobs_of(message))


def _response(response: _Response, result: GuardResult | None) -> _Response:
    if result and result.outcome == "fallback" and response.structured_response is not None:
        raise GuardError(
            "The structured answer is withheld, and a fallback text cannot stand in for it. "
            "This error's `attempts` holds each answer with its report.",
            result.attempts,
        )
    return replace(response, result=[delivered(response.result[0], result), *response.result[1:]])
