"""Pass tokens on, and act once the last has gone by."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import aclosing, closing

from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse

Streamed = StreamingResponse | AsyncStreamingResponse
Tokens = Generator[str, None, None]
AsyncTokens = AsyncGenerator[str, None]


def replay(tokens: Iterable[str]) -> Tokens:
    """Tokens that are already there, as a stream."""
    yield from tokens


async def areplay(tokens: Iterable[str]) -> AsyncTokens:
    """`replay` for the event loop."""
    for token in tokens:
        yield token


def relay(tokens: Tokens, finish: Callable[[str], None]) -> Tokens:
    """`finish` gets the whole text, unless the reader stops early."""
    seen = []
    with closing(tokens):
        for token in tokens:
            seen.append(token)
            yield token
    finish("".join(seen))


async def arelay(tokens: AsyncTokens, finish: Callable[[str], None]) -> AsyncTokens:
    """`relay` for the event loop. `finish` runs in a worker thread."""
    seen = []
    async with aclosing(tokens):
        async for token in tokens:
            seen.append(token)
            yield token
    await asyncio.to_thread(finish, "".join(seen))


def at_end(response: Streamed, finish: Callable[[str], None]) -> None:
    """Have `finish` called when the response has been read. It then also keeps its text."""

    def keep(text: str) -> None:
        response.response_txt = text
        finish(text)

    if isinstance(response, AsyncStreamingResponse):
        response.response_gen = arelay(response.response_gen, keep)
    else:
        response.response_gen = relay(response.response_gen, keep)
