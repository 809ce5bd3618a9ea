"""Call the user's own function, which returns a reply whole or in pieces."""

import asyncio
import copy
import inspect
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from typing import Any

from halu_guard.guard.call import AsyncWriting, Writing
from halu_guard.guard.dialects import in_form_of
from halu_guard.guard.draft import Draft
from halu_guard.guard.feedback import Feedback
from halu_guard.guard.texts import awriting, writing
from halu_guard.guard.threads import in_thread
from halu_guard.schema.errors import InputError, name_of
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.formats import read_messages

Messages = list[Any]
Sources = Sequence[str | Mapping[str, Any]]


class Function:
    """Validates the input at once, so that no LLM call is paid for that cannot be checked."""

    def __init__(
        self,
        generate: Callable[[Messages], object],
        messages: Iterable[Any],
        sources: Sources | None,
    ) -> None:
        if not callable(generate):
            raise InputError(
                f'"generate" must be a function of the messages, got {name_of(generate)}.'
            )
        self._generate = generate
        given = list(messages) if isinstance(messages, Iterator) else messages
        history = read_messages(given)
        self._messages = list(given)  # A stream is read later, when the caller's list has grown.
        exchange = Exchange.parse({"response": "", "history": history, "sources": sources})
        self.known = {"history": exchange.history, "sources": exchange.sources}

    def write(self, feedback: Feedback) -> Writing[None]:
        """One attempt."""
        return writing(self._texts(feedback), self._draft)

    def awrite(self, feedback: Feedback) -> AsyncWriting[None]:
        """`write` for the event loop."""
        return awriting(self._atexts(feedback), self._draft)

    def _draft(self, text: str) -> Draft[None]:
        return Draft(None, text, self.known)

    def _prompt(self, feedback: Feedback) -> Messages:
        copies = [dict(one) if isinstance(one, Mapping) else one for one in self._messages]
        return [*copy.deepcopy(copies), *in_form_of(self._messages, feedback)]

    def _texts(self, feedback: Feedback) -> Generator[str, None, None]:
        reply = self._generate(self._prompt(feedback))
        if inspect.iscoroutine(reply):
            reply.close()
        if inspect.isawaitable(reply) or isinstance(reply, AsyncIterable):
            raise InputError('"generate" is async; use `guard.arun` or `guard.astream`.')
        yield from _pieces(reply)

    async def _atexts(self, feedback: Feedback) -> AsyncGenerator[str, None]:
        generate, messages = self._generate, self._prompt(feedback)
        is_async = inspect.iscoroutinefunction(generate) or inspect.isasyncgenfunction(generate)
        reply = generate(messages) if is_async else await asyncio.to_thread(generate, messages)
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, str):
            yield reply
            return
        pieces = reply if isinstance(reply, AsyncIterable) else in_thread(_pieces(reply))
        try:
            async for piece in pieces:
                yield _text(piece)
        finally:
            if hasattr(pieces, "aclose"):
                await pieces.aclose()


def _pieces(reply: object) -> Generator[str, None, None]:
    if isinstance(reply, str):
        reply = [reply]
    if not isinstance(reply, Iterator | list):
        raise _no_text(reply)
    try:
        yield from map(_text, reply)
    finally:
        if hasattr(reply, "close"):
            reply.close()


def _text(piece: object) -> str:
    """OpenAI's stream has None for a piece without text."""
    if not isinstance(piece, str | None):
        raise _no_text(piece)
    return piece or ""


def _no_text(value: object) -> InputError:
    return InputError(
        f'"generate" must return the reply\'s text, or yield pieces of it, got {name_of(value)}.'
    )
