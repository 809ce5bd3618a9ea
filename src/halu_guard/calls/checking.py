"""The verdict on each call of a reply."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from halu_guard.calls.arguments import Leaf, leaves, written
from halu_guard.calls.given import Finding, Given
from halu_guard.calls.validation import Breach, breaches
from halu_guard.calls.values import find_value
from halu_guard.evidence.items import EvidenceList
from halu_guard.schema.errors import InputError
from halu_guard.schema.messages import Tool, ToolCall
from halu_guard.schema.report import Argument, Call

_MOST_REASONS = 8
_MOST_NAMES = 10
# A call may hold a whole table, whose values are not each compared with all others.
_NEIGHBOURS = 40
_LONGEST_QUOTE = 80
_NOT_GIVEN = "was not given by the user, a tool, a source or the system prompt"


@dataclass(frozen=True)
class CheckedCalls:
    """`problems` say which schemas could not be used."""

    calls: list[Call]
    problems: list[str]


def check_calls(
    calls: Sequence[ToolCall], tools: Sequence[Tool] | None, evidence: EvidenceList
) -> CheckedCalls:
    """Without `tools`, only the values are checked. Without any evidence, only the tools."""
    given, offered = Given(evidence), {tool.name: tool for tool in tools or ()}
    doubt = None
    # One web search would else excuse every call of the turns that follow.
    if unread := [one for one in evidence.unread if one.is_attached or one.is_current]:
        doubt = f"It may come from {unread[0].what}, which was not read."
    elif all(item.standing == "fact" for item in evidence.items):
        doubt = "There was no conversation to compare it with."
    checked, problems = [], []
    for call in calls:
        tool, faults = offered.get(call.name), []
        if tool is None and tools is not None and not any(one.is_set for one in tools):
            faults.append(Breach((), call.arguments, _unknown(call.name, list(offered))))
        try:
            faults += _malformed(call, tool)
        except InputError as error:
            problems.append(str(error))
        checked.append(_verdict(call, tool, faults, given, doubt))
    return CheckedCalls(checked, list(dict.fromkeys(problems)))


def _unknown(name: str, offered: list[str]) -> str:
    nearest = get_close_matches(name, offered, _MOST_NAMES, 0)
    listed = ", ".join(nearest) + ", …" * (len(offered) > len(nearest))
    return f'There is no tool "{name}"' + (f"; there are: {listed}." if offered else ".")


def _malformed(call: ToolCall, tool: Tool | None) -> list[Breach]:
    arguments = {} if call.arguments in (None, "") else call.arguments
    schema = tool.parameters if tool else None
    # A custom tool takes plain text, and has no schema.
    if isinstance(arguments, str) and (schema or (tool is None and arguments.lstrip()[:1] == "{")):
        return [Breach((), arguments, "The arguments are not a valid JSON object.")]
    return breaches(arguments, schema, call.name) if schema else []


def _verdict(
    call: ToolCall, tool: Tool | None, faults: list[Breach], given: Given, doubt: str | None
) -> Call:
    values = leaves(call, tool)
    broken = {fault.path: fault for fault in reversed(faults)}
    arguments = {}
    for place, leaf in enumerate(values):
        if leaf.path in broken:
            arguments[leaf.path] = _breaking(broken.pop(leaf.path))
            continue
        beside = values[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
        found = find_value(leaf, beside, tool.description if tool else "", given)
        is_excused = doubt and found.state == "invented"
        arguments[leaf.path] = _argument(leaf, Finding("open", doubt) if is_excused else found)
    arguments |= {path: _breaking(fault) for path, fault in broken.items() if path}
    reasons = [fault.reason for fault in faults]
    reasons += [one.reason for one in arguments.values() if one.flagged and one.reason]
    reasons = list(dict.fromkeys(reasons))
    if (more := len(reasons) - _MOST_REASONS) > 0:
        reasons[_MOST_REASONS:] = [f"There are {more} more faults."]
    return Call(
        id=call.id,
        name=call.name,
        flagged=bool(reasons),
        kind="invented_argument" if reasons else None,
        reason=" ".join(reasons) or None,
        arguments=list(arguments.values()),
    )


def _breaking(fault: Breach) -> Argument:
    return Argument(path=written(fault.path), value=fault.value, flagged=True, reason=fault.reason)


def _argument(leaf: Leaf, found: Finding) -> Argument:
    path, reason = written(leaf.path), found.reason
    if found.state == "invented":
        quoted = json.dumps(leaf.value, ensure_ascii=False)
        subject = f"{path} = {quoted}" if len(quoted) <= _LONGEST_QUOTE else path
        reason = f"{subject} {reason or _NOT_GIVEN}."
    return Argument(
        path=path,
        value=leaf.value,
        flagged=found.state == "invented",
        supported=found.state == "supported",
        reason=reason,
        evidence=list(found.evidence),
    )
