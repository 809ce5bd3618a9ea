"""Read JSON, JSON Lines or a printed Python dict as a tree whose nodes know their offsets."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

_TOKEN = re.compile(
    r"""[\s,]*+(?:(?P<open>[\[{])|(?P<close>[\]}])"""
    r"""|(?P<scalar>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
    r"""|-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?|true|false|null|True|False|None|NaN|nan|-?Infinity)"""
    r"""(?P<is_key>\s*+:)?|\Z)""",
    re.DOTALL,
)
_CHARACTER = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.|.", re.DOTALL)
_CAMEL_JOINT = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})|(?<=[a-z]{3})(?=[A-Z])")
_CONSTANTS = {"true": True, "false": False}
_MAX_DEPTH = 200


@dataclass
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
        return [
            match.start() for match in _CHARACTER.finditer(text, self.value_start + 1, self.end)
        ]


def read_trees(text: str, start: int = 0, end: int | None = None) -> list[Node] | None:
    """The objects and lists that the text consists of; None for any other text."""
    end = len(text) if end is None else end
    stack = [Node("", start, start, end, "list")]
    key: tuple[str, int] | None = None
    while (token := _TOKEN.match(text, start, end)) and token.lastgroup:
        parent, start = stack[-1], token.end()
        wants_key = parent.form == "object" and key is None
        if token["close"]:
            if len(stack) == 1 or key or (token["close"] == "}") != (parent.form == "object"):
                return None
            stack.pop().end = start
        elif wants_key != bool(token["is_key"]) or (len(stack) == 1 and not token["open"]):
            return None
        elif wants_key:
            key = (str(_value(token["scalar"])), token.start("scalar"))
        else:
            parent.children.append(node := _node(token, key))
            stack += [node] if token["open"] else []
            key = None
        if len(stack) > _MAX_DEPTH:
            return None
    return stack[0].children or None if token and len(stack) == 1 else None


def key_words(key: str) -> str:
    """A key such as "unitPrice" or "unit_price" as words."""
    return " ".join(_CAMEL_JOINT.sub(" ", key[:80]).replace("_", " ").lower().split())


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
