"""The guard around any function that calls an LLM."""

from collections.abc import AsyncIterable, Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, get_args

from halu_guard.detector import Detector
from halu_guard.guard.attempts import Action, Policy, StreamMode
from halu_guard.guard.call import Call, Messages, Sources
from halu_guard.guard.result import GuardResult
from halu_guard.guard.streams import AsyncGuardStream, GuardStream
from halu_guard.schema.errors import InputError, name_of

Conversation = Sequence[Mapping[str, Any]]
_Reply = str | Iterator[str | None]
_AsyncReply = _Reply | AsyncIterable[str | None]
Generate = Callable[[Messages], _Reply]
AsyncGenerate = Callable[[Messages], _AsyncReply | Awaitable[_AsyncReply]]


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
            ends with the report, so it can be neither written again nor replaced. "sentences"
            streams each sentence once it has passed, and the policy acts on the rest.
        samples: How many further replies to draw for one that is in doubt and has no sources.
            Each is one more call of the LLM.
    """

    def __init__(
        self,
        detector: Detector | None = None,
        *,
        max_attempts: int = 3,
        on_flagged: Action = "annotate",
        on_error: Action = "annotate",
        fallback: str | None = None,
        stream: StreamMode = "hold",
        samples: int = 0,
    ) -> None:
        _require_count("max_attempts", max_attempts, 1)
        _require_count("samples", samples, 0)
        _require_one_of("on_flagged", on_flagged, get_args(Action))
        _require_one_of("on_error", on_error, get_args(Action))
        _require_one_of("stream", stream, get_args(StreamMode))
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
            stream,
            samples,
        )

    def run(
        self, generate: Generate, messages: Conversation, sources: Sources | None = None
    ) -> GuardResult:
        """Call `generate` until its reply passes. It gets a copy of `messages` each time."""
        stream = self._stream(Call(generate, messages, sources), is_streamed=False)
        for _ in stream:
            pass
        return stream.result

    async def arun(
        self, generate: AsyncGenerate, messages: Conversation, sources: Sources | None = None
    ) -> GuardResult:
        """`run` without blocking the event loop. A plain function is called in a worker thread."""
        stream = self._astream(Call(generate, messages, sources), is_streamed=False)
        async for _ in stream:
            pass
        return stream.result

    def stream(
        self, generate: Generate, messages: Conversation, sources: Sources | None = None
    ) -> GuardStream:
        """`run` as a stream of text, released as the setting `stream` says."""
        return self._stream(Call(generate, messages, sources), is_streamed=True)

    def astream(
        self, generate: AsyncGenerate, messages: Conversation, sources: Sources | None = None
    ) -> AsyncGuardStream:
        """`stream` for `async for`."""
        return self._astream(Call(generate, messages, sources), is_streamed=True)

    def _stream(self, call: Call, *, is_streamed: bool) -> GuardStream:
        run = call.start(self._policy, is_streamed=is_streamed)
        return GuardStream(run, run.stream(call.write, call.sample))

    def _astream(self, call: Call, *, is_streamed: bool) -> AsyncGuardStream:
        run = call.start(self._policy, is_streamed=is_streamed)
        return AsyncGuardStream(run, run.astream(call.awrite, call.asample))


def _require_count(name: str, value: object, least: int) -> None:
    if type(value) is not int or value < least:
        raise InputError(f'"{name}" must be a whole number from {least}, got {value!r}.')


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
