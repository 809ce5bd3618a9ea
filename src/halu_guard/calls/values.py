"""Decide whether one value of a call must have been given, and look it up in the way that fits."""

import re
from collections.abc import Sequence

from halu_guard.calls import identifiers
from halu_guard.calls.amounts import amount_of, find_amount
from halu_guard.calls.arguments import Leaf
from halu_guard.calls.dates import find_moment, moment_of
from halu_guard.calls.described import in_description, in_schema
from halu_guard.calls.given import INVENTED, Finding, Given
from halu_guard.calls.names import find_name
from halu_guard.calls.roles import Role, roles_of
from halu_guard.schema.deadline import stop_if_late
from halu_guard.text.exact import find_exact

NOT_HELD = Finding("open")

# A value is held to the evidence if it is less likely than this to be the model's to choose.
_FREE = 0.2
# One with the shape of an id or a date is held unless it is likelier than this.
_SURELY_FREE = 0.8
# "My wife and I" are 2, and "the whole family" may be 4.
_LARGEST_IMPLIED_COUNT = 4
_LONGEST_NAME = 12
_LONGEST_ID = 80
# APIs take these in place of an id.
_ALIASES = frozenset("me self all any none primary default current latest root main auto".split())
_CODE = re.compile(
    r"^[ \t]*+(?:import|def|class|function|const|#include|#!)\b|[;{}]$|```|^<[?!]|^#+ ", re.M
)


def find_value(leaf: Leaf, beside: Sequence[Leaf], about_tool: str, given: Given) -> Finding:
    """`beside` are the values around it. An invented one's `reason` goes after its quotation."""
    stop_if_late()
    if isinstance(leaf.value, bool) or not isinstance(leaf.value, str | int | float):
        return NOT_HELD
    if not (leaf.path and any(map(str.isalnum, leaf.text))):
        return NOT_HELD
    if listed := in_schema(leaf):
        return listed
    found = _by_role(leaf, beside, given)
    if found.state == "invented" and found.reason is None:
        return in_description(leaf, about_tool) or found
    return found


def _by_role(leaf: Leaf, beside: Sequence[Leaf], given: Given) -> Finding:
    text, odds = leaf.text, roles_of(leaf)
    is_short = len(text.split()) <= _LONGEST_NAME and "\n" not in text
    free = odds["free"] + odds["message"]
    if identifiers.EMAIL.fullmatch(text):
        return identifiers.find_email(text, given)
    if identifiers.LINK.fullmatch(text):
        return identifiers.find_link(text, given)
    if (moment := moment_of(text)) and isinstance(leaf.value, str):
        if free > _SURELY_FREE:
            return NOT_HELD
        others = [one for other in beside if other is not leaf and (one := moment_of(other.text))]
        return find_moment(moment, others, given, is_exact=odds["id"] > 0.5)
    is_coded = odds["id"] > 0.5 and re.fullmatch(
        r"(?=.*\d{3})(?=.*[A-Za-z])\S+", text[:_LONGEST_ID]
    )
    if is_coded or (free < _SURELY_FREE and odds["amount"] < 0.5 and _is_id_shaped(leaf)):
        return identifiers.find_id(text, given)
    if free >= _FREE or not is_short:
        is_read = odds["message"] > odds["free"] or (free < _FREE and not is_short)
        return _in_message(text, given) if is_read and not _CODE.search(text) else NOT_HELD
    held: list[Role] = ["id", "person", "name", "amount", "count", "date"]
    return _held(leaf, max(held, key=odds.__getitem__), beside, given)


def _held(leaf: Leaf, role: Role, beside: Sequence[Leaf], given: Given) -> Finding:
    text, number = leaf.text, amount_of(leaf.value)
    if identifiers.EMAIL.search(text):
        return _in_message(text, given)
    if role in ("amount", "count"):
        return NOT_HELD if number is None else _amount(leaf, number, role, beside, given)
    if role == "date" or text.lower() in _ALIASES or _numbers_its_list(leaf):
        return NOT_HELD
    if role == "id" or number is not None or re.fullmatch(r"\S*[\d_]\S*", text):
        found = NOT_HELD if number is not None and number <= 0 else identifiers.find_id(text, given)
        if found is not INVENTED or not re.fullmatch(r"[^\W\d]+(?:[ '’&-]+[^\W\d_]+)*", text):
            return found
        if "_" in text or (text.isupper() and len(text) > 5):
            return found
    found = find_name(text, given, is_person=role == "person")
    # A common noun is the model's own word for what the user asked for.
    return NOT_HELD if found is INVENTED and role == "name" and _is_common(text) else found


def _is_common(text: str) -> bool:
    return text.islower() and "-" not in text


def _amount(leaf: Leaf, number: float, role: Role, beside: Sequence[Leaf], given: Given) -> Finding:
    found = find_amount(number, leaf, beside, given)
    largest = _LARGEST_IMPLIED_COUNT if role == "count" else 1
    bounds = [one.get(key) for one in leaf.schemas for key in ("minimum", "maximum")]
    is_implied = number in bounds or (number % 1 == 0 and abs(number) <= largest)
    return NOT_HELD if found is INVENTED and is_implied else found


def _is_id_shaped(leaf: Leaf) -> bool:
    if not isinstance(leaf.value, str):
        return False
    bare = leaf.text.lstrip("#")
    found = find_exact(bare)
    return len(found) == 1 and found[0].is_sure and found[0].written == bare


def _numbers_its_list(leaf: Leaf) -> bool:
    """The model numbers the items of a list that it makes, as of steps in a plan."""
    if len(leaf.path) < 2 or leaf.path[-1] != "id" or not isinstance(place := leaf.path[-2], int):
        return False
    number = re.fullmatch(r"\D*(\d{1,3})", leaf.text)
    return number is not None and int(number[1]) - place in (0, 1)


def _in_message(text: str, given: Given) -> Finding:
    """The words are the model's own, but not the addresses and ids among them."""
    finders = {"email": identifiers.find_email, "link": identifiers.find_link}
    exacts = {
        one.written: one.form for one in find_exact(text) if one.is_sure and one.form != "code"
    }
    found = [
        (one, finders.get(form, identifiers.find_id)(one, given)) for one, form in exacts.items()
    ]
    if invented := [f'"{one}"' for one, finding in found if finding is INVENTED]:
        return Finding("invented", f"holds {' and '.join(invented[:3])}, which nobody gave")
    is_only_addresses = found and not re.search(r"\w", identifiers.EMAIL.sub("", text))
    return found[0][1] if is_only_addresses else NOT_HELD
