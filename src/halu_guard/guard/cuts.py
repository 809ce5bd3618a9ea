"""Where a reply that is still being written can be cut."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from halu_guard.guard.reasoning import reasoning_blanked, without_reasoning
from halu_guard.schema.report import Report
from halu_guard.text.markdown import blocks
from halu_guard.text.sentences import sentences

_OPEN_THOUGHT = re.compile(r"<(think|thinking)>(?!.*</\1>)", re.DOTALL | re.I)
# Only the next word shows that a full stop or a line break ends a sentence.
_NEXT_WORD = r"\s*+\S++\s|[^\S\n]*+\n\s*\n|(?<=[。！？])[^”’」』）。！？]"
_FOLLOWED = re.compile(_NEXT_WORD)
_MAY_END = re.compile(rf"(?:[.!?…]\S*+(?=\s)|[。！？][”’」』）]*+|(?=\n))(?:{_NEXT_WORD})")
_OPENS_AS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)", re.DOTALL | re.M)
_LOOKS_BACK = 80


def may_have_new_cut(text: str, start: int) -> bool:
    """Whether text[start:] may complete a sentence. This is cheap enough for every token."""
    place = max(start - _LOOKS_BACK, 0)
    while match := _MAY_END.search(text, place):
        if match.end() > start:
            return True
        place = match.start() + 1
    return False


def find_cuts(text: str) -> list[int]:
    """The ends of finished sentences and table rows.

    None lies in JSON, a code fence, a thought or open emphasis, or after a heading or a lead-in,
    which belong to what follows them.
    """
    if _OPENS_AS_JSON.match(without_reasoning(text)):
        return []
    thought = _OPEN_THOUGHT.search(text)
    text = f"{text[: thought.end()]} " if thought else text
    fences = [match.span() for match in _FENCE.finditer(reasoning_blanked(text))]
    return [cut for cut in _cuts(text) if not any(a < cut <= b for a, b in fences)]


def _cuts(text: str) -> Iterator[int]:
    for block in blocks(text):
        lines_after = text.count("\n", block.end)
        if block.form == "row":
            yield from [block.end] if lines_after else []
            continue
        # A table's header reads as prose until the line below it is whole.
        may_be_header = "|" in text[block.start : block.end] and lines_after < 2
        if block.form == "heading" or may_be_header:
            continue
        for _, end in sentences(text, block.start, block.end):
            said = text[block.start : end]
            is_open = end < block.end and (said.count("**") % 2 or said.count("`") % 2)
            if _FOLLOWED.match(text, end) and not (is_open or said.rstrip("*_").endswith(":")):
                yield end


def passed_cuts(report: Report, cuts: Sequence[int]) -> Sequence[int]:
    """The cuts up to the last claim that stands before every flagged one."""
    limit = next((sentence.start for sentence in report.sentences if sentence.flagged), None)
    for sentence in reversed(report.sentences):
        place = bisect_left(cuts, sentence.end)
        if place < len(cuts) and (limit is None or cuts[place] <= limit):
            return cuts[: place + 1]
    return []
