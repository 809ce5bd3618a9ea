"""The values that a tool's own definition gives: allowed ones, defaults, and its descriptions."""

import re
from typing import Any

from halu_guard.calls.arguments import Leaf
from halu_guard.calls.given import Finding, fold
from halu_guard.calls.identifiers import pattern_of

_EXAMPLES = re.compile(r"\b(?:e\.?g\b|such as|for (?:example|instance)|examples?\b|like\b|ex[.:])")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!\bex)\.\s+(?=[a-z])|\n")
# As in "1 for Bangkok", "2: ironing" or "3 = high".
_MEANING = re.compile(r"""['"]?(?: (?:for|represents|means|is|corresponds to) |: | ?= ?| - | \()""")


def in_schema(leaf: Leaf) -> Finding | None:
    """Whether the schema lists the value, or has it as the default."""
    for schema in leaf.schemas:
        if _is_among(leaf.value, schema.get("enum")) or _is_among(
            leaf.value, [schema.get("const")]
        ):
            return Finding("supported", "The schema lists it.")
        default = schema.get("default")
        if _is_among(leaf.value, default if isinstance(default, list) else [default]):
            return Finding("supported", "It is the schema's default.")
    return None


def in_description(leaf: Leaf, about_tool: str) -> Finding | None:
    """A mere example backs nothing: copying it is a common way to invent a value."""
    pattern, is_example = re.compile(pattern_of(leaf.text)), False
    if pattern.fullmatch(fold(leaf.keys[-1] if leaf.keys else "")):  # Its own key is no value.
        return None
    for sentence in _SENTENCE_END.split(fold(f"{leaf.description}\n{about_tool}")):
        if match := pattern.search(sentence):
            is_example = bool(_EXAMPLES.search(sentence, 0, match.start()))
            is_rule = (
                _MEANING.match(sentence, match.end()) or "default" in sentence[: match.start()]
            )
            if is_rule or not is_example:
                return Finding("supported", "The tool's description gives it.")
    examples = [one for schema in leaf.schemas for one in _listed(schema.get("examples"))]
    if is_example or _is_among(leaf.value, examples):
        return Finding("invented", "is only the example in the tool's description")
    return None


def _listed(values: Any) -> list[Any]:
    return values if isinstance(values, list) else []


def _is_among(value: Any, values: Any) -> bool:
    return any(value == one or str(value) == str(one) for one in _listed(values))
