"""The guard around any function that calls an LLM."""

from collections.abc import Callable, Iterable
from typing import Any

from halu_guard.guard.call import GuardedCall
from halu_guard.guard.function import Function, Messages, Sources, Tools
from halu_guard.guard.policy import Action, Policy, StreamMode, detector_or_default
from halu_guard.guard.result import GuardResult
from halu_guard.guard.streams import AsyncGuardStream, GuardStream
from halu_guard.schema.errors import InputError, name_of
from halu_guard.schema.protocol import AnyDetector

# It gives a text, a provider's response, or a stream of text that may end with that response.
Generate = Callable[[Messages], object]


class Guard:
    """Checks replies and has flagged ones written again. One guard serves any number of calls.

    Args:
        detector: A `Detector` or a `RemoteDetector`. By default, `Detector()`.
        max_attempts: Each attempt is one call of the LLM. 1 only annotates.
        on_flagged: When attempts run out: "annotate" delivers the reply with the lowest score,
            "fallback" delivers `fallback`, and "raise" raises `GuardError`. Only "annotate" lets
            a flagged tool call run.
        on_error: The same choices, for when a reply cannot be checked. By default, `on_flagged`.
        fallback: The text that replaces a withheld reply.
        stream: "hold" streams a reply once it is checked. "pass" streams it as it is written and
            ends with the report, so it can be neither written again nor replaced. "sentences"
            streams each sentence once it has passed, and the policy acts on the rest.
        samples: How many further replies to draw for one that is in doubt and has no sources.
            Each is one more call of the LLM.
        stop_calls: Whether a flagged tool call goes back to the LLM before it runs. If not, every
            call runs, and only the report tells.
        timeout: Seconds to wait for each check, loading of models included. Then the check is
            stopped, its report has the error "timeout", and `on_error` decides.
    """

    def __init__(
        self,
        detector: AnyDetector | None = None,
        *,
        max_attempts: int = 3,
        on_flagged: Action = "annotate",
        on_error: Action | None = None,
        fallback: str | None = None,
        stream: StreamMode = "hold",
        samples: int = 0,
        stop_calls: bool = True,
        timeout: float | None = None,
    ) -> None:
        self._policy = Policy(
            detector=detector_or_default(detector),
            max_attempts=max_attempts,
            on_flagged=on_flagged,
            on_error=on_flagged if on_error is None else on_error,
            fallback=fallback,
            stream=stream,
            samples=samples,
            stop_calls=stop_calls,
            timeout=timeout,
        )

    def run(
        self,
        generate: Generate,
        messages: Iterable[Any],
        sources: Sources | None = None,
        *,
        tools: Tools | None = None,
    ) -> GuardResult:
        """Call `generate` until its reply passes. It gets a copy of `messages` each time.

        `tools` are those that it offers the LLM. Run only the result's `tool_calls`.
        """
        function = Function(generate, messages, sources, tools)
        call = self._call(function)
        call.run(function.write)
        return call.result

    async def arun(
        self,
        generate: Generate,
        messages: Iterable[Any],
        sources: Sources | None = None,
        *,
        tools: Tools | None = None,
    ) -> GuardResult:
        """`run` without blocking the event loop. A plain function is called in a worker thread."""
        function = Function(generate, messages, sources, tools)
        call = self._call(function)
        await call.arun(function.awrite)
        return call.result

    def stream(
        self,
        generate: Generate,
        messages: Iterable[Any],
        sources: Sources | None = None,
        *,
        tools: Tools | None = None,
    ) -> GuardStream:
        """`run` as a stream of text, released as the setting `stream` says."""
        function = Function(generate, messages, sources, tools)
        call = self._call(function)
        return GuardStream(call, call.stream(function.write))

    def astream(
        self,
        generate: Generate,
        messages: Iterable[Any],
        sources: Sources | None = None,
        *,
        tools: Tools | None = None,
    ) -> AsyncGuardStream:
        """`stream` for `async for`."""
        function = Function(generate, messages, sources, tools)
        call = self._call(function)
        return AsyncGuardStream(call, call.astream(function.awrite))

    def _call(self, function: Function) -> GuardedCall[Any]:
        call: GuardedCall[Any] = GuardedCall(self._policy, has_tools=bool(function.known["tools"]))
        call.expect(function.known)
        return call


def policy_of(guard: Guard | None) -> Policy:
    """The settings of the guard that an argument names, for a plug-in to act on."""
    if not isinstance(guard, Guard | None):
        raise InputError(f'"guard" must be a Guard, got {name_of(guard)}. Pass Guard(detector).')
    return (guard or Guard())._policy
