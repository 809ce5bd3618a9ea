"""A text that is rewritten step by step, and knows where each of its parts came from."""

import re
from collections.abc import Callable

from halu_guard.schema.deadline import stop_if_late


class Rewritten:
    """`text` is the present wording."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._origins = [(at, at + 1) for at in range(len(text))]

    def replace(
        self, pattern: str | re.Pattern[str], new: str | Callable[[re.Match[str]], str | None]
    ) -> None:
        """Like `re.sub`. A function that gives None leaves its match alone."""
        stop_if_late()
        parts: list[str] = []
        origins: list[tuple[int, int]] = []
        done = 0
        for match in re.finditer(pattern, self.text):
            if (said := match.expand(new) if isinstance(new, str) else new(match)) is not None:
                parts += [self.text[done : match.start()], said]
                origins += self._origins[done : match.start()]
                origins += [self.origin(*match.span())] * len(said)
                done = match.end()
        self.text = "".join([*parts, self.text[done:]])
        self._origins = [*origins, *self._origins[done:]]

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """The range of the first wording that a range of the present one stands for."""
        return self._origins[start][0], self._origins[end - 1][1]
