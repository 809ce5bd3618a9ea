"""Hold a reviewer's answer to the evidence that it was sent."""

import re
from collections.abc import Sequence

from halu_guard.annotate.claims import Claim
from halu_guard.calls.given import fold, search
from halu_guard.evidence.items import Item
from halu_guard.review.answers import Answer
from halu_guard.review.reviewer import Opinion
from halu_guard.schema.report import Evidence, Notice, Span

# A shorter quote would be found anywhere.
_SHORTEST = 6
_LONGEST = 2000
_MOST_QUOTES = 8
# Models change spacing, quotation marks and emphasis as they copy.
_LOOSE = "\\s\"'`*\\\\“”‘’"
_PIECE = re.compile(rf"[^\W_]+|[^{_LOOSE}]")
_ENDS_AS_QUESTION = re.compile(r"(?:[^.!?。！？\n]|\.(?=\S))*+[?？]")
_OMISSION = re.compile(r"\[?(?:\.\.\.|…)\]?")


def ignored(cause: str) -> Opinion:
    """For an answer that counts for nothing."""
    message = (
        f"The reviewer {cause}, so the detector's own verdict on that claim stands. "
        "If this is frequent, use a stronger model."
    )
    return Opinion(warning=Notice(code="reviewer_ignored", message=message))


def verified(answer: Answer, claim: Claim, items: Sequence[Item], *, is_action: bool) -> Opinion:
    """Every quote must be found. A claim that `is_action` is backed by a tool's result alone."""
    if answer.verdict == "unsure":
        return Opinion()
    parts = [part for quote in answer.quotes[:_MOST_QUOTES] for part in _OMISSION.split(quote)]
    parts = [part for part in parts if _size(part) >= _SHORTEST or _is_whole(part, items)]
    backing = [item for item in reversed(items) if item.standing != "earlier_turn"]
    said_before = [item for item in items if item.standing == "earlier_turn"]
    # Words that stand in several places count where they weigh most.
    order = [*sorted(backing, key=lambda item: item.standing == "user"), *said_before]
    found = [_find(part, order) for part in parts]
    if not found or None in found:
        return ignored("gave no quote, or one that is not in the evidence")
    if answer.verdict == "supported":
        results = [item for item in order if item.standing == "tool_result"]
        found = [_find(part, results if is_action else order[: len(backing)]) for part in parts]
        found = [one for one in found if one and not _is_asked(one, items)]
        if not found:
            return ignored("quoted only what cannot back the claim, such as the assistant's words")
    spans = _spans(answer.words_at_fault, claim)
    if answer.verdict == "unsupported" and not spans:
        return ignored("called a claim unsupported, and quoted no words of it")
    return Opinion(answer.verdict, list(dict.fromkeys(filter(None, found))), spans)


def _is_asked(quote: Evidence, items: Sequence[Item]) -> bool:
    """Whether it stands in a question of the user, which may put any words in the reply's mouth."""
    own = (item for item in items if item.standing == "user" and item.holds(quote))
    return any(_ENDS_AS_QUESTION.match(item.text, quote.end - item.start - 1) for item in own)


def _spans(words: Sequence[str], claim: Claim) -> list[Span]:
    said = [Item(claim.text, "earlier_turn", "response", start=claim.start)]
    parts = (part for one in words[:_MOST_QUOTES] for part in _OMISSION.split(one))
    found = dict.fromkeys(filter(None, (_find(part, said) for part in parts)))
    return [Span(start=one.start, end=one.end) for one in found]


def _find(quote: str, items: Sequence[Item]) -> Evidence | None:
    pieces = _pieces(quote[:_LONGEST])
    if not pieces:
        return None
    pattern = f"[{_LOOSE}]*+".join(map(re.escape, pieces))
    # "12" is not in "120" or "12.5". An escaped line break ends a word too.
    pattern = rf"(?:(?<![a-z0-9])|(?<=\\n)){pattern}" if _is_latin(pieces[0]) else pattern
    if _is_latin(pieces[-1]) and len(quote) <= _LONGEST:
        pattern += r"(?![a-z0-9]|(?<=\d)\.\d)"
    for item in items:
        if where := search(re.compile(pattern), item.text):
            return item.evidence(*where)
    return None


def _pieces(quote: str) -> list[str]:
    return _PIECE.findall(fold(quote).strip().strip(".,;:。"))


def _is_latin(piece: str) -> bool:
    return piece.isascii() and piece.isalnum()


def _size(quote: str) -> int:
    return sum(map(len, _pieces(quote)))


def _is_whole(quote: str, items: Sequence[Item]) -> bool:
    """A tool may return no more than "ok" or "[]"."""
    pieces = _pieces(quote)
    return bool(pieces) and any(pieces == _pieces(item.text) for item in items)
