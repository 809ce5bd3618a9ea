"""Pass a stream's text on: to the guard, from it, or past it."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import aclosing, closing
from typing import Any

from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse

from halu_guard.guard.reply import Token
from halu_guard.guard.run import AsyncWriting, Draft, Writing

Streamed = StreamingResponse | AsyncStreamingResponse
Tokens = Generator[str, None, None]
AsyncTokens = AsyncGenerator[str, None]
_Hear = Callable[[Token], object]


def replay(tokens: Iterable[str]) -> Tokens:
    """Tokens that are already there, as a stream."""
    yield from tokens


async def areplay(tokens: Iterable[str]) -> AsyncTokens:
    """`replay` for the event loop."""
    for token in tokens:
        yield token


def writing(tokens: Tokens, draft: Callable[[str], Draft[Any]]) -> Writing[Any]:
    """An attempt for the guard. `draft` gets the whole text."""
    seen = []
    with closing(tokens):
        for token in tokens:
            seen.append(token)
            yield Token(token)
    yield draft("".join(seen))


async def awriting(tokens: AsyncTokens, draft: Callable[[str], Draft[Any]]) -> AsyncWriting[Any]:
    """`writing` for the event loop."""
    seen = []
    async with aclosing(tokens):
        async for token in tokens:
            seen.append(token)
            yield Token(token)
    yield draft("".join(seen))


def texts(released: Generator[Token, None, None], finish: Callable[[], None]) -> Tokens:
    """What the guard releases. `finish` is called unless the reader stops early."""
    with closing(released):
        yield from (token.text for token in released if token.text)
    finish()


async def atexts(released: AsyncGenerator[Token, None], finish: Callable[[], None]) -> AsyncTokens:
    """`texts` for the event loop."""
    async with aclosing(released):
        async for token in released:
            if token.text:
                yield token.text
    finish()


def relay(tokens: Tokens, hear: _Hear, finish: Callable[[str], None]) -> Tokens:
    """`hear` gets each token, and `finish` the whole text, unless the reader stops early."""
    seen = []
    with closing(tokens):
        for token in tokens:
            seen.append(token)
            hear(Token(token))
            yield token
    finish("".join(seen))


async def arelay(tokens: AsyncTokens, hear: _Hear, finish: Callable[[str], None]) -> AsyncTokens:
    """`relay` for the event loop. `finish` runs in a worker thread."""
    seen = []
    async with aclosing(tokens):
        async for token in tokens:
            seen.append(token)
            hear(Token(token))
            yield token
    await asyncio.to_thread(finish, "".join(seen))


def at_end(response: Streamed, hear: _Hear, finish: Callable[[str], None]) -> None:
    """Have `finish` called when the response has been read. It then also keeps its text."""

    def keep(text: str) -> None:
        response.response_txt = text
        finish(text)

    if isinstance(response, AsyncStreamingResponse):
        response.response_gen = arelay(response.response_gen, hear, keep)
    else:
        response.response_gen = relay(response.response_gen, hear, keep)
