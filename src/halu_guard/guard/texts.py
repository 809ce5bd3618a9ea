"""Attempts that come as a stream of plain text."""

from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing

from halu_guard.guard.call import AsyncWriting, Writing
from halu_guard.guard.draft import Draft, Payload, Token


def writing(
    texts: Generator[str, None, None], draft: Callable[[str], Draft[Payload]]
) -> Writing[Payload]:
    """One attempt from its pieces. `draft` gets the whole text."""
    seen = []
    with closing(texts):
        for text in texts:
            seen.append(text)
            yield Token(text)
    yield draft("".join(seen))


async def awriting(
    texts: AsyncGenerator[str, None], draft: Callable[[str], Draft[Payload]]
) -> AsyncWriting[Payload]:
    """`writing` for the event loop."""
    seen = []
    async with aclosing(texts):
        async for text in texts:
            seen.append(text)
            yield Token(text)
    yield draft("".join(seen))
