"""One attempt's tokens, from when the LLM writes them until the reader gets them."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

_THOUGHT = re.compile(r"\s*<(think|thinking)>.*?</\1>", re.DOTALL | re.I)
_STARTS_THOUGHT = re.compile(r"<think(?:ing)?>", re.I)
_ENDS_IN_STOP = re.compile(r"[.!?…。！？]\W*$")
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Token:
    """A piece of a reply. `item` is the framework's chunk, and None for the guard's own words.

    A chunk that is cut in two at a sentence's end gives a "head" and a "tail".
    """

    text: str
    item: Any = None
    part: Literal["whole", "head", "tail"] = "whole"


@dataclass(frozen=True)
class Shown:
    """What the reader has been given, the cuts in it, and the white space that followed it."""

    text: str = ""
    cuts: Sequence[int] = ()
    gap: str = ""


class Reply:
    """After something was `shown`, a reply continues that, and what it repeats of it is dropped.

    `text` is the whole as the reader would see it; `written` is what the LLM wrote.
    """

    def __init__(self, shown: Shown) -> None:
        self.text = shown.text
        self.written = ""
        # The lookahead's thread writes these two: how far it has read, and what passed.
        self.checked = len(shown.text)
        self.passed: Sequence[int] = ()
        self._held: deque[Token] = deque()
        self._taken = len(shown.text)
        self._gap = shown.gap
        self._said = [shown.text[a:b].split() for a, b in pairwise([0, *shown.cuts])]

    def add(self, token: Token) -> None:
        """Hold a token."""
        self.written += token.text
        self._held.append(token)
        if not self._said:
            self.text += token.text
        elif not self._may_repeat(self.written[self._repeated() :]):
            self.end_repeats()

    def end_repeats(self) -> None:
        """Take what has been written beyond any repeats for the start of the continuation."""
        if not self._said:
            return
        skipped, self._said = self._repeated(), []
        fresh = self.written[skipped:].lstrip()
        own_gap = self.written[skipped : len(self.written) - len(fresh)]
        gap = (own_gap if "\n" in own_gap else self._gap) if fresh else ""
        dropped = self._pop(len(self.written) - len(fresh))
        self._held.extendleft(reversed([*(t for t in dropped if not t.text), Token(gap)]))
        self.text += gap + fresh

    def take(self, end: int) -> list[Token]:
        """The tokens that are still held before `end` in the text."""
        count, self._taken = end - self._taken, max(end, self._taken)
        return self._pop(count)

    def take_all(self) -> list[Token]:
        """Every token that is still held."""
        tokens, self._held, self._taken = list(self._held), deque(), len(self.text)
        return tokens

    def shown_to(self, cuts: Sequence[int]) -> Shown:
        """What the reader has once the text up to the last of `cuts` is taken."""
        gap = _SPACE.match(self.text, cuts[-1])
        return Shown(self.text[: cuts[-1]], cuts, gap[0] if gap else "")

    def _pop(self, count: int) -> list[Token]:
        tokens = []
        while count > 0 and self._held:
            token = self._held.popleft()
            if len(token.text) > count:
                self._held.appendleft(replace(token, text=token.text[count:], part="tail"))
                token = replace(token, text=token.text[:count], part="head")
            tokens.append(token)
            count -= len(token.text)
        return tokens

    def _repeated(self) -> int:
        """The length of the opening thoughts and sentences that the reader has had."""
        patterns, place = [_THOUGHT, *map(_as_pattern, self._said)], 0
        while found := next(filter(None, (p.match(self.written, place) for p in patterns)), None):
            place = found.end()
        return place

    def _may_repeat(self, rest: str) -> bool:
        rest = " ".join(rest.split())
        openings = ["<think>", "<thinking>", *map(" ".join, self._said)]
        return bool(_STARTS_THOUGHT.match(rest)) or any(one.startswith(rest) for one in openings)


def _as_pattern(words: list[str]) -> re.Pattern[str]:
    end = r"(?![A-Za-z0-9])" if _ENDS_IN_STOP.search(words[-1]) else r"(?=[^\S\n]*(?:\n|$))"
    return re.compile(r"\s*" + r"\s+".join(map(re.escape, words)) + end)
