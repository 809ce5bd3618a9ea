"""Pass a stream's text on: to the guard, from it, or past it."""

from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import aclosing, closing
from functools import partial

from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse
from llama_index.core.chat_engine.types import StreamingAgentChatResponse

from halu_guard.plugin import Token, in_worker

Streamed = StreamingResponse | AsyncStreamingResponse
Tokens = Generator[str, None, None]
AsyncTokens = AsyncGenerator[str, None]
_Take = Callable[[str], None]

_POLL_SECONDS = 0.005


def replay(tokens: Iterable[str]) -> Tokens:
    """Tokens that are already there, as a stream."""
    yield from tokens


async def areplay(tokens: Iterable[str]) -> AsyncTokens:
    """`replay` for the event loop."""
    for token in tokens:
        yield token


def of_chat(stock: StreamingAgentChatResponse) -> Tokens:
    """`response_gen` spins while it waits, which would take a core from the checks."""
    writer = stock.write_response_to_history_thread
    with closing(stock.response_gen) as tokens:
        while True:
            while writer and writer.is_alive() and stock.queue.empty():
                writer.join(_POLL_SECONDS)
            if (token := next(tokens, None)) is None:
                return
            yield token


def texts(released: Generator[Token, None, None], finish: _Take) -> Tokens:
    """What the guard releases. `finish` gets the whole, unless the reader stops early."""
    with closing(released):
        yield from relay((token.text for token in released if token.text), lambda _: None, finish)


async def atexts(released: AsyncGenerator[Token, None], finish: _Take) -> AsyncTokens:
    """`texts` for the event loop."""
    seen = []
    async with aclosing(released):
        async for token in released:
            if token.text:
                seen.append(token.text)
                yield token.text
    finish("".join(seen))


def relay(tokens: Tokens, hear: _Take, finish: _Take) -> Tokens:
    """`hear` gets each token, and `finish` the whole text, unless the reader stops early."""
    seen = []
    with closing(tokens):
        for token in tokens:
            seen.append(token)
            hear(token)
            yield token
    finish("".join(seen))


async def arelay(tokens: AsyncTokens, hear: _Take, finish: _Take) -> AsyncTokens:
    """`relay` for the event loop. `finish` runs in a worker thread."""
    seen = []
    async with aclosing(tokens):
        async for token in tokens:
            seen.append(token)
            hear(token)
            yield token
    await in_worker(partial(finish, "".join(seen)))


def at_end(response: Streamed, hear: _Take, finish: _Take) -> None:
    """Have `finish` called when the response has been read. It then also keeps its text."""

    def keep(text: str) -> None:
        response.response_txt = text
        finish(text)

    if isinstance(response, AsyncStreamingResponse):
        response.response_gen = arelay(response.response_gen, hear, keep)
    else:
        response.response_gen = relay(response.response_gen, hear, keep)
