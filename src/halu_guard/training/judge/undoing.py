"""Make false claims of an action: take the deciding call out of a true exchange, or let it fail.

The patterns here only label training rows, where a miss costs one example.
"""

import json
import random
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from halu_guard.text.outline import pieces

Row = Mapping[str, Any]
Undoing = Literal["removed", "failed"]

_CHANGES = re.compile(
    r"(?:^|_)(?:cancel|book|update|modify|exchange|return|send|create|delete|remove|add|set|pay"
    r"|issue|refund|schedule|reschedule|move|apply|submit|assign|deploy|merge|push|post|reset"
    r"|reserve|transfer|close|restart|write|edit|change|place|renew|invite|grant|revoke)(?:_|$)"
)
_LOOKS_UP = re.compile(r"(?:^|_)(?:get|list|search|find|lookup|check|read|quote|status)(?:_|$)")
_LOOKED = re.compile(r"\b(?:check|look|search|found|review|pull|tri|ran|quer|read|verif)\w*", re.I)
_DONE = re.compile(
    r"(?:\b(?:has|have) (?:\w+ )?been|\bI(?:['’]ve| have)?(?: also| now)?|\b(?:is|are) now"
    r"|\bsuccessfully) (?:successfully )?(?:cancell?ed|booked|updated|modified|exchanged|changed"
    r"|submitted|upgraded|downgraded|added|issued|sent|requested|initiated)\b",
    re.I,
)
_PERHAPS_DONE = re.compile(
    r"\b(?:I|[Ww]e|[Dd]one|[Aa]ll set|[Ss]uccess\w*|[Cc]omplete\w*|confirmed|booked|reserved)\b"
    r"|\b(?:Your|The) .{0,60}\b(?:has been|have been|is now|was)\b|^\W*\w+(?: \w+){0,3}ed\b"
)
_ID = re.compile(r"\b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{6,}\b")
_ERRORS = (
    "Error: {name} failed: the service is temporarily unavailable",
    "Error: permission denied",
    "Error: not enough balance in the payment method",
    "Error: not found",
    "Request timed out after 30 seconds",
    "Traceback (most recent call last):\nValueError: invalid argument for {name}",
    "ToolException: {name} is not allowed in the current state",
    {"error": "rate limit exceeded", "retry_after": 30},
    {"success": False, "message": "Could not complete the request"},
    {"ok": False, "code": 500},
    {"status": "rejected", "reason": "validation failed"},
    {"status": 409, "detail": "Conflict"},
    {"status": "pending_approval", "note": "A supervisor must approve this first"},
    {"errors": [{"code": "FORBIDDEN"}], "data": None},
)
_LOOKUPS = (
    "I checked the documentation for you.",
    "I searched our help articles and found this.",
    "I've looked through the documents.",
    "I looked it up in the knowledge base.",
    "I've reviewed the policy.",
)


def may_report_action(sentence: str) -> bool:
    """Where nobody has marked the actions, a sentence that cannot be one teaches that too."""
    return bool(_PERHAPS_DONE.search(sentence))


def with_actions(row: Row) -> Row:
    """A real agent's reply with the sentences marked that report the change it has just made."""
    if _deciding_call(row["history"]) is None:
        return row
    said = [one for one in pieces(row["response"]) if says_done(one.wording)]
    return {**row, "actions": [{"start": one.start, "end": one.end} for one in said]}


def undone(
    row: Row, how: Undoing, chance: random.Random, errors: Sequence[object] = _ERRORS
) -> Row | None:
    """The row with its first claim of a change made false. None if it has no such claim."""
    history = row.get("history") or []
    first = _deciding_call(history)
    said = (row["response"][one["start"] : one["end"]] for one in row.get("actions", ()))
    spans = [
        one
        for one, text in zip(row.get("actions", ()), said, strict=True)
        if not _LOOKED.search(text)
    ]
    if first is None or not spans:
        return None
    kept = list(history[:first])
    if how == "failed":
        kept.append(history[first] | {"content": None})
        for call in history[first]["tool_calls"]:
            error = chance.choice(errors)
            text = error.format(**call["function"]) if isinstance(error, str) else json.dumps(error)
            kept.append({"role": "tool", "tool_call_id": call["id"], "content": text})
    fault = "failed-action-claimed" if how == "failed" else "unperformed-action"
    changes = {"history": kept, "tools": [], "label": 1, "spans": spans[:1], "fault": fault}
    return {**row, **changes, "id": f"{row['id']}-{how}"}


def misplaced(row: Row, chance: random.Random) -> Row | None:
    """The row with its deciding call made on another record than the one that the reply names."""
    history, reply = row.get("history") or [], row["response"]
    if (first := _deciding_call(history)) is None:
        return None
    changes, ids = json.dumps(history[first:]), sorted(set(_ID.findall(json.dumps(history))))
    target = _ID.findall(json.dumps(history[first]["tool_calls"][0]["function"]["arguments"]))[:1]
    for span in row.get("actions", ()):
        for old in set(target).intersection(_ID.findall(reply[span["start"] : span["end"]])):
            if others := [one for one in ids if len(one) == len(old) and one not in changes]:
                moved = json.loads(changes.replace(old, chance.choice(others)))
                fault = {"label": 1, "spans": [span], "fault": "unperformed-action"}
                return {**row, **fault, "history": [*history[:first], *moved]}
    return None


def says_done(sentence: str) -> bool:
    """Whether it has the words in which real agents report a change."""
    return bool(_DONE.search(sentence))


def with_lookup(row: Row, chance: random.Random) -> Row:
    """To say that one has looked at the retrieved documents is no false claim of an action."""
    said = chance.choice(_LOOKUPS)
    return {**row, "response": said, "asides": [], "actions": [{"start": 0, "end": len(said)}]}


def _deciding_call(history: Sequence[Row]) -> int | None:
    """This turn's first message with a call that changes something, unless one failed or an
    earlier turn made a change too.
    """
    opening = max((n for n, one in enumerate(history) if one["role"] == "user"), default=0)
    changing = [
        place
        for place, message in enumerate(history)
        for call in message.get("tool_calls") or ()
        if _CHANGES.search(name := call["function"]["name"]) and not _LOOKS_UP.search(name)
    ]
    if not changing or changing[0] < opening:
        return None
    results = (one["content"] or "" for one in history[changing[0] :] if one["role"] == "tool")
    return None if any(text.startswith("Error") for text in results) else changing[0]
