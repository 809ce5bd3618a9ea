"""Hold a call's arguments to its tool's JSON Schema, in the dialects that providers accept."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from halu_guard.calls.arguments import Path, written
from halu_guard.schema.errors import InputError, first_line

# Gemini writes types in capitals, and schemas that were made from Python often keep its names.
_TYPES = {"dict": "object", "list": "array", "tuple": "array", "str": "string", "int": "integer"}
_TYPES |= {"float": "number", "bool": "boolean"}
_OF_ANY_TYPE = ("any", "type_unspecified")
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")
_SIZES = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_MAY_ADD_KEYS = (
    "additionalProperties",
    "patternProperties",
    "anyOf",
    "oneOf",
    "allOf",
    "$ref",
    "if",
)
_SECONDS_PER_PATTERN = 0.5
_LONGEST_MESSAGE = 240


@dataclass(frozen=True)
class Breach:
    """What is wrong with `value` at `path`. A missing argument is a breach of what lacks it."""

    path: Path
    value: Any
    reason: str


def _pattern(_: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Python's `re` lacks JavaScript's `\\p{L}`, and cannot be stopped when it runs away."""
    if isinstance(value, str) and not regex.search(pattern, value, timeout=_SECONDS_PER_PATTERN):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


_Validator = validators.extend(Draft202012Validator, {"pattern": _pattern})  # type: ignore[no-untyped-call]


def breaches(arguments: Any, parameters: dict[str, Any], tool: str) -> list[Breach]:
    """Raises `InputError` if a part of the schema that these arguments need cannot be used."""
    try:
        schema = _standard(parameters)
        # An empty registry fetches nothing, whatever address a `$ref` names.
        errors = list(_Validator(schema, registry=Registry()).iter_errors(arguments))
        # A malformed keyword may also just refuse everything, which is no fault of the call.
        for keyword, rule in ((one.validator, one.validator_value) for one in errors):
            if keyword != "pattern" and not isinstance(rule, dict | None):
                Draft202012Validator.check_schema({str(keyword): rule})
    except Exception as error:  # On a malformed schema, jsonschema may raise anything.
        raise InputError(
            f'The schema of the tool "{tool}" cannot be used ({first_line(error)}), so its call '
            'was not validated. Mend the schema, and put what a "$ref" names into its "$defs".'
        ) from None
    found = [_breach(best_match([error])) for error in errors if not _is_default(error)]
    named = schema.get("properties")
    # JSON Schema allows further keys, but a function does not take them.
    if named and isinstance(arguments, dict) and not any(key in schema for key in _MAY_ADD_KEYS):
        found += [
            Breach((key,), value, f'The tool has no argument "{key}"; it has: {", ".join(named)}.')
            for key, value in arguments.items()
            if key not in named
        ]
    return found


def _is_default(error: ValidationError) -> bool:
    """Many a schema gives a default that is not of its own type, such as null."""
    schema = error.schema
    return isinstance(schema, dict) and "default" in schema and schema["default"] == error.instance


def _breach(error: ValidationError) -> Breach:
    path, message = tuple(error.absolute_path), error.message
    if len(message) > _LONGEST_MESSAGE:  # It opens with the value, and ends with the rule.
        message = f"{message[: _LONGEST_MESSAGE // 3]}…{message[-_LONGEST_MESSAGE * 2 // 3 :]}"
    subject = f'"{written(path)}" breaks' if path else "The arguments break"
    return Breach(path, error.instance, f"{subject} the tool's schema: {message}.")


def _are_plain(values: Any) -> bool:
    return isinstance(values, list) and not any(isinstance(one, list) for one in values)


def _standard(schema: Any) -> Any:
    """OpenAPI's dialect and the older drafts, as the draft of 2020."""
    if isinstance(schema, list):
        return list(map(_standard, schema))
    if not isinstance(schema, dict):
        return schema
    found = {key: value for key, value in schema.items() if key != "$schema"}
    for key, value in schema.items():
        if key in _NAMED_SCHEMAS and isinstance(value, dict):
            found[key] = {name: _standard(inner) for name, inner in value.items()}
        elif key in _SCHEMAS:
            found[key] = _standard(value)
        elif key in _SIZES and isinstance(value, str) and value.isdecimal():
            found[key] = int(value)
        elif key in ("exclusiveMinimum", "exclusiveMaximum") and isinstance(value, bool):
            bound = schema.get(key.removeprefix("exclusive").lower())
            del found[key]
            found |= {key: bound} if value and bound is not None else {}
        elif key == "required" and isinstance(value, bool):
            del found[key]
        elif value is None and key not in ("const", "default"):
            found.pop(key, None)
    if found.get("type") == "array" and _are_plain(found.get("enum")):  # It is meant of the items.
        found["items"] = {"allOf": [found.get("items", {})], "enum": found.pop("enum")}
    if isinstance(found.get("enum"), list) and "null" in str(found.get("type")):
        found["enum"] = [*found["enum"], None]  # OpenAI's form of an optional argument.
    if isinstance(found.get("items"), list):
        found["prefixItems"] = found.pop("items")
    if isinstance(found.get("type"), str):
        name = found.pop("type").lower()
        found |= {} if name in _OF_ANY_TYPE else {"type": _TYPES.get(name, name)}
    return {"anyOf": [found, {"type": "null"}]} if found.pop("nullable", None) is True else found
