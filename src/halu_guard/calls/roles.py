"""What an argument is for, by a linear model on its key, its description and its value's shape.

The shape alone cannot tell `limit=50`, which a model may choose, from `amount=50`.
"""

import json
import math
import re
from functools import cache
from importlib.resources import files
from typing import Literal, get_args

from halu_guard.calls.arguments import Leaf

# A "message" is written for people to read. "free" is all else that a model composes or chooses:
# a query, code, a path, a setting, a page size, a new record's name.
Role = Literal["id", "person", "name", "amount", "count", "date", "message", "free"]
ROLES: tuple[Role, ...] = get_args(Role)
WEIGHTS = files("halu_guard.calls") / "roles.json"

_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[^\W\d_A-Z]+|[A-Z]")
_DESCRIPTION_WORDS = 14
_SHAPE_CHARACTERS = 200
_GRAM = 4


def roles_of(leaf: Leaf) -> dict[Role, float]:
    """The probability of each role."""
    weights = _weights()
    sums = [0.0] * len(ROLES)
    for name, size in features(leaf).items():
        for place, weight in enumerate(weights.get(name, ())):
            sums[place] += size * weight
    odds = [math.exp(one - max(sums)) for one in sums]
    return {role: one / sum(odds) for role, one in zip(ROLES, odds, strict=True)}


def features(leaf: Leaf) -> dict[str, float]:
    """What the model reads, by name."""
    parent, key = map(_words, ["", "", *leaf.keys][-2:])
    head, tool = (key or [""])[-1], _words(leaf.tool)
    shape = _shape(leaf)
    names = ["bias", f"shape {shape}", f"key {' '.join(key)}", f"head {head}"]
    names += [f"head {head} {shape == 'number'}", f"head {head} is {shape}"]
    names += [*(f"word {word}" for word in key), *(f"to {verb} {head}" for verb in tool[:1])]
    if len(key) == 1:  # A bare "name" or "id" is that of its object, or of what the tool acts on.
        owner = parent[-1:] or tool[-1:]
        names += [f"{word} 's {head}" for word in owner]
    found = dict.fromkeys(names, 1.0)
    padded = f"<{''.join(key)[:40]}>"
    found |= {f"gram {padded[at : at + _GRAM]}": 0.3 for at in range(len(padded) - _GRAM + 1)}
    told = _words(leaf.description)[:_DESCRIPTION_WORDS]
    return found | {f"told {word}": 0.5 for word in told if len(word) > 1}


def _words(text: str) -> list[str]:
    return [word.lower().removesuffix("s") for word in _WORD.findall(text[:_SHAPE_CHARACTERS])]


def _shape(leaf: Leaf) -> str:
    text = leaf.text[:_SHAPE_CHARACTERS]
    words = text.split()
    if re.fullmatch(r"[$€£]?-?[\d,]*\d(?:\.\d+)?", text):
        return "number"
    if re.match(r"\d{4}-\d\d-\d\d|\d\d?:\d\d|\d\d?[/.-]\d\d?[/.-]\d{4}", text):
        return "date"
    if len(words) > 6:
        return "long"
    if len(words) == 1 and re.search(r"\d", text):
        return "letters and digits"
    case = "upper" if text.isupper() else "lower" if text.islower() else "mixed"
    return f"{case} {'word' if text.isalpha() else 'words' if len(words) > 1 else 'joined'}"


@cache
def _weights() -> dict[str, list[float]]:
    return dict(json.loads(WEIGHTS.read_bytes()))
