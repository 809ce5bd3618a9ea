"""The guard for an agent made by `create_agent`."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, merge_configs, var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM

from halu_guard import Guard, GuardError
from halu_guard.guard.attempts import Policy
from halu_guard.guard.feedback import Feedback
from halu_guard.guard.guard import policy_of
from halu_guard.guard.result import METADATA_KEY
from halu_guard.guard.run import Draft, Run
from halu_guard_langchain.messages import (
    GUARDED_TAG,
    configured_sources,
    context,
    delivered,
    logprobs_of,
    reply_text,
    uncached,
)
from halu_guard_langchain.tap import Tap

_Response = ModelResponse[Any]


class GuardMiddleware(AgentMiddleware):
    """Checks each answer against the tool results and the history before it enters the state.

    The report is in the answer's `response_metadata["halu_guard"]`, and in a custom event of that
    name.
    """

    def __init__(self, guard: Guard | None = None) -> None:
        self._policy = policy_of(guard)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], _Response]
    ) -> _Response:
        """Call the model until its answer passes."""
        step = _Step(self._policy, request)

        def write(feedback: Feedback) -> Draft[_Response]:
            with step.drafting(feedback) as asked:
                return step.draft(handler(asked))

        def sample() -> str | None:
            with step.sampling() as asked:
                return step.draft(handler(asked)).text

        _, result = step.run.settle(write, sample, step.tap.send)
        if result:
            dispatch_custom_event(METADATA_KEY, result.metadata[METADATA_KEY])
        return step.response()

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[_Response]],
    ) -> _Response:
        """`wrap_model_call` for the event loop."""
        step = _Step(self._policy, request)

        async def write(feedback: Feedback) -> Draft[_Response]:
            with step.drafting(feedback) as asked:
                return step.draft(await handler(asked))

        async def sample() -> str | None:
            with step.sampling() as asked:
                return step.draft(await handler(asked)).text

        _, result = await step.run.asettle(write, sample, step.tap.send)
        if result:
            await adispatch_custom_event(METADATA_KEY, result.metadata[METADATA_KEY])
        return step.response()


class _Step:
    """One answer or tool call of the agent."""

    def __init__(self, policy: Policy, request: ModelRequest[Any]) -> None:
        self._request = request
        self._passes = policy.stream == "pass"
        system = [request.system_message] if request.system_message else []
        self._known = context([*system, *request.messages], configured_sources())
        # Under a response format the text may be JSON, of which no part can go out alone.
        is_streamed = self._passes or request.response_format is None
        self.run: Run[_Response] = Run(policy, is_streamed=is_streamed)
        self.run.expect(self._known)
        self.tap = Tap(self.run)

    @contextmanager
    def drafting(self, feedback: Feedback) -> Iterator[ModelRequest[Any]]:
        messages: list[Any] = [*self._request.messages, *convert_to_messages(feedback)]
        tags = [GUARDED_TAG] if self._passes else [GUARDED_TAG, TAG_NOSTREAM]
        with _configured({"tags": tags, "callbacks": [self.tap]}):
            yield self._request.override(messages=messages)

    @contextmanager
    def sampling(self) -> Iterator[ModelRequest[Any]]:
        with _configured({"tags": [GUARDED_TAG, TAG_NOSTREAM]}):
            yield self._request.override(model=uncached(self._request.model))

    def draft(self, response: _Response) -> Draft[_Response]:
        message = response.result[0]
        text = reply_text(message, is_structured=response.structured_response is not None)
        return Draft(response, text, self._known | logprobs_of(message))

    def response(self) -> _Response:
        response, result = self.run.payload, self.run.result
        if result and result.outcome == "fallback" and response.structured_response is not None:
            raise GuardError(
                "The structured answer is withheld, and a fallback text cannot stand in for it. "
                "This error's `attempts` holds each answer with its report.",
                result.attempts,
            )
        message = self.tap.end(delivered(response.result[0], self.run))
        return replace(response, result=[message, *response.result[1:]])


@contextmanager
def _configured(more: RunnableConfig) -> Iterator[None]:
    token = var_child_runnable_config.set(merge_configs(ensure_config(), more))
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)
