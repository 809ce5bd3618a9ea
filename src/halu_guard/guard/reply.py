"""One attempt's tokens, from when the LLM writes them until the reader gets them."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from halu_guard.guard.cuts import find_cuts, may_have_new_cut
from halu_guard.guard.draft import Token
from halu_guard.guard.reasoning import reasoning_blanked, unopened_end

_THOUGHT = re.compile(r"\s*<(think|thinking)>.*?</\1>", re.DOTALL | re.I)
_STARTS_THOUGHT = re.compile(r"<think(?:ing)?>", re.I)
_ENDS_IN_STOP = re.compile(r"[.!?…。！？]\W*$")
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Sent:
    """What the reader has been given, the cuts in it, and the white space that followed it.

    It has a `closing_tag` if it turned out to be the beginning of reasoning with no opening tag.
    """

    text: str = ""
    cuts: Sequence[int] = ()
    gap: str = ""
    closing_tag: str = ""

    @property
    def closed(self) -> str:
        """The text that any other reply's words must follow, so that they read as the answer."""
        return f"{self.text}\n{self.closing_tag}" if self.closing_tag else self.text


class Reply:
    """After something was `sent`, a reply continues that. Its reasoning and repeats are dropped.

    `text` is the whole as the reader would see it; `written` is what the LLM wrote.
    """

    def __init__(self, sent: Sent, reasoning_end: int = 0) -> None:
        self.text = sent.text
        self.written = ""
        # The lookahead's thread writes these two: how far it has read, and what passed.
        self._checked = len(sent.text)
        self.passed: Sequence[int] = ()
        self._sent = sent
        self._tokens: list[Token] = []
        # Where in `text` its first tool call begins. Nothing after that goes out early.
        self.call_start: int | None = None
        self._held: deque[Token] = deque()
        self._taken = len(sent.text)
        self._newest = len(sent.text)
        self._unopened_end = reasoning_end
        self._is_opening = bool(sent.text)
        seen = reasoning_blanked(sent.closed) if sent.text else ""
        self._said = [w for a, b in pairwise([0, *sent.cuts]) if (w := seen[a:b].split())]

    @property
    def is_partly_sent(self) -> bool:
        """Whether the reader has any of this reply's own words."""
        return self._taken > len(self._sent.text)

    @property
    def answer_start(self) -> int:
        """The place in `text` after reasoning that had no opening tag, or 0."""
        return 0 if self._sent.text else self._unopened_end

    def after(self, token: Token) -> "Reply":
        """Hold a token. A continuation that turns out to have been reasoning is read anew."""
        self._add(token)
        if self._unopened_end or ">" not in token.text:
            return self
        self._unopened_end = unopened_end(self.written)
        if not (self._unopened_end and self._sent.text) or self.is_partly_sent:
            return self
        again = Reply(self._sent, self._unopened_end)
        for one in self._tokens:
            again._add(one)
        return again

    def rewritten(self, sent: Sent, written: str) -> "Reply":
        """The same reply, had the LLM `written` other words. Tokens that have no text stay."""
        reply = Reply(sent).after(Token(written))
        reply._held.extend(token for token in self._held if not token.text)
        return reply

    def end(self) -> None:
        """Take what has been written beyond any repeats for the start of the continuation."""
        if not self._is_opening:
            return
        skipped, self._is_opening, sent = self._repeated(), False, self._sent
        fresh = self.written[skipped:].lstrip()
        own_gap = self.written[skipped : len(self.written) - len(fresh)]
        gap = "\n\n" if sent.closing_tag else own_gap if "\n" in own_gap else sent.gap
        gap = sent.closed[len(sent.text) :] + (gap if fresh else "")
        dropped = self._pop(len(self.written) - len(fresh))
        self._held.extendleft(reversed([*(t for t in dropped if not t.text), Token(gap)]))
        self.text += gap + fresh

    def closing_tag(self, place: int) -> str:
        """The tag that ends the reasoning within which `place` lies, or nothing."""
        thought = self.text[: self.answer_start]
        return thought[thought.rfind("<") :] if 0 < place < len(thought) else ""

    def may_have_new_cut(self) -> bool:
        """Whether the newest token may complete a sentence."""
        return may_have_new_cut(self.text, self._newest)

    def next_beginning(self) -> tuple[str, list[int]] | None:
        """The text up to its last cut, with all cuts, unless that was returned before."""
        text = self.text
        cuts = find_cuts(text)
        if not cuts or cuts[-1] <= self._checked:
            return None
        self._checked = cuts[-1]
        return text[: cuts[-1]], cuts

    def take(self, end: int) -> list[Token]:
        """The tokens that are still held before `end` in the text."""
        count, self._taken = end - self._taken, max(end, self._taken)
        return self._pop(count)

    def take_all(self) -> list[Token]:
        """Every token that is still held."""
        tokens, self._held, self._taken = list(self._held), deque(), len(self.text)
        return tokens

    def take_all_reworded(self, words: str) -> list[Token]:
        """`take_all` with other words. Tokens that have no text, such as a call's, all stay."""
        tokens = self.take_all()
        place = next((place for place, token in enumerate(tokens) if token.text), 0)
        return [*tokens[:place], Token(words), *(t for t in tokens[place:] if not t.text)]

    def sent_up_to(self, cuts: Sequence[int]) -> Sent:
        """What the reader has once the text up to the last of `cuts` is taken."""
        gap = _SPACE.match(self.text, cuts[-1])
        return Sent(self.text[: cuts[-1]], cuts, gap[0] if gap else "")

    def sent_so_far(self) -> Sent:
        """What the reader has of a reply that went out token by token."""
        text = self.text[: self._taken]
        if not text:
            return Sent()
        return Sent(text, [*find_cuts(text), len(text)], "" if text[-1].isspace() else " ")

    def _add(self, token: Token) -> None:
        self._newest = len(self.text)
        if token.is_call and self.call_start is None:
            self.call_start = len(self.text)
        self.written += token.text
        self._tokens.append(token)
        self._held.append(token)
        if not self._is_opening:
            self.text += token.text
        elif not self._may_repeat(self.written[self._repeated() :]):
            self.end()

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
        patterns, place = [_THOUGHT, *map(_as_pattern, self._said)], self._unopened_end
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
