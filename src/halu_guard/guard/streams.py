"""What `Guard.stream` and `Guard.astream` return."""

from collections.abc import AsyncGenerator, Generator
from typing import Any, Self

from halu_guard.guard.call import GuardedCall
from halu_guard.guard.draft import Token
from halu_guard.guard.result import GuardResult


class _Stream:
    def __init__(self, call: GuardedCall[Any]) -> None:
        self._call = call

    @property
    def result(self) -> GuardResult:
        """Its `text` is all that the stream gave."""
        return self._call.result


class GuardStream(_Stream):
    """The pieces of text for the reader."""

    def __init__(self, call: GuardedCall[Any], tokens: Generator[Token, None, None]) -> None:
        super().__init__(call)
        self._tokens = tokens

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        while not (token := next(self._tokens)).text:
            pass
        return token.text

    def close(self) -> None:
        """Stop early, and close the LLM's stream."""
        self._tokens.close()


class AsyncGuardStream(_Stream):
    """`GuardStream` for `async for`."""

    def __init__(self, call: GuardedCall[Any], tokens: AsyncGenerator[Token, None]) -> None:
        super().__init__(call)
        self._tokens = tokens

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        while not (token := await anext(self._tokens)).text:
            pass
        return token.text

    async def aclose(self) -> None:
        """Stop early, and close the LLM's stream."""
        await self._tokens.aclose()
