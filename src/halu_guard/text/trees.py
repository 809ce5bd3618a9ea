"""Read JSON, JSON Lines or a printed Python dict as a tree whose nodes know their offsets."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from halu_guard.schema.deadline import stop_if_late

_TOKEN = re.compile(
    r"""[\s,]*+(?:(?P<open>[\[{])|(?P<close>[\]}])"""
    r"""|(?P<scalar>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
    r"""|-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?|true|false|null|True|False|None|NaN|nan|-?Infinity)"""
    r"""(?P<is_key>\s*+:)?|\Z)""",
    re.DOTALL,
)
# What may be left of a line at which a tree breaks off: a part of a string, a key or a constant.
_OPEN_STRING = re.compile(
    r"""[\s,]*+(?P<string>"(?:[^"\\\r\n]++|\\.)*+|'(?:[^'\\\r\n]++|\\.)*+)\\?(?![^\r\n])"""
)
_STUMP = re.compile(
    r"""[\s,]*+(?:["']\w{0,40}["']?|[tT]r?u?|[fF]a?l?s?|nu?l?|No?n?|[-.])\s*+\Z"""
    r"""|[ \t,]*+(?![^\r\n])"""
)
_GAP = re.compile(r"[\s,]*+")
_OPENS_LINE = re.compile(r"(?<![^\r\n])[ \t]*+(?=[\[{])|(?::|(?<=\}),?)[ \t]*+(?=\{)")
_ENDS_LINE = re.compile(r"[ \t,;.]*+(?![^\r\n{])")
_CHARACTER = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.|.", re.DOTALL)
_CAMEL_JOINT = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})|(?<=[a-z]{3})(?=[A-Z])")
_CONSTANTS = {"true": True, "false": False}
_MAX_DEPTH = 200


@dataclass(slots=True)
class Node:
    """A value at `value_start` to `end`. Its key, if it has one, opens at `start`.

    A number keeps its spelling, and so is a text.
    """

    key: str
    start: int
    value_start: int
    end: int
    form: Literal["object", "list", "scalar"]
    value: str | bool | None = None
    children: list["Node"] = field(default_factory=list)

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, in the text's order."""
        yield self
        for child in self.children:
            yield from child.walk()

    def offsets(self, text: str) -> list[int]:
        """Where each character of a string, and its end, stand in `text`, through its escapes."""
        characters = _CHARACTER.finditer(text, self.value_start + 1, self.end)
        return [*(match.start() for match in characters), self.end]


def read_trees(text: str, start: int = 0, end: int | None = None) -> list[Node] | None:
    """The objects and lists that the text consists of; None for any other text.

    Given an `end`, the last may break off there, as a reply does at its limit of tokens.
    """
    trees, stop = [], len(text) if end is None else end
    while not _GAP.fullmatch(text, start, stop):
        tree, start = _read_tree(text, start, stop, may_break_off=end is not None)
        if tree is None:
            return None
        trees.append(tree)
    return trees or None


def find_trees(text: str) -> Iterator[Node]:
    """The trees among other text that fill their lines, or follow a colon. They may break off."""
    start = 0
    while opening := _OPENS_LINE.search(text, start):
        # What was read in vain is not read again, which keeps the time linear.
        tree, start = _read_tree(text, opening.end(), len(text), may_break_off=True)
        if tree and _ENDS_LINE.match(text, start):
            yield tree


def key_words(key: str) -> str:
    """A key such as "unitPrice" or "unit_price" as words."""
    return " ".join(_CAMEL_JOINT.sub(" ", key[:80]).replace("_", " ").lower().split())


def _read_tree(text: str, start: int, end: int, *, may_break_off: bool) -> tuple[Node | None, int]:
    """The tree that opens at `start`, and how far the text was read."""
    stack = [Node("", start, start, end, "list")]
    key: tuple[str, int] | None = None
    while (token := _TOKEN.match(text, start, end)) and token.lastgroup:
        parent = stack[-1]
        wants_key = parent.form == "object" and key is None
        if token["close"]:
            stop_if_late()
            if len(stack) == 1 or key or (token["close"] == "}") != (parent.form == "object"):
                break
            stack.pop().end = token.end()
        elif wants_key != bool(token["is_key"]) or (len(stack) == 1 and not token["open"]):
            break
        elif wants_key:
            key = (str(_value(token["scalar"])), token.start("scalar"))
        else:
            parent.children.append(node := _node(token, key))
            stack += [node] if token["open"] else []
            key = None
        start = token.end()
        if len(stack) == 1:
            return stack[0].children[0], start
        if len(stack) > _MAX_DEPTH:
            return None, start
    if may_break_off and len(stack) > 1 and (last := _break_off(text, start, end, stack[-1], key)):
        for node in stack:
            node.end = last
        return stack[1], last
    return None, start


def _break_off(
    text: str, start: int, end: int, parent: Node, key: tuple[str, int] | None
) -> int | None:
    """Where an unfinished tree ends. A value that was begun is added to `parent`."""
    if (key or parent.form == "list") and (begun := _OPEN_STRING.match(text, start, end)):
        at = begun.start("string")
        name, first = key or ("", at)
        value = _value(f'{begun["string"]}"')
        parent.children.append(Node(name, first, at, begun.end("string"), "scalar", value))
        return begun.end()
    stump = _STUMP.match(text, start, end)
    return stump.end() if stump else None


def _node(token: re.Match[str], key: tuple[str, int] | None) -> Node:
    at = token.start("open" if token["open"] else "scalar")
    name, start = key or ("", at)
    if token["open"]:
        return Node(name, start, at, at, "object" if token["open"] == "{" else "list")
    return Node(name, start, at, token.end(), "scalar", _value(token["scalar"]))


def _value(written: str) -> str | bool | None:
    if written[0] in "\"'":
        return _CHARACTER.sub(_unescaped, written[1:-1]) if "\\" in written else written[1:-1]
    return _CONSTANTS.get(written.lower()) if written[0].isalpha() else written


def _unescaped(match: re.Match[str]) -> str:
    """Always one character, so that `Node.offsets` holds."""
    if len(match[0]) == 1:
        return match[0]
    try:
        return str(json.loads(f'"{match[0]}"'))
    except ValueError:
        return match[0][1]
