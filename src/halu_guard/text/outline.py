"""Cut a reply into sentences, items, rows and fields, each with what it stands under."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from halu_guard.text.citations import without_marks
from halu_guard.text.markdown import Block, blocks, plain
from halu_guard.text.sentences import all_sentences, sentences
from halu_guard.text.trees import Node, key_words, read_trees
from halu_guard.text.words import rejoined, spaced

_STEP = re.compile(r"^(?:step \d+[:.]?|\d{1,2}[.)](?= ))\s*", re.I)
_LEANS_BACK = re.compile(
    r"(?:\S+ ){0,3}(?:it|its|they|their|he|his|she|her|this|that|these|those|both|them)\b", re.I
)
_LONGEST_LABEL = 70
_LONGEST_CONTEXT = 130
_PROSE_WORDS = 12


@dataclass(frozen=True)
class Piece:
    """A stretch of `block`. `wording` has no markup, and `context` says what it is about."""

    start: int
    end: int
    wording: str
    context: str
    block: Block


def pieces(reply: str) -> list[Piece]:
    """All that a reader would read, in order. Code and reasoning are no part of it."""
    found: list[Piece] = []
    above: list[Piece] = []
    for block in blocks(reply):
        above = [one for one in above if _stands_over(one, block, is_next=one is found[-1])]
        own = list(_pieces(reply, block, [one.wording for one in above]))
        found += own
        if own and block.form in ("heading", "item"):
            above.append(own[0])
        elif own and block.form == "prose" and not own[-1].wording.endswith(tuple(".!?。！？")):
            above.append(own[-1])
    return found


def leans_back(sentence: str) -> bool:
    """Whether a pronoun stands among its first words."""
    return bool(_LEANS_BACK.match(sentence))


def _stands_over(piece: Piece, block: Block, *, is_next: bool) -> bool:
    """Whether a heading, a lead-in or an outer item still holds for a later block."""
    outer = piece.block
    if outer.form == "heading":
        return block.form != "heading" or block.depth > outer.depth
    if outer.form == "item":
        return block.form != "heading" and block.depth > outer.depth
    return block.form in ("item", "row") or (is_next and piece.wording.endswith((":", "：")))


def _pieces(reply: str, block: Block, labels: list[str]) -> Iterator[Piece]:
    if block.form == "record":
        for tree in read_trees(reply, block.start, block.end) or ():
            yield from _fields(reply, tree, block, [])
        return
    ranges = [] if block.form == "code" else list(sentences(reply, block.start, block.end))
    said: list[str] = []
    for start, end in ranges:
        is_row = block.form == "row" and len(ranges) == 1
        written = (
            block.reading if is_row else plain(without_marks(reply[start:end]).replace("|", ","))
        )
        wording = rejoined(spaced(_STEP.sub("", written)))
        if any(char.isalnum() for char in wording):
            # An item opens with its subject, and in prose a pronoun points to the last sentence.
            before = said[:1] if block.form != "prose" else said[-1:]
            leans = block.form != "prose" or leans_back(wording)
            yield Piece(start, end, wording, _context(labels + before if leans else labels), block)
            said.append(wording)


def _fields(reply: str, node: Node, block: Block, labels: list[str]) -> Iterator[Piece]:
    """Each value of a structured answer. An object's first value says what its others are about."""
    key = key_words(node.key)
    if node.form != "scalar":
        labels = [*labels, key] if key else labels
        for place, child in enumerate(node.children):
            yield from _fields(reply, child, block, labels)
            is_short = isinstance(child.value, str) and len(child.value) <= _LONGEST_LABEL
            if place == 0 and child.key and is_short:
                labels = [*labels, f"{key_words(child.key)} {spaced(str(child.value))}"]
    elif isinstance(node.value, str) and len(node.value.split()) > _PROSE_WORDS:
        at, context = node.offsets(reply), _context([*labels, key])
        for start, end in all_sentences(node.value):
            yield Piece(at[start], at[end], spaced(plain(node.value[start:end])), context, block)
    elif node.value not in (None, ""):
        said = spaced(node.value) if isinstance(node.value, str) else "yes" if node.value else "no"
        wording = f"{key}: {said}" if key else said
        yield Piece(node.start, node.end, wording, _context(labels), block)


def _context(labels: list[str]) -> str:
    """The nearest labels that fit."""
    kept: list[str] = []
    for label in filter(None, reversed(labels)):
        short = label if len(label) <= _LONGEST_LABEL else label[:_LONGEST_LABEL].rpartition(" ")[0]
        if len(short) + sum(map(len, kept)) > _LONGEST_CONTEXT:
            break
        kept.insert(0, short if short.endswith(tuple(".!?:。！？：")) else f"{short}:")
    return " ".join(kept)
