"""The guard around any function that calls an LLM."""

import asyncio
import copy
import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, get_args

from halu_guard.detector import Detector
from halu_guard.errors import InputError, name_of
from halu_guard.exchange import Exchange, parse_messages
from halu_guard.guard.attempts import Action, Draft, Feedback, Policy
from halu_guard.guard.result import GuardResult

Messages = list[dict[str, Any]]
Sources = Sequence[str | Mapping[str, Any]]


class Guard:
    """Checks replies and has flagged ones written again. One guard serves any number of calls.

    Args:
        detector: By default, `Detector()`.
        max_attempts: Each attempt is one call of the LLM. 1 only annotates.
        on_flagged: When attempts run out: "annotate" delivers the reply with the lowest score,
            "fallback" delivers `fallback`, and "raise" raises `GuardError`.
        on_error: The same choices, for when the detector fails.
        fallback: The text that replaces a withheld reply.
        stream: "hold" streams a reply once it is checked. "pass" streams it as it is written and
            ends with the report, so it can be neither written again nor replaced.
    """

    def __init__(
        self,
        detector: Detector | None = None,
        *,
        max_attempts: int = 3,
        on_flagged: Action = "annotate",
        on_error: Action = "annotate",
        fallback: str | None = None,
        stream: Literal["hold", "pass"] = "hold",
    ) -> None:
        if type(max_attempts) is not int or max_attempts < 1:
            raise InputError(f'"max_attempts" must be a whole number from 1, got {max_attempts!r}.')
        _require_one_of("on_flagged", on_flagged, get_args(Action))
        _require_one_of("on_error", on_error, get_args(Action))
        _require_one_of("stream", stream, ("hold", "pass"))
        if ("fallback" in (on_flagged, on_error)) != isinstance(fallback, str):
            raise InputError(
                'A "fallback" text goes with on_flagged="fallback" or on_error="fallback". '
                "Give both or neither."
            )
        self._policy = Policy(
            detector_or_default(detector),
            max_attempts,
            on_flagged,
            on_error,
            fallback or "",
            holds=stream == "hold",
        )

    def run(
        self,
        generate: Callable[[Messages], str],
        messages: Sequence[Mapping[str, Any]],
        sources: Sources | None = None,
    ) -> GuardResult:
        """Call `generate` until its reply passes. It gets a copy of `messages` each time."""
        call = _Call(generate, messages, sources)
        _, result = self._policy.settle(lambda more: call.draft(generate(call.messages(more))))
        assert result is not None
        return result

    async def arun(
        self,
        generate: Callable[[Messages], Awaitable[str] | str],
        messages: Sequence[Mapping[str, Any]],
        sources: Sources | None = None,
    ) -> GuardResult:
        """`run` without blocking the event loop. A plain function is called in a worker thread."""
        call = _Call(generate, messages, sources)

        async def write(more: Feedback) -> Draft[None]:
            if inspect.iscoroutinefunction(generate):
                return call.draft(await generate(call.messages(more)))
            reply = await asyncio.to_thread(generate, call.messages(more))
            return call.draft(await reply if inspect.isawaitable(reply) else reply)

        _, result = await self._policy.asettle(write)
        assert result is not None
        return result


class _Call:
    """Validates the input at once, so that no LLM call is paid for that cannot be checked."""

    def __init__(
        self, generate: object, messages: Iterable[Mapping[str, Any]], sources: Sources | None
    ) -> None:
        if not callable(generate):
            raise InputError(
                f'"generate" must be a function of the messages, got {name_of(generate)}.'
            )
        self._messages = list(messages) if isinstance(messages, Iterator) else messages
        history = parse_messages(self._messages)
        exchange = Exchange.parse({"response": "", "history": history, "sources": sources})
        self._known = {"history": exchange.history, "sources": exchange.sources}

    def messages(self, feedback: Feedback) -> Messages:
        return [copy.deepcopy(dict(message)) for message in (*self._messages, *feedback)]

    def draft(self, reply: object) -> Draft[None]:
        if inspect.iscoroutine(reply):
            reply.close()
            raise InputError('"generate" is async; use `await guard.arun(...)`.')
        if not isinstance(reply, str):
            raise InputError(f'"generate" must return the reply\'s text, got {name_of(reply)}.')
        return Draft(None, reply, self._known)


def _require_one_of(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f'"{name}" must be one of: {", ".join(choices)}. Got {value!r}.')


def detector_or_default(detector: Detector | None) -> Detector:
    """The detector that an argument names."""
    if not isinstance(detector, Detector | None):
        raise InputError(f'"detector" must be a Detector, got {name_of(detector)}.')
    return detector or Detector()


def policy_of(guard: Guard | None) -> Policy:
    """The settings of the guard that an argument names, for an integration to act on."""
    if not isinstance(guard, Guard | None):
        raise InputError(f'"guard" must be a Guard, got {name_of(guard)}. Pass Guard(detector).')
    return (guard or Guard())._policy
