"""The parts of a reply that only list its sources: closing references, and fields in JSON."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from halu_guard.text.citations import find_citations, targets_of
from halu_guard.text.markdown import Block, blocks
from halu_guard.text.sentences import Range, sentences
from halu_guard.text.trees import Node, key_words, read_trees

_HEADING = re.compile(
    r"[*_]*(?:(?:cited )?(?:sources?|references|citations?|footnotes)(?: used| cited)?|bibliography"
    r"|quellen?|fuentes?|fontes?|来源|参考(?:资料|文献))[*_]*(?: ?[:：][*_]* *|$)",
    re.I,
)
_LABEL = re.compile(r"[*_]*\[\^?(\d{1,3})\](?!\()[*_]*[:.]? *(?:[-–—] )?(?=[^\s\[,]|\[\D)")
_ITEM_NUMBER = re.compile(r"(?<![^\r\n])[ \t]*(\d{1,3})[.)][ \t]+$")
_KEY = re.compile(r"(?:cited )?(?:sources?|citations?|references|(?:source|doc|document) ids?)")
_LINK = re.compile(r"https?://[^\s<>]*[\w/=]")


@dataclass(frozen=True)
class Reference:
    """An entry from `start` to `end`, which says `text`. Marks point at it by its `label`.

    It is for the claims in `scope`.
    """

    start: int
    end: int
    text: str
    scope: Range
    label: str | None = None

    @property
    def targets(self) -> tuple[str, ...]:
        """The numbers, names or links that it gives."""
        inner = [one for found in find_citations(self.text) for one in found.targets]
        links = _LINK.findall(re.sub(r"\]\(\S*", "", self.text))
        return tuple(dict.fromkeys([*links, *inner])) or targets_of(self.text)


def find_references(reply: str) -> list[Reference]:
    """Each entry in order. Whether one really names a source, only the evidence can tell."""
    found: list[Reference] = []
    said = list(blocks(reply))
    # Lines such as "[1] Refund" are footnotes where they close a reply that cites them.
    closing = len(said)
    while closing and _LABEL.match(reply, said[closing - 1].start, said[closing - 1].end):
        closing -= 1
    scope_start, list_start = 0, None
    for place, block in enumerate(said):
        if block.form == "record":
            for tree in read_trees(reply, block.start, block.end) or ():
                found += _fields(tree)
            continue
        heading = _HEADING.fullmatch(reply, block.start, block.end)
        label = _LABEL.match(reply, block.start, block.end)
        is_footnote = label and place >= closing and _is_cited(reply, label)
        is_listed = list_start is not None and (
            label or block.form == "item" or _is_next(reply, block)
        )
        if heading:
            list_start = block.start
        elif is_listed or is_footnote:
            number = label or _ITEM_NUMBER.search(reply, max(block.start - 12, 0), block.start)
            text = reply[label.end() if label else block.start : block.end]
            scope = (0, list_start or block.start)
            name = number[1] if number else None
            found.append(Reference(block.start, block.end, text, scope, name))
        elif block.form not in ("code", "row") and (
            ranges := [*sentences(reply, block.start, block.end)]
        ):
            list_start = None
            start, end = ranges[-1]
            if opening := _HEADING.match(reply, start, end):
                found.append(
                    Reference(start, end, reply[opening.end() : end], (scope_start, start))
                )
                scope_start = end
    return found


def is_heading(line: str) -> bool:
    """Whether it only announces a list of references."""
    return bool(_HEADING.fullmatch(line))


def _is_cited(reply: str, label: re.Match[str]) -> bool:
    return bool(re.search(rf"[\[^ ,]{label[1]}[\],]", reply[: label.start()]))


def _is_next(reply: str, block: Block) -> bool:
    """A list may have no markers, and then ends at a blank line."""
    return block.form == "prose" and reply[max(block.start - 3, 0) : block.start].count("\n") == 1


def _fields(tree: Node) -> Iterator[Reference]:
    for parent in tree.walk():
        for field in (one for one in parent.children if _KEY.fullmatch(key_words(one.key))):
            for node in field.children if field.form == "list" else [field]:
                if isinstance(node.value, str) and node.value:
                    yield Reference(node.start, node.end, node.value, (parent.start, parent.end))
