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
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Any

from halu_guard.guard.call import AsyncWriting, Writing
from halu_guard.guard.dialects import in_form_of
from halu_guard.guard.draft import Draft, Known, Token
from halu_guard.guard.feedback import Feedback
from halu_guard.guard.reading import read_draft
from halu_guard.guard.threads import in_thread
from halu_guard.schema.errors import InputError, name_of
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.formats import read_messages

Messages = list[Any]
Sources = Sequence[str | Mapping[str, Any]]
Tools = Sequence[object]


class Function:
    """Validates the input at once, so that no LLM call is paid for that cannot be checked."""

    def __init__(
        self,
        generate: Callable[[Messages], object],
        messages: Iterable[Any],
        sources: Sources | None,
        tools: Tools | None,
    ) -> None:
        if not callable(generate):
            raise InputError(
                f'"generate" must be a function of the messages, got {name_of(generate)}.'
            )
        self._generate = generate
        given = list(messages) if isinstance(messages, Iterator) else messages
        history = read_messages(given)
        self._messages = list(given)  # A stream is read later, when the caller's list has grown.
        fields = {"history": history, "sources": sources, "tools": tools}
        exchange = Exchange.parse({"response": "", **fields})
        self.known: Known = {name: getattr(exchange, name) for name in fields}

    def write(self, feedback: Feedback) -> Writing[Any]:
        """One attempt."""
        reply = self._generate(self._prompt(feedback))
        if inspect.iscoroutine(reply):
            reply.close()
        if inspect.isawaitable(reply) or isinstance(reply, AsyncIterable):
            raise InputError('"generate" is async; use `guard.arun` or `guard.astream`.')
        reader = _Reader(self.known)
        with closing(_pieces(reply)) as pieces:
            for piece in pieces:
                yield reader.read(piece)
        yield reader.draft()

    async def awrite(self, feedback: Feedback) -> AsyncWriting[Any]:
        """`write` for the event loop."""
        reader = _Reader(self.known)
        async with aclosing(self._apieces(feedback)) as pieces:
            async for piece in pieces:
                yield reader.read(piece)
        yield reader.draft()

    def _prompt(self, feedback: Feedback) -> Messages:
        copies = [dict(one) if isinstance(one, Mapping) else one for one in self._messages]
        return [*copy.deepcopy(copies), *in_form_of(self._messages, feedback)]

    async def _apieces(self, feedback: Feedback) -> AsyncGenerator[object, None]:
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
                yield piece
        finally:
            if hasattr(pieces, "aclose"):
                await pieces.aclose()


class _Reader:
    """Reads one reply: pieces of its text, and last or alone the provider's whole response."""

    def __init__(self, known: Known) -> None:
        self._known = known
        self._text = ""
        self._whole: Draft[Any] | None = None

    def read(self, piece: object) -> Token:
        """OpenAI's stream has None for a piece without text."""
        if self._whole is not None:
            raise _no_reply(self._whole.payload)
        if not isinstance(piece, str | None):
            try:
                self._whole = read_draft(piece, piece, self._known)
            except InputError as error:
                raise _no_reply(piece) from error
            piece = None if self._text else self._whole.text
        self._text += piece or ""
        return Token(piece or "")

    def draft(self) -> Draft[Any]:
        return replace(self._whole or Draft(None, "", self._known), text=self._text)


def _pieces(reply: object) -> Generator[object, None, None]:
    if reply is None:
        raise _no_reply(reply)
    if isinstance(reply, list) and all(isinstance(one, str | None) for one in reply):
        reply = iter(reply)
    try:
        yield from reply if isinstance(reply, Iterator) else [reply]
    finally:
        if hasattr(reply, "close"):
            reply.close()


def _no_reply(value: object) -> InputError:
    return InputError(
        "\"generate\" must return the reply's text or the provider's response, or yield pieces of "
        f"the text and at most last the whole response, got {name_of(value)}."
    )
