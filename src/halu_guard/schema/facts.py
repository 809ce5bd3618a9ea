"""What is always true for an application, as its detector is given it."""

from collections.abc import Mapping

from pydantic import BaseModel, ValidationError

from halu_guard.schema.errors import InputError, describe, name_of
from halu_guard.schema.exchange import Source
from halu_guard.schema.limits import Limits


class _Given(BaseModel):
    facts: tuple[Source, ...]


def parse_facts(value: object, limits: Limits) -> tuple[Source, ...]:
    """Facts take the forms of sources, and have their limits."""
    if not isinstance(value, str | Mapping | list | tuple | None):
        raise InputError(
            f'"facts" must be a list such as ["We open at 9 am."], got {name_of(value)}. '
            "For a file, pass its text."
        )
    listed = [value] if isinstance(value, str | Mapping) else value or ()
    try:
        facts = _Given.model_validate({"facts": listed}).facts
    except ValidationError as error:
        raise InputError(describe(error)) from None
    except RecursionError:
        raise InputError("A fact is nested too deeply. Pass its text.") from None
    if len(facts) > limits.items:
        raise InputError(limits.refusal("items", f"There are {len(facts):,} facts"))
    if (size := sum(len(one.text) for one in facts)) > limits.sources:
        raise InputError(limits.refusal("sources", f"The facts have {size:,} characters"))
    if any(limits.is_too_deep_record(one.text) for one in facts):
        raise InputError(limits.refusal("nesting", "A fact is nested too deeply"))
    return facts if any(one.text.strip() for one in facts) else ()
